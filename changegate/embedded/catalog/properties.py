"""What an entity says of itself (its name, properties and schema), in GraphQL's shapes."""

from changegate.catalog.relationships import Json
from changegate.catalog.urns import Field, id_of, key_of, name_in, platform_of
from changegate.embedded.catalog.entity import TYPES, Entity, entries, typed
from changegate.embedded.catalog.governance import property_value, tags, terms

_NEVER = {"time": 0}
# Where it is not `<kind>Properties` or `<kind>Info`.
_PROPERTIES_ASPECT = {"corpuser": "corpUserInfo", "structuredProperty": "propertyDefinition"}


def stated(entity: Entity) -> Json:
    kind = entity.kind
    return entity.aspect(_PROPERTIES_ASPECT.get(kind, f"{kind}Properties"), f"{kind}Info")


def name(entity: Entity) -> str:
    own = stated(entity).get("name") if entity.kind == "dataset" else None
    return own or name_in(entity.urn)


def platform(entity: Entity) -> Entity | None:
    instance = entity.aspect("dataPlatformInstance")
    if not instance and entity.kind == "query":
        return None
    fallback = platform_of(entity.urn) or ("datahub" if entity.kind == "document" else "unknown")
    return entity.others[instance.get("platform", f"urn:li:dataPlatform:{fallback}")]


def properties(entity: Entity, typename: str | None = None) -> Json | None:
    value, others = stated(entity), entity.others
    if not value:
        return None
    value["name"] = value.get("name") or value.get("title") or name_in(entity.urn)
    value["customProperties"] = entries(value.get("customProperties"))
    if entity.kind in ("chart", "dashboard"):
        value["lastModified"] = value["lastModified"].get("lastModified", _NEVER)
    elif entity.kind == "glossaryTerm":
        value["description"] = value["definition"]
    elif entity.kind == "document":
        for stamp in ("created", "lastModified"):
            value[stamp] = _resolved(entity, value[stamp])
        value["relatedAssets"] = [{"asset": others[one["asset"]]} for one in value.get("relatedAssets", ())]
    elif entity.kind == "query" and "origin" in value:
        value["origin"] = others[value["origin"]]
    for references in ("mlFeatures", "mlPrimaryKeys", "admins", "members"):
        if references in value:
            value[references] = [others[urn] for urn in value[references]]
    return typed(typename or f"{entity.typename.removesuffix('Entity')}Properties", value)


def editable_properties(entity: Entity, suffix: str = "EditableProperties") -> Json | None:
    value = entity.aspect(f"editable{entity.typename}Properties", "corpUserEditableInfo")
    return typed(entity.typename + suffix, value) if value else None


def type_info(entity: Entity) -> Json:
    """Of a data type or an entity type; DataHub has these built in."""
    short = id_of(entity.urn).removeprefix("datahub.")
    return {"displayName": short, "type": TYPES.get(short, ("", "OTHER"))[1]}


def definition(entity: Entity) -> Json:
    value, others = stated(entity), entity.others
    allowed_types = value.get("typeQualifier", {}).get("allowedTypes")
    return typed(
        "StructuredPropertyDefinition",
        {"immutable": False, "qualifiedName": id_of(entity.urn)} | value,
        valueType=others[value.get("valueType", "urn:li:dataType:datahub.string")],
        entityTypes=[others[urn] for urn in value.get("entityTypes", ())],
        typeQualifier={"allowedTypes": [others[urn] for urn in allowed_types]} if allowed_types else None,
        allowedValues=[
            one | {"value": property_value(one["value"])} for one in value.get("allowedValues", ())
        ],
        created=_resolved(entity, value.get("created")),
        lastModified=_resolved(entity, value.get("lastModified")),
    )


def schema(entity: Entity) -> Json | None:
    value, others = entity.aspect("schemaMetadata"), entity.others
    if not value:
        return None
    fields = [
        _labelled(entity, "SchemaField", {"nullable": False, "recursive": False} | field)
        | {"schemaFieldEntity": others[Field(entity.urn, field["fieldPath"]).urn], "type": _type_of(field)}
        for field in value["fields"]
    ]
    foreign_keys = [
        key
        | {side: [others[urn] for urn in key[side]] for side in ("sourceFields", "foreignFields")}
        | {"foreignDataset": others[key["foreignDataset"]]}
        for key in value.get("foreignKeys", ())
    ]
    return typed(
        "SchemaMetadata",
        value,
        name=value["schemaName"],
        platformUrn=value["platform"],
        platformSchema=None,
        fields=fields,
        foreignKeys=foreign_keys,
    )


def editable_schema(entity: Entity) -> Json | None:
    fields = entity.aspect("editableSchemaMetadata").get("editableSchemaFieldInfo")
    if fields is None:
        return None
    edits = [_labelled(entity, "EditableSchemaFieldInfo", field) for field in fields]
    return typed("EditableSchemaMetadata", editableSchemaFieldInfo=edits)


def view(entity: Entity) -> Json | None:
    value = entity.aspect("viewProperties")
    if not value:
        return None
    return typed(
        "ViewProperties",
        materialized=value["materialized"],
        logic=value["viewLogic"],
        formattedLogic=value.get("formattedViewLogic"),
        language=value["viewLanguage"],
    )


def inputs_and_outputs(job: Entity) -> Json | None:
    if not job.aspect("dataJobInputOutput"):
        return None
    return typed(
        "DataJobInputOutput",
        inputDatasets=job.related("Consumes", outgoing=True),
        outputDatasets=job.related("Produces", outgoing=True),
    )


def subjects(query: Entity) -> list[Json]:
    named = [query.others[one["entity"]] for one in query.aspect("querySubjects").get("subjects", ())]
    return [
        {"dataset": query.others[key_of(one.urn)[0]], "schemaField": one}
        if one.kind == "schemaField"
        else {"dataset": one}
        for one in named
    ]


def _labelled(entity: Entity, typename: str, field: Json) -> Json:
    return typed(
        typename,
        field,
        tags=tags(entity.others, field.get("globalTags")),
        glossaryTerms=terms(entity.others, field.get("glossaryTerms")),
    )


def _type_of(field: Json) -> str:
    member: str = next(iter(field["type"]["type"]))
    short = member.rpartition(".")[2].removesuffix("Type").upper()
    return "STRUCT" if short == "RECORD" else short


def _resolved(entity: Entity, stamp: Json | None) -> Json | None:
    return stamp and {"time": stamp["time"], "actor": entity.others[stamp["actor"]]}
