"""What the MCP server's lineage tools say, checked for completeness."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from changegate.catalog.graph import RESULT_WINDOW
from changegate.catalog.relationships import Json
from changegate.catalog.urns import Field, field_of
from changegate.errors import Refused, Unavailable
from changegate.model.catalog import ToolCall

if TYPE_CHECKING:
    from changegate.catalog.mcp_tools import McpTools

# The tool reads 3 as "no limit", and DataHub then stops at this depth.
ANY_DEPTH = 3
DEEPEST = 1_000


@dataclass(frozen=True)
class Listing:
    total: int | None
    degrees: dict[str, int]  # by URN: how many hops away it is
    fields: dict[Field, int]


def downstream_of(tools: "McpTools", start: str | Field, calls: list[ToolCall]) -> Listing:
    asked: Json = {"urn": start}
    if isinstance(start, Field):
        # The tool takes a column named `null` for no column at all.
        asked = {"urn": start.urn} if start.path == "null" else {"urn": start.parent, "column": start.path}
    asked |= {"upstream": False, "max_hops": ANY_DEPTH, "max_results": RESULT_WINDOW}
    rows: list[Json] = []
    totals: set[int | None] = set()
    while True:
        # `hasMore` is wrong, so only `total` says when to stop.
        page = tools.call("get_lineage", asked | {"offset": len(rows)}, calls).get("downstreams", {})
        totals.add(page.get("total"))
        rows += page.get("searchResults", ())
        if not page.get("searchResults") or len(rows) >= min(page.get("total", 0), RESULT_WINDOW):
            break
    named = {row["entity"]["urn"]: row for row in rows if row.get("entity", {}).get("urn")}
    degrees: dict[str, int] = {urn: row.get("degree", 0) for urn, row in named.items()}
    fields: dict[Field, int] = {}
    for urn, row in named.items():
        # A server may give a field as a row of its own, and not under its dataset.
        own = field_of(urn)
        reached = [own] if own else [Field(urn, path) for path in row.get("lineageColumns", ())]
        fields |= dict.fromkeys(reached, degrees[urn])
    return Listing(totals.pop() if len(totals) == 1 else None, degrees, fields)


def path_between(tools: "McpTools", source: Field, target: Field, calls: list[ToolCall]) -> list[Field]:
    """Empty where the tool shows none. It denies real paths too, so that proves nothing."""
    asked = {"source_urn": source.parent, "source_column": source.path, "direction": "downstream"}
    asked |= {"target_urn": target.parent, "target_column": target.path}
    try:
        paths = tools.call("get_lineage_paths_between", asked, calls).get("paths", ())
    except (Unavailable, Refused):
        return []
    # The reply holds a path from every column of the source's table that feeds the target.
    routes = [
        [field for step in one.get("path", ()) if (field := field_of(step.get("urn", "")))] for one in paths
    ]
    return next((route for route in routes if route and route[0] == source), [])
