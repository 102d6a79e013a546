"""Changes aspects that hold other people's entries too, and loses none of those.

DataHub's patches would do that, but their paths differ by version, and the SDK's fail before 1.8.
So an aspect is read, changed and written back on the condition that nobody has written it since.
"""

import copy
import json
from collections.abc import Callable, Mapping

from datahub.emitter.aspect import JSON_CONTENT_TYPE
from datahub.metadata import schema_classes as model

from changegate.catalog.connection import Connection, Proposal, Versioned
from changegate.catalog.relationships import Json
from changegate.catalog.urns import kind_of
from changegate.errors import Refused, Unavailable

# Changes an aspect's value in place. The value is empty if the entity lacks the aspect.
Edit = Callable[[Json], None]

_ATTEMPTS = 5


def update(connection: Connection, edits: Mapping[tuple[str, str], Edit]) -> None:
    """`edits` is by URN and aspect."""
    stored = connection.read_versioned(edits)
    for _ in range(_ATTEMPTS):
        changed = (_proposal(*key, stored[key], edit) for key, edit in edits.items())
        try:
            return connection.write([proposal for proposal in changed if proposal])
        except Refused:
            before, stored = stored, connection.read_versioned(edits)
            if stored == before:
                raise
    raise Unavailable("Others kept changing what changegate was writing to the catalog", "Try again.")


def adding(field: str, key: str, *entries: Json) -> Edit:
    """Adds to a list those entries whose `key` is not in it yet."""

    def edit(value: Json) -> None:
        listed = value.setdefault(field, [])
        for entry in entries:
            if all(one[key] != entry[key] for one in listed):
                listed.append(entry)

    return edit


def setting_properties(values: Mapping[str, str | None]) -> Edit:
    """`values` is by a structured property's URN. None removes it."""

    def edit(value: Json) -> None:
        others = [one for one in value.get("properties", ()) if one["propertyUrn"] not in values]
        ours = [{"propertyUrn": urn, "values": [{"string": text}]} for urn, text in values.items() if text]
        value["properties"] = others + ours

    return edit


def _proposal(urn: str, aspect: str, stored: Versioned, edit: Edit) -> Proposal | None:
    edit(value := copy.deepcopy(stored.value))
    if value == stored.value:
        return None
    return model.MetadataChangeProposalClass(
        kind_of(urn),
        model.ChangeTypeClass.UPSERT,
        entityUrn=urn,
        aspectName=aspect,
        aspect=model.GenericAspectClass(json.dumps(value).encode(), JSON_CONTENT_TYPE),
        headers={"If-Version-Match": stored.version},
    )
