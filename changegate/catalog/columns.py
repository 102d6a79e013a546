"""Which columns derive from a source's columns, and by what path."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from changegate.catalog.labels import fields_of
from changegate.catalog.listing import path_between
from changegate.catalog.reach import Reach
from changegate.catalog.records import Records
from changegate.catalog.relationships import COLUMN_LINEAGE_ASPECTS, column_edges
from changegate.catalog.urns import Field, field_of, kind_of
from changegate.model.catalog import Asset, ColumnEdge, ToolCall

if TYPE_CHECKING:
    from changegate.catalog.mcp_tools import McpTools

# Each is a lineage search of its own, and only explains.
MAX_PATH_CALLS = 8


class Hit(NamedTuple):
    """A field that the catalog's column lineage reaches."""

    degree: int
    field: Field
    start: Field | None  # where a path to it can be asked from


def stated_edges(records: Records, urns: Iterable[str]) -> list[tuple[Field, Field]]:
    pairs = (
        (field_of(upstream), field_of(downstream))
        for urn in sorted(urns)
        for aspect in COLUMN_LINEAGE_ASPECTS
        for upstream, downstream in column_edges(urn, aspect, records.all[urn].get(aspect, {}))
    )
    return [(upstream, downstream) for upstream, downstream in pairs if upstream and downstream]


def search_columns(
    reach: Reach, records: Records, source: str, columns: Sequence[str]
) -> dict[str, list[Hit]]:
    """Paths match as exact strings, so each spelling in a schema or an edge is asked for."""
    twins = records.twins(source)
    known = {Field(twin, one["fieldPath"]) for twin in twins for one in fields_of(records.all[twin])}
    known |= {upstream for upstream, _ in stated_edges(records, reach.entities) if upstream.parent in twins}
    hits: dict[str, list[Hit]] = {}
    for column in columns:
        found = hits[column] = []
        spellings = [field for field in known if _is_part_of(field.name, column)]
        for start in sorted(spellings, key=lambda field: (len(records.parents[field.parent] & twins), field)):
            if all(hit.field != start for hit in found):
                fields = reach.list_from(start).fields
                # The path tool sees only what is ingested, which a dbt source's own table may not be.
                visible = (
                    one for one in (start, *fields) if one.parent in twins and not records.hidden(one.parent)
                )
                shown = next(visible, None)
                found += [Hit(degree, field, shown) for field, degree in fields.items()]
    return hits


def merged_edges(edges: Iterable[tuple[Field, Field]], asset_of: Mapping[str, str]) -> tuple[ColumnEdge, ...]:
    merged = {
        (asset_of[upstream.parent], upstream.name, asset_of[downstream.parent], downstream.name)
        for upstream, downstream in edges
        if upstream.parent in asset_of and downstream.parent in asset_of
    }
    return tuple(
        ColumnEdge(upstream=upstream, upstream_column=one, downstream=downstream, downstream_column=other)
        for upstream, one, downstream, other in sorted(merged)
        if upstream != downstream
    )


def derived_columns(
    source: str, column: str, hits: Iterable[tuple[str, str]], edges: Iterable[ColumnEdge]
) -> dict[str, tuple[str, ...]]:
    """The search's hits, carried on over the edges at which a change of spelling or of twin stopped it."""
    below = defaultdict(list)
    frontier = list(hits)
    for edge in edges:
        below[edge.upstream, edge.upstream_column.lower()].append((edge.downstream, edge.downstream_column))
        if edge.upstream == source and _is_part_of(edge.upstream_column, column):
            frontier.append((edge.downstream, edge.downstream_column))
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for urn, name in frontier:
        if urn != source and name.lower() not in found[urn]:
            found[urn][name.lower()] = name
            frontier += below[urn, name.lower()]
    return {urn: tuple(sorted(names.values())) for urn, names in sorted(found.items())}


def proven_paths(
    tools: "McpTools",
    hits: Mapping[str, list[Hit]],
    asset_for: Callable[[str], Asset | None],
    source: str,
    calls: list[ToolCall],
) -> dict[str, dict[str, tuple[str, ...]]]:
    paths: dict[str, dict[str, tuple[str, ...]]] = {column: {} for column in hits}
    # Farthest first: that path proves those of the assets on the way.
    wanted = sorted(
        ((hit, column) for column in hits for hit in hits[column]),
        key=lambda w: (-w[0].degree, w[0].field, w[1]),
    )
    asked = {(column, source) for column in hits}
    for hit, column in wanted:
        target = asset_for(hit.field.parent)
        if not target or target.urn in paths[column] or (column, target.urn) in asked:
            continue
        if len(asked) - len(hits) == MAX_PATH_CALLS:
            break
        if hit.start and kind_of(hit.field.parent) == "dataset":  # the tool takes no other kind
            asked.add((column, target.urn))
            steps: dict[str, str] = {}
            for field in path_between(tools, hit.start, hit.field, calls):
                if asset := asset_for(field.parent):
                    steps.setdefault(asset.urn, f"{asset.name}.{field.name}")
                    if asset.urn != source:
                        paths[column].setdefault(asset.urn, tuple(steps.values()))
    return paths


def _is_part_of(name: str, column: str) -> bool:
    """The column itself, or a field nested in it."""
    return f"{name}.".lower().startswith(f"{column}.".lower())
