"""The root fields of the GraphQL API."""

from collections.abc import Callable
from typing import Any

from changegate.catalog.relationships import Json
from changegate.catalog.urns import key_of
from changegate.embedded.catalog.entity import Entities, Entity, page, typed
from changegate.embedded.catalog.fields import FIELDS
from changegate.embedded.catalog.lineage import LineageSearch
from changegate.embedded.catalog.search import scroll, search
from changegate.embedded.catalog.store import Store
from changegate.embedded.catalog.walker import Resolvable
from changegate.errors import BadInput


class Query(Resolvable):
    typename = "Query"

    def __init__(self, store: Store, lineage: LineageSearch) -> None:
        entities = self._entities = Entities(store, FIELDS)
        self._roots: dict[str, Callable[[Json], Any]] = {
            "entity": lambda asked: self._entity(asked["urn"]),
            "dataset": lambda asked: self._entity(asked["urn"]),
            "entities": lambda asked: [self._entity(urn) for urn in asked["urns"]],
            "searchAcrossEntities": lambda asked: search(entities, asked["input"]),
            "scrollAcrossEntities": lambda asked: scroll(entities, asked["input"]),
            "searchAcrossLineage": lambda asked: lineage.search(entities, asked["input"]),
            "listQueries": lambda asked: self._queries(asked["input"]),
            "me": lambda asked: typed("AuthenticatedUser", corpUser=entities["urn:li:corpuser:datahub"]),
            "globalViewsSettings": lambda asked: typed("GlobalViewsSettings"),
        }

    def resolve(self, field: str) -> Any:
        if field not in self._roots:
            raise BadInput(f"FieldUndefined: the embedded catalog has no query named {field}")
        return self._roots[field]

    def _entity(self, urn: str) -> Entity:
        """Like DataHub, this answers for a URN that was never ingested."""
        if not key_of(urn):
            raise BadInput(f"{urn!r} is not a valid URN")
        return self._entities[urn]

    def _queries(self, asked: Json) -> Json:
        subjects = [asked["datasetUrn"]] if "datasetUrn" in asked else []
        for group in asked.get("orFilters", ()):
            subjects += [
                urn for rule in group["and"] if rule["field"] == "entities" for urn in rule["values"]
            ]
        queries = [
            query
            for query in map(self._entities.__getitem__, self._entities.store.urns(["query"]))
            if not query.removed
            and asked.get("source") in (None, query.aspect("queryProperties").get("source"))
            and (not subjects or any(one["entity"] in subjects for one in _subjects(query)))
        ]
        return page("ListQueriesResult", "queries", queries, asked, 20)


def _subjects(query: Entity) -> list[Json]:
    subjects: list[Json] = query.aspect("querySubjects").get("subjects", [])
    return subjects
