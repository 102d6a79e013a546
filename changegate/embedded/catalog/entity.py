"""Stored entities, as one request sees them."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from changegate.catalog.relationships import Json
from changegate.catalog.urns import kind_of
from changegate.embedded.catalog.store import Store
from changegate.embedded.catalog.walker import Resolvable
from changegate.errors import BadInput

# GraphQL's type and EntityType for each kind of entity.
TYPES = {
    "application": ("Application", "APPLICATION"),
    "assertion": ("Assertion", "ASSERTION"),
    "chart": ("Chart", "CHART"),
    "container": ("Container", "CONTAINER"),
    "corpGroup": ("CorpGroup", "CORP_GROUP"),
    "corpuser": ("CorpUser", "CORP_USER"),
    "dashboard": ("Dashboard", "DASHBOARD"),
    "dataFlow": ("DataFlow", "DATA_FLOW"),
    "dataJob": ("DataJob", "DATA_JOB"),
    "dataPlatform": ("DataPlatform", "DATA_PLATFORM"),
    "dataPlatformInstance": ("DataPlatformInstance", "DATA_PLATFORM_INSTANCE"),
    "dataProcessInstance": ("DataProcessInstance", "DATA_PROCESS_INSTANCE"),
    "dataProduct": ("DataProduct", "DATA_PRODUCT"),
    "dataset": ("Dataset", "DATASET"),
    "dataType": ("DataTypeEntity", "DATA_TYPE"),
    "document": ("Document", "DOCUMENT"),
    "domain": ("Domain", "DOMAIN"),
    "entityType": ("EntityTypeEntity", "ENTITY_TYPE"),
    "glossaryNode": ("GlossaryNode", "GLOSSARY_NODE"),
    "glossaryTerm": ("GlossaryTerm", "GLOSSARY_TERM"),
    "mlFeature": ("MLFeature", "MLFEATURE"),
    "mlFeatureTable": ("MLFeatureTable", "MLFEATURE_TABLE"),
    "mlModel": ("MLModel", "MLMODEL"),
    "mlModelGroup": ("MLModelGroup", "MLMODEL_GROUP"),
    "mlPrimaryKey": ("MLPrimaryKey", "MLPRIMARY_KEY"),
    "notebook": ("Notebook", "NOTEBOOK"),
    "ownershipType": ("OwnershipTypeEntity", "CUSTOM_OWNERSHIP_TYPE"),
    "post": ("Post", "POST"),
    "query": ("QueryEntity", "QUERY"),
    "schemaField": ("SchemaFieldEntity", "SCHEMA_FIELD"),
    "structuredProperty": ("StructuredPropertyEntity", "STRUCTURED_PROPERTY"),
    "tag": ("Tag", "TAG"),
}


class Entities:
    """Reads each entity once. `fields` says how to answer each GraphQL field of one."""

    def __init__(self, store: Store, fields: Mapping[str, Callable[["Entity"], Any]]) -> None:
        self.store = store
        self.fields = fields
        self._known: dict[str, Entity] = {}
        self._removed: dict[str, bool | None] = {}
        self._links: dict[str, dict[str, list[str]]] = {}

    def removed(self, urn: str) -> bool | None:
        """None if it does not exist."""
        if urn not in self._removed:
            self.look_up([urn])
        return self._removed[urn]

    def look_up(self, urns: Collection[str]) -> None:
        """Asks at once what would else be asked for each."""
        self._removed |= dict.fromkeys(urns) | self.store.removed(urns)

    def links(self, relationship: str) -> Mapping[str, list[str]]:
        """By URN, the ends of its outgoing edges."""
        if relationship not in self._links:
            self._links[relationship] = self.store.links(relationship)
        return self._links[relationship]

    def __getitem__(self, urn: str) -> "Entity":
        if urn not in self._known:
            self._known[urn] = Entity(self, urn)
        return self._known[urn]


class Entity(Resolvable):
    def __init__(self, others: Entities, urn: str) -> None:
        self.others = others
        self.urn = urn
        self.kind = kind_of(urn)
        self.typename, self.entity_type = TYPES.get(self.kind, ("Restricted", "OTHER"))
        self._texts: dict[str, str] | None = None

    def aspect(self, *names: str) -> Json:
        """The first of these aspects that the entity has; empty if it has none."""
        if self._texts is None:
            self._texts = self.others.store.texts(self.urn)
        for name in names:
            if name in self._texts:
                value: Json = json.loads(self._texts[name])
                return value
        return {}

    @property
    def exists(self) -> bool:
        return self.others.removed(self.urn) is not None

    @property
    def removed(self) -> bool:
        return bool(self.others.removed(self.urn))

    def related(self, relationship: str, *, outgoing: bool = False) -> list["Entity"]:
        urns = self.others.store.neighbours(self.urn, relationship, outgoing=outgoing)
        return [self.others[urn] for urn in urns if not self.others[urn].removed]

    def resolve(self, field: str) -> Any:
        if field not in self.others.fields:
            raise BadInput(f"FieldUndefined: the embedded catalog has no field {field} on {self.typename}")
        return self.others.fields[field](self)


def typed(typename: str, value: Json | None = None, /, **fields: Any) -> Json:
    return {**(value or {}), **fields, "__typename": typename}


def entries(mapping: Mapping[str, str] | None, typename: str = "CustomPropertiesEntry") -> list[Json]:
    return [typed(typename, key=key, value=value) for key, value in (mapping or {}).items()]


def page(typename: str, field: str, items: list[Any], arguments: Json, default_count: int) -> Json:
    start, count = arguments.get("start", 0), arguments.get("count", default_count)
    shown = items[start : start + count]
    return typed(typename, {field: shown}, start=start, count=len(shown), total=len(items))
