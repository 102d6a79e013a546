"""The edges that an aspect states, read off the annotations in DataHub's own metadata model."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from datahub.metadata.schema_classes import ASPECT_NAME_MAP, ENTITY_TYPE_TO_ASPECT_NAMES, KEY_ASPECTS

from changegate.catalog.urns import Field, key_of

Json = dict[str, Any]

COLUMN_LINEAGE_ASPECTS = ("upstreamLineage", "dataJobInputOutput", "inputFields")


class Relationship(NamedTuple):
    name: str
    path: tuple[str, ...]
    lineage: bool
    points_upstream: bool


@cache
def aspects_of(kind: str) -> frozenset[str]:
    """The aspects that an entity type can have, its key included."""
    if kind not in KEY_ASPECTS:
        return frozenset()
    return frozenset((*ENTITY_TYPE_TO_ASPECT_NAMES[kind], KEY_ASPECTS[kind].ASPECT_NAME))


@cache
def relationships_in(aspect: str) -> tuple[Relationship, ...]:
    known = ASPECT_NAME_MAP.get(aspect)
    return tuple(_annotated(known.RECORD_SCHEMA, (), frozenset())) if known else ()


def targets(relationship: Relationship, value: Json) -> list[str]:
    found: list[Any] = [value]
    for step in relationship.path:
        if step == "*":
            found = [item for items in found for item in items]
        else:
            # A union of one member is written with or without its wrapper.
            found = [item.get(step) if isinstance(item, dict) else item for item in found]
            found = [item for item in found if item is not None]
    return [item for item in found if isinstance(item, str)]


def lineage_edges(urn: str, aspect: str, value: Json) -> Iterator[tuple[str, str]]:
    """Upstream and downstream entity."""
    for relationship in relationships_in(aspect):
        if relationship.lineage:
            for other in targets(relationship, value):
                yield (other, urn) if relationship.points_upstream else (urn, other)


def column_edges(
    urn: str, aspect: str, value: Json, *, as_indexed: bool = False
) -> Iterator[tuple[str, str]]:
    """Upstream and downstream field URN. `as_indexed` leaves out those that DataHub's index loses."""
    if aspect == "inputFields":
        for entry in value.get("fields", ()):
            upstream = entry.get("schemaFieldUrn")
            if upstream and "schemaField" in entry:
                yield upstream, Field(urn, entry["schemaField"]["fieldPath"]).urn
            elif upstream and not as_indexed and len(key := key_of(upstream)) == 2:
                yield upstream, Field(urn, key[1]).urn
    elif aspect in COLUMN_LINEAGE_ASPECTS:
        for entry in value.get("fineGrainedLineages", ()):
            if as_indexed and not ("upstreams" in entry and "downstreams" in entry):
                return
            for upstream in entry.get("upstreams", ()):
                for downstream in entry.get("downstreams", ()):
                    yield upstream, downstream


def _annotated(schema: Any, path: tuple[str, ...], inside: frozenset[str]) -> Iterator[Relationship]:
    if schema.type == "union":
        for member in schema.schemas:
            yield from _annotated(member, path, inside)
    elif schema.type == "array":
        yield from _annotated(schema.items, (*path, "*"), inside)
    elif schema.type == "record" and schema.fullname not in inside:
        for field in schema.fields:
            here = (*path, field.name)
            annotation = field.other_props.get("Relationship", {})
            for below, spec in ({"": annotation} if "name" in annotation else annotation).items():
                if spec:
                    steps = (*here, *below.split("/")[1:])
                    lineage, upstream = spec.get("isLineage", False), spec.get("isUpstream", True)
                    yield Relationship(spec["name"], steps, lineage, upstream)
            yield from _annotated(field.type, here, inside | {schema.fullname})
