"""searchAcrossLineage, with DataHub's limits and its cache."""

import time

from changegate.catalog.relationships import Json
from changegate.catalog.urns import field_of
from changegate.embedded.catalog.entity import Entities, Entity, page, typed
from changegate.embedded.catalog.search import allowed_count, counted, matches
from changegate.embedded.catalog.store import FEEDS, Store
from changegate.errors import BadInput

MAX_HOPS = 1_000
MAX_RELATIONS = 40_000
CACHE_SECONDS = 600
_CACHED_WALKS = 256

# For each URN reached: its distance, and the URN from which it was first reached.
Walk = dict[str, tuple[int, str]]


class LineageSearch:
    def __init__(self) -> None:
        self._cache: dict[tuple[str, bool], tuple[float, Walk]] = {}

    def search(self, entities: Entities, asked: Json) -> Json:
        start = asked["urn"]
        fresh = asked.get("searchFlags", {}).get("skipCache", False)
        walk = self._walk(entities.store, start, asked["direction"] == "DOWNSTREAM", fresh)
        # Fields are reported by the entity that has them.
        ends: dict[str, list[str]] = {}
        for urn in walk:
            field = field_of(urn)
            ends.setdefault(field.parent if field else urn, []).append(urn)

        def path_to(urn: str) -> Json:
            path = [urn]
            while path[-1] != start:
                path.append(walk[path[-1]][1])
            return typed("EntityPath", path=[entities[step] for step in reversed(path)])

        found = []
        entities.look_up(ends)
        for urn, reached in ends.items():
            degree = walk[reached[0]][0]
            if (entities[urn].exists or entities.store.states_edges(urn)) and matches(
                entities[urn], asked, {"degree": "3+" if degree > 2 else str(degree)}
            ):
                found.append((urn, degree))
        first = asked.get("start", 0)
        rows = [
            typed(
                "SearchAcrossLineageResult",
                entity=entities[urn],
                degree=degree,
                paths=list(map(path_to, ends[urn])),
            )
            for urn, degree in found[first : first + allowed_count(asked)]
            if entities[urn].exists  # an orphan is counted, and not shown
        ]
        return typed(
            "SearchAcrossLineageResults",
            start=first,
            count=len(rows),
            total=counted(found),
            searchResults=rows,
            facets=[],
            isPartial=False,
        )

    def _walk(self, store: Store, start: str, downstream: bool, fresh: bool) -> Walk:
        if fresh:
            return _walk(store, start, downstream)
        cached = self._cache.get((start, downstream))
        if not cached or time.monotonic() - cached[0] > CACHE_SECONDS:
            if len(self._cache) >= _CACHED_WALKS:
                del self._cache[next(iter(self._cache))]
            cached = self._cache[start, downstream] = (time.monotonic(), _walk(store, start, downstream))
        return cached[1]


def one_hop(entity: Entity, arguments: Json) -> Json:
    """An entity's `lineage`. It comes from the graph alone, and so can show what a search leaves out."""
    asked = arguments["input"]
    urns = entity.others.store.neighbours(entity.urn, FEEDS, outgoing=asked["direction"] == "DOWNSTREAM")
    others = [entity.others[urn] for urn in urns]
    found = [
        typed("LineageRelationship", entity=other)
        for other in others
        if asked.get("includeGhostEntities") or (other.exists and not other.removed)
    ]
    return page("EntityLineageResult", "relationships", found, asked, 100)


def _walk(store: Store, start: str, downstream: bool) -> Walk:
    walk: Walk = {}
    frontier = [start]
    for degree in range(1, MAX_HOPS + 1):
        reached = []
        for urn, other in store.neighbours_of(frontier, FEEDS, outgoing=downstream):
            if other not in walk and other != start:
                walk[other] = (degree, urn)
                reached.append(other)
        if len(walk) > MAX_RELATIONS:
            raise BadInput(f"The lineage of {start} has more than {MAX_RELATIONS} relations")
        if not reached:
            break
        frontier = reached
    return walk
