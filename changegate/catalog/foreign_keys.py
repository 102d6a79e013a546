"""The foreign keys that point at a table. DataHub keeps them apart from lineage."""

from collections.abc import Iterable

from changegate.catalog.connection import Connection
from changegate.catalog.graph import RESULT_WINDOW
from changegate.catalog.records import Records
from changegate.catalog.urns import field_of
from changegate.model.catalog import ForeignKey, ToolCall

_QUERY = """
query foreignKeysTo($urns: [String!]!, $count: Int!) {
  entities(urns: $urns) {
    urn
    relationships(input: {types: ["ForeignKeyToDataset"], direction: INCOMING, start: 0, count: $count}) {
      relationships { entity { urn } }
    }
  }
}
"""


def foreign_keys_to(
    connection: Connection, records: Records, source: str, calls: list[ToolCall]
) -> tuple[ForeignKey, ...]:
    twins = records.twins(source)
    asked = {"urns": sorted(twins), "count": RESULT_WINDOW}
    holders = {
        row["entity"]["urn"]
        for entity in connection.query("foreignKeysTo", _QUERY, asked, asked, calls)["entities"]
        for row in ((entity or {}).get("relationships") or {}).get("relationships", ())
        if row["entity"]
    }
    records.read(holders)
    return tuple(
        ForeignKey(
            table=records.ranked(urn)[0],
            name=key["name"],
            columns=_names(key["sourceFields"]),
            references=_names(key["foreignFields"]),
        )
        for urn in sorted(holders - twins)
        if not records.hidden(urn)
        for key in records.all[urn].get("schemaMetadata", {}).get("foreignKeys", ())
        if key["foreignDataset"] in twins
    )


def _names(urns: Iterable[str]) -> tuple[str, ...]:
    return tuple(field.name for urn in urns if (field := field_of(urn)))
