"""The names of tags and glossary terms."""

import re
from collections.abc import Iterable

from changegate.catalog.connection import Connection
from changegate.catalog.records import Record
from changegate.catalog.relationships import Json
from changegate.catalog.urns import decoded, id_of
from changegate.model.catalog import ToolCall

_GUID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}$")


def label_urns(holder: Json) -> list[str]:
    """Of an entity's aspects or of one field of a schema; both keep them under the same names."""
    tags = [one["tag"] for one in holder.get("globalTags", {}).get("tags", ())]
    return tags + [one["urn"] for one in holder.get("glossaryTerms", {}).get("terms", ())]


def fields_of(record: Record) -> list[Json]:
    return list(record.get("schemaMetadata", {}).get("fields", ()))


def edited_fields_of(record: Record) -> list[Json]:
    return list(record.get("editableSchemaMetadata", {}).get("editableSchemaFieldInfo", ()))


class Labels:
    def __init__(self, connection: Connection, records: Iterable[Record], calls: list[ToolCall]) -> None:
        urns = {
            urn
            for record in records
            for holder in (record, *fields_of(record), *edited_fields_of(record))
            for urn in label_urns(holder)
        }
        self._names: dict[str, list[str]] = {}
        for urn, aspects in connection.read(
            urns, lambda _: ("tagProperties", "glossaryTermInfo"), calls
        ).items():
            # A label made in the UI has a GUID for an id; one that was only referred to has no name.
            shown = [aspect["name"] for aspect in aspects.values() if aspect.get("name")]
            self._names[urn] = shown if shown and _GUID.search(urn) else [*shown, decoded(id_of(urn))]

    def on(self, holders: Iterable[Json]) -> tuple[str, ...]:
        return tuple(
            sorted({name for one in holders for urn in label_urns(one) for name in self._names[urn]})
        )
