"""What people attach to an entity (owners, tags, terms, properties, domain), in GraphQL's shapes."""

from typing import Any

from changegate.catalog.relationships import Json
from changegate.catalog.urns import key_of
from changegate.catalog.validity import values_of
from changegate.embedded.catalog.entity import Entities, Entity, typed


def ownership(entity: Entity) -> Json | None:
    value, others = entity.aspect("ownership"), entity.others
    if not value:
        return None
    owners = [
        typed(
            "Owner",
            owner=others[owner["owner"]],
            type=owner["type"],
            ownershipType=others[
                owner.get("typeUrn") or f"urn:li:ownershipType:__system__{owner['type'].lower()}"
            ],
        )
        for owner in value["owners"]
    ]
    return typed("Ownership", owners=owners)


def tags(others: Entities, value: Json | None) -> Json | None:
    if not value:
        return None
    return typed(
        "GlobalTags", tags=[typed("TagAssociation", tag=others[one["tag"]]) for one in value["tags"]]
    )


def terms(others: Entities, value: Json | None) -> Json | None:
    if not value:
        return None
    associations = [typed("GlossaryTermAssociation", term=others[one["urn"]]) for one in value["terms"]]
    return typed("GlossaryTerms", terms=associations)


def structured_properties(entity: Entity) -> Json | None:
    value, others = entity.aspect("structuredProperties"), entity.others
    if not value:
        return None
    assignments = [
        typed(
            "StructuredPropertiesEntry",
            structuredProperty=others[assignment["propertyUrn"]],
            values=[property_value(one) for one in assignment["values"]],
            valueEntities=[
                others[one] for one in values_of(assignment) if isinstance(one, str) and key_of(one)
            ],
        )
        for assignment in value["properties"]
    ]
    return typed("StructuredProperties", properties=assignments)


def property_value(wrapped: Any) -> Json:
    (value,) = values_of({"values": [wrapped]})
    if isinstance(value, str):
        return typed("StringValue", stringValue=value)
    return typed("NumberValue", numberValue=value)


def domain(entity: Entity) -> Json | None:
    domains = entity.aspect("domains").get("domains")
    return typed("DomainAssociation", domain=entity.others[domains[0]]) if domains else None


def ancestors(entity: Entity) -> list[Entity]:
    """The glossary nodes or domains above, nearest first."""
    found = [entity]
    while (parents := found[-1].related("IsPartOf", outgoing=True)) and parents[0] not in found:
        found.append(parents[0])
    return found[1:]
