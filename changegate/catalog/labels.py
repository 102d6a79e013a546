"""The names of tags and glossary terms, and the properties that say the same."""

import re
from collections.abc import Callable, Iterable, Sequence

from changegate.catalog.connection import Connection
from changegate.catalog.records import Record
from changegate.catalog.relationships import Json
from changegate.catalog.urns import decoded, id_of
from changegate.catalog.validity import values_of
from changegate.model.catalog import ToolCall
from changegate.schema.labels import marks_in

NamesOn = Callable[[Sequence[Json]], tuple[str, ...]]

_GUID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}$")


def label_urns(holder: Json) -> list[str]:
    """Of an entity's aspects or of one field of a schema; both keep them under the same names."""
    if "globalTags" not in holder and "glossaryTerms" not in holder:
        return []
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

    def with_properties(
        self, connection: Connection, holders: Iterable[Json], terms: Sequence[str], calls: list[ToolCall]
    ) -> NamesOn:
        """Like `on`, with the properties that say one of the terms."""
        urns = {one["propertyUrn"] for holder in holders for one in _assignments(holder)}
        definitions = connection.read(filter(_GUID.search, urns), lambda _: ["propertyDefinition"], calls)
        shown = {
            urn: one.get("propertyDefinition", {}).get("displayName") for urn, one in definitions.items()
        }

        def stated(holder: Json) -> Json:
            structured = {
                shown.get(one["propertyUrn"]) or id_of(one["propertyUrn"]): values_of(one)
                for one in _assignments(holder)
            }
            custom = holder.get("datasetProperties", {}).get("customProperties", {})
            return {**custom, **structured, "": holder.get("jsonProps")}

        return lambda these: tuple(
            sorted({*self.on(these), *(mark for one in these for mark in marks_in(stated(one), terms))})
        )


def _assignments(holder: Json) -> list[Json]:
    return list(holder.get("structuredProperties", {}).get("properties", ()))
