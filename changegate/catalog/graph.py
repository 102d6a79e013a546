"""Asks DataHub's graph directly, for what a lineage search cannot tell."""

from collections.abc import Iterable

from changegate.catalog.connection import Connection, batches
from changegate.model.catalog import ToolCall

# DataHub's result window. Asking for more silently gives fewer, and a total stops there too.
RESULT_WINDOW = 10_000

_ONE_HOP = """
query oneHopDown($urns: [String!]!, $count: Int!) {
  entities(urns: $urns) {
    urn
    ... on EntityWithRelationships {
      lineage(input: {
        direction: DOWNSTREAM, start: 0, count: $count, separateSiblings: true, includeGhostEntities: true
      }) { relationships { entity { urn } } }
    }
  }
}
"""

_COUNT = """
query countDown($urn: String!, $degrees: [String!]!) {
  searchAcrossLineage(input: {
    urn: $urn, direction: DOWNSTREAM, start: 0, count: 1, searchFlags: {skipCache: true}
    orFilters: [{and: [{field: "degree", values: $degrees}]}]
  }) { total }
}
"""


def one_hop_down(connection: Connection, urns: Iterable[str], calls: list[ToolCall]) -> dict[str, set[str]]:
    """For each URN that feeds something: what it feeds, whether or not the catalog's database has that."""
    fed = {}
    for batch in batches(sorted(urns)):
        asked, shown = {"urns": batch, "count": RESULT_WINDOW}, {"count": len(batch), "first": batch[0]}
        for entity in connection.query("oneHopDown", _ONE_HOP, asked, shown, calls)["entities"]:
            if rows := entity and (entity.get("lineage") or {}).get("relationships"):
                fed[entity["urn"]] = {row["entity"]["urn"] for row in rows if row["entity"]}
    return fed


def fits_the_window(connection: Connection, urn: str, calls: list[ToolCall]) -> bool:
    """A total that fills the window may have been cut off. The totals of two parts show whether it was."""
    totals = []
    for degrees in (["1"], ["2", "3+"]):
        asked = {"urn": urn, "degrees": degrees}
        totals.append(
            connection.query("countDown", _COUNT, asked, asked, calls)["searchAcrossLineage"]["total"]
        )
    return max(totals) < RESULT_WINDOW and sum(totals) <= RESULT_WINDOW
