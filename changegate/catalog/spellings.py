"""Connectors disagree on the letter case of a table's name, and DataHub takes each URN for another entity."""

from collections.abc import Collection, Iterable

from changegate.catalog.connection import Connection
from changegate.catalog.graph import RESULT_WINDOW, one_hop_down
from changegate.catalog.labels import fields_of
from changegate.catalog.records import Record, Records
from changegate.catalog.urns import column_name, key_of, kind_of
from changegate.model.catalog import ToolCall

_QUERY = """
query inAnotherCase($urns: [String!]!, $count: Int!) {
  searchAcrossEntities(input: {
    types: [DATASET], query: "*", count: $count
    orFilters: [
      {and: [{field: "urn", condition: IEQUAL, values: $urns}]}
      {and: [
        {field: "upstreams", condition: IEQUAL, values: $urns}
        {field: "upstreams", condition: EQUAL, values: $urns, negated: true}
      ]}
    ]
    searchFlags: {skipCache: true, skipAggregates: true, skipHighlighting: true}
  }) { searchResults { entity { urn } } }
}
"""


def may_be_one_table(one: Record, other: Record) -> bool:
    """Of two names that differ only in case. Some databases can hold both, and then the columns differ."""
    ours, theirs = ({column_name(f["fieldPath"]).lower() for f in fields_of(each)} for each in (one, other))
    return ours <= theirs or theirs <= ours


def join_any_case(
    connection: Connection, records: Records, urns: Iterable[str], calls: list[ToolCall]
) -> None:
    """Makes twins of these datasets and their other spellings. The index shows only what datasets name."""
    datasets = sorted(urn for urn in urns if kind_of(urn) == "dataset")
    if not datasets:
        return
    asked = {"urns": datasets, "count": RESULT_WINDOW}
    found = connection.query("inAnotherCase", _QUERY, asked, asked, calls)
    indexed = {row["entity"]["urn"] for row in found["searchAcrossEntities"]["searchResults"]}
    records.read(indexed)
    named = {parent for urn in indexed for parent in records.parents[urn]}
    guessed = {_respelt(urn, case) for urn in datasets for case in ("lower", "upper")} - set(datasets)
    _join(records, datasets, indexed | named | one_hop_down(connection, guessed, calls).keys())


def join_lower_case(
    connection: Connection, records: Records, urns: Iterable[str], calls: list[ToolCall]
) -> None:
    """The spelling that most connectors write, and cheap enough to ask about for every consumer."""
    datasets = [urn for urn in urns if kind_of(urn) == "dataset"]
    guessed = {_respelt(urn, "lower") for urn in datasets} - set(datasets)
    _join(records, datasets, one_hop_down(connection, guessed, calls).keys())


def _respelt(urn: str, case: str) -> str:
    platform, name, env = key_of(urn)
    return f"urn:li:dataset:({platform},{name.lower() if case == 'lower' else name.upper()},{env})"


def _join(records: Records, datasets: Collection[str], others: Iterable[str]) -> None:
    by_folded = {urn.lower(): urn for urn in datasets}
    same = {other: by_folded[other.lower()] for other in others if other.lower() in by_folded}
    records.read(same)
    for other, urn in sorted(same.items()):
        if may_be_one_table(records.all[urn], records.all[other]):
            records.join(urn, other)
