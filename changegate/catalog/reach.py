"""Finds every entity downstream of a set of roots."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from changegate.catalog import graph, listing
from changegate.catalog.connection import Connection
from changegate.catalog.records import Records
from changegate.catalog.spellings import join_lower_case
from changegate.catalog.urns import Field, field_of, kind_of, name_in
from changegate.model.catalog import ToolCall
from changegate.model.review import Gap

if TYPE_CHECKING:
    from changegate.catalog.mcp_tools import McpTools

# The kinds that every version of DataHub lists in a lineage search.
_ALWAYS_LISTED = ("dataset", "chart", "dashboard", "dataJob", "mlFeature", "mlModel")


def closure(starts: Iterable[str], neighbours: Mapping[str, Iterable[str]]) -> set[str]:
    found = set(starts)
    frontier = list(found)
    while frontier:
        for other in neighbours.get(frontier.pop(), ()):
            if other not in found:
                found.add(other)
                frontier.append(other)
    return found


class Reach:
    def __init__(
        self, connection: Connection, tools: "McpTools", records: Records, source: str, calls: list[ToolCall]
    ) -> None:
        self._connection = connection
        self._tools, self._records, self._source, self._calls = tools, records, source, calls
        self._searched: set[str] = set()  # those whose consumers some answer has listed
        self._respelt = set(records.twins(source))  # those whose other spellings have been looked for
        self.entities: set[str] = set()
        self.gaps: list[Gap] = []

    def follow(self, roots: Iterable[str]) -> None:
        records, pending = self._records, set(roots)
        while pending - self._searched:
            records.read(pending)
            pending = records.with_twins(pending)
            self.entities |= pending
            # Upstream first, since that answer holds the others.
            for root in sorted(pending, key=lambda urn: (len(records.parents[urn] & pending), urn)):
                if root not in self._searched:
                    degrees = self.list_from(root).degrees
                    self.entities |= degrees.keys()
                    self._searched |= {root, *(urn for urn in degrees if degrees[urn] < listing.DEEPEST)}
            records.read(self.entities)
            if any(gap.blocking and not gap.transient for gap in self.gaps):
                self._read_neighbours()
                return
            self._add_unlisted()
            join_lower_case(self._connection, records, self.entities - self._respelt, self._calls)
            self._respelt = set(self.entities)
            pending = records.with_twins(self.entities) - self._searched

    def list_from(self, start: str | Field) -> listing.Listing:
        found = listing.downstream_of(self._tools, start, self._calls)
        if doubt := self._doubt(start, found):
            self.gaps.append(Gap(reason=doubt, subject=self._source, asset=self._source, blocking=True))
        return found

    def _doubt(self, start: str | Field, found: listing.Listing) -> str | None:
        urn = start if isinstance(start, str) else start.urn
        name = name_in(start) if isinstance(start, str) else f"{name_in(start.parent)}.{start.name}"
        if found.total is None:
            return f"The catalog's answer for {name} changed or had no total, so it may be incomplete."
        if found.total >= graph.RESULT_WINDOW and not graph.fits_the_window(
            self._connection, urn, self._calls
        ):
            return f"{name} has too many consumers: DataHub lists no more than {graph.RESULT_WINDOW:,}."
        if len(found.degrees) != found.total and not self._lacks_only_orphans(urn, found):
            return f"The catalog listed {len(found.degrees):,} of the {found.total:,} consumers of {name}."
        return None

    def _lacks_only_orphans(self, start: str, found: listing.Listing) -> bool:
        """DataHub counts what is in its index, and lists only what is in its database too."""
        reached, frontier = {start}, {start}
        while frontier:
            frontier = set().union(*graph.one_hop_down(self._connection, frontier, self._calls).values())
            frontier -= reached
            reached |= frontier
        entities = {field.parent if (field := field_of(urn)) else urn for urn in reached - {start}}
        unlisted = entities - found.degrees.keys() - {field.parent for field in found.fields} - {start}
        self._records.read(unlisted)
        live = {kind_of(urn) for urn in unlisted if not self._records.hidden(urn)}
        unviewable = "restricted" in map(kind_of, unlisted)
        return bool(entities) and not unviewable and live.isdisjoint(_ALWAYS_LISTED)

    def _read_neighbours(self) -> None:
        """One step each way, and onward through entities that a search would hide."""
        records, seen = self._records, set(self.entities)
        frontier = records.with_twins(self.entities)
        while frontier:
            around = {
                other for urn in frontier for other in records.parents[urn] | records.children[urn]
            } - seen
            records.read(around)
            seen |= around
            frontier = set(filter(records.hidden, around))

    def _add_unlisted(self) -> None:
        """What the stored edges reach and the search left out is hidden by design, or the index is behind."""
        records = self._records
        self._read_neighbours()
        unlisted = closure(self._searched, records.children) - self.entities
        records.read(unlisted)
        self.entities |= unlisted
        self._searched |= set(filter(records.hidden, unlisted))
        late = sorted(urn for urn in unlisted if not records.hidden(urn) and kind_of(urn) in _ALWAYS_LISTED)
        if late:
            reason = f"The catalog's lineage index is behind: it leaves out the consumer {name_in(late[0])}."
            self.gaps.append(
                Gap(reason=reason, subject=self._source, asset=late[0], blocking=True, transient=True)
            )
