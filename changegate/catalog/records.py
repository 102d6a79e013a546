"""The aspects read during one trace of the catalog, with the edges and twins that they state."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from changegate.catalog.connection import Connection
from changegate.catalog.relationships import Json, aspects_of, lineage_edges, relationships_in
from changegate.catalog.urns import key_of, kind_of, name_in, platform_of
from changegate.model.catalog import ToolCall

Record = dict[str, Json]

_IDENTITY = ("status", "siblings", "subTypes", "dataPlatformInstance")
DESCRIPTION = (
    *("ownership", "globalTags", "glossaryTerms", "structuredProperties"),
    *("datasetProperties", "dataJobInfo", "dataProcessInstanceProperties"),
)
COLUMNS = ("schemaMetadata", "editableSchemaMetadata", "inputFields")
SQL = ("viewProperties", "chartQuery", "dataTransformLogic")
# Only the newest servers know them, and others may refuse a read that names one.
_TOO_NEW = {"upstreamMetrics", "repositoryLineage"}


@cache
def _lineage_aspects(kind: str) -> frozenset[str]:
    return frozenset(
        name for name in aspects_of(kind) - _TOO_NEW if any(one.lineage for one in relationships_in(name))
    )


class Records:
    def __init__(self, connection: Connection, aspects: Iterable[str], calls: list[ToolCall]) -> None:
        self._connection, self._calls = connection, calls
        self._wanted = {*_IDENTITY, *aspects}
        self._twins: dict[str, frozenset[str]] = {}
        self.all: dict[str, Record] = {}
        self.parents: dict[str, set[str]] = defaultdict(set)
        self.children: dict[str, set[str]] = defaultdict(set)

    def read(self, urns: Iterable[str]) -> None:
        """These entities and their twins."""
        while unread := set(urns) - self.all.keys():
            found = self._connection.read(
                unread, lambda kind: self._wanted | _lineage_aspects(kind), self._calls
            )
            self.all |= found
            for urn, record in found.items():
                self._note(urn, record)
            urns = self.with_twins(unread)

    def twins(self, urn: str) -> frozenset[str]:
        """The entities that stand for the same table, this one among them."""
        return self._twins.get(urn) or frozenset([urn])

    def with_twins(self, urns: Iterable[str]) -> set[str]:
        return {twin for urn in urns for twin in self.twins(urn)}

    def ranked(self, urn: str) -> list[str]:
        """Its twins, the one that names the asset first: the warehouse's, if the catalog has that."""
        if urn not in self._twins:
            return [urn]
        return sorted(
            self._twins[urn],
            key=lambda twin: (self.hidden(twin), is_dbt(twin), "schemaMetadata" not in self.all[twin], twin),
        )

    def removed(self, urn: str) -> bool:
        return bool(self.all[urn].get("status", {}).get("removed"))

    def hidden(self, urn: str) -> bool:
        """Soft-deleted or never ingested: a lineage search passes through it without listing it."""
        return not self.all[urn] or self.removed(urn)

    def _note(self, urn: str, record: Record) -> None:
        for aspect, value in record.items():
            for upstream, downstream in lineage_edges(urn, aspect, value):
                self.parents[downstream].add(upstream)
                self.children[upstream].add(downstream)
        for sibling in record.get("siblings", {}).get("siblings", ()):
            self.join(urn, sibling)
        for edge in record.get("upstreamLineage", {}).get("upstreams", ()):
            if _is_twin_edge(edge["dataset"], urn, record):
                self.join(urn, edge["dataset"])

    def join(self, one: str, other: str) -> None:
        together = self.twins(one) | self.twins(other)
        self._twins |= dict.fromkeys(together, together)


def is_dbt(urn: str) -> bool:
    return kind_of(urn) == "dataset" and platform_of(urn) == "dbt"


def _is_twin_edge(upstream: str, urn: str, record: Record) -> bool:
    """A model feeds its own table, and a table its own source. A server adds `siblings`; a file has none."""
    if is_dbt(upstream) == is_dbt(urn) or key_of(upstream)[2:] != key_of(urn)[2:]:
        return False
    subtypes = [name.lower() for name in record.get("subTypes", {}).get("typeNames", ())]
    if is_dbt(urn) and subtypes and "source" not in subtypes:
        return False
    # Either name may start with a platform instance of its own.
    table, node = (name_in(each).lower().split(".") for each in sorted((upstream, urn), key=is_dbt))
    return table[-min(len(node), 3) :] == node[-3:]
