"""How each GraphQL field of an entity is answered."""

from collections.abc import Callable
from functools import partial
from typing import Any

from changegate.catalog.relationships import Json
from changegate.catalog.urns import id_of, key_of
from changegate.embedded.catalog import assertions, governance, lineage, properties
from changegate.embedded.catalog.entity import Entity, page, typed

Resolver = Callable[[Entity], Any]


def _key(position: int) -> Resolver:
    return lambda entity: key_of(entity.urn)[position]


def _as_stored(aspect: str, typename: str, **defaults: Any) -> Resolver:
    return lambda entity: typed(typename, defaults | value) if (value := entity.aspect(aspect)) else None


def _with_arguments(resolver: Callable[[Entity, Json], Any]) -> Resolver:
    return lambda entity: partial(resolver, entity)


def _ancestors(typename: str, field: str) -> Resolver:
    def resolve(entity: Entity) -> Json:
        above = governance.ancestors(entity)
        return typed(typename, {field: above}, count=len(above))

    return resolve


def _info(entity: Entity) -> Json | None:
    if entity.kind == "assertion":
        return assertions.assertion_info(entity)
    if entity.kind in ("dataType", "entityType"):
        return properties.type_info(entity)
    return properties.properties(entity, f"{entity.typename.removesuffix('Entity')}Info")


def _relationships(entity: Entity, arguments: Json) -> Json:
    asked = arguments["input"]
    found = [
        typed("EntityRelationship", type=name, direction=asked["direction"], entity=other)
        for name in asked["types"]
        for other in entity.related(name, outgoing=asked["direction"] == "OUTGOING")
    ]
    return page("EntityRelationshipsResult", "relationships", found, asked, 100)


def _related_documents(entity: Entity, arguments: Json) -> Json:
    return page(
        "RelatedDocumentsResult", "documents", entity.related("RelatedAsset"), arguments["input"], 100
    )


def _members(entity: Entity, arguments: Json) -> Json:
    """Of a domain or a data product."""
    members = entity.related("AssociatedWith") + entity.related("DataProductContains", outgoing=True)
    asked = arguments.get("input", {})
    for rule in asked.get("filters", ()):
        if rule["field"] == "_entityType":
            members = [
                one for one in members if (one.entity_type in rule["values"]) != bool(rule.get("negated"))
            ]
    return page("SearchResults", "searchResults", [{"entity": one} for one in members], asked, 10)


def _browse_path(entity: Entity) -> Json | None:
    steps = entity.aspect("browsePathsV2").get("path")
    if steps is None:
        return None
    return {
        "path": [{"name": one["id"], "entity": one.get("urn") and entity.others[one["urn"]]} for one in steps]
    }


# Features of DataHub's own UI, which the MCP server asks about and no file fills in.
_UNUSED = ("displayProperties", "settings", "businessAttributes", "documentation")

FIELDS: dict[str, Resolver] = {
    **dict.fromkeys(_UNUSED, lambda entity: None),
    **dict.fromkeys(("tool", "orchestrator", "username"), _key(0)),
    **dict.fromkeys(("dashboardId", "chartId", "flowId", "jobId", "fieldPath", "instanceId"), _key(1)),
    **dict.fromkeys(("origin", "cluster"), _key(2)),
    **dict.fromkeys(("dataFlow", "parent"), lambda entity: entity.others[key_of(entity.urn)[0]]),
    **dict.fromkeys(("properties", "featureTableProperties"), properties.properties),
    "urn": lambda entity: entity.urn,
    "type": lambda entity: entity.entity_type,
    "exists": lambda entity: entity.exists,
    "hierarchicalName": lambda entity: id_of(entity.urn),
    "name": properties.name,
    "description": lambda entity: properties.stated(entity).get("description"),
    "platform": properties.platform,
    "info": _info,
    "editableProperties": properties.editable_properties,
    "editableInfo": partial(properties.editable_properties, suffix="EditableInfo"),
    "definition": properties.definition,
    "schemaMetadata": properties.schema,
    "editableSchemaMetadata": properties.editable_schema,
    "viewProperties": properties.view,
    "inputOutput": properties.inputs_and_outputs,
    "subjects": properties.subjects,
    "browsePathV2": _browse_path,
    "status": _as_stored("status", "Status", removed=False),
    "deprecation": _as_stored("deprecation", "Deprecation"),
    "subTypes": _as_stored("subTypes", "SubTypes"),
    "subType": lambda entity: next(iter(entity.aspect("subTypes").get("typeNames", ())), None),
    "ownership": governance.ownership,
    "tags": lambda entity: governance.tags(entity.others, entity.aspect("globalTags")),
    "glossaryTerms": lambda entity: governance.terms(entity.others, entity.aspect("glossaryTerms")),
    "structuredProperties": governance.structured_properties,
    "domain": governance.domain,
    "parentNodes": _ancestors("ParentNodesResult", "nodes"),
    "parentDomains": _ancestors("ParentDomainsResult", "domains"),
    "health": assertions.health,
    "assertions": _with_arguments(assertions.assertions),
    "runEvents": _with_arguments(assertions.run_events),
    "lineage": _with_arguments(lineage.one_hop),
    "relationships": _with_arguments(_relationships),
    "relatedDocuments": _with_arguments(_related_documents),
    "entities": _with_arguments(_members),
}
