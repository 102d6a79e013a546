"""Creates tags, properties and other aspects, unless somebody has done so already."""

from collections.abc import Iterable

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata import schema_classes as model
from datahub.metadata.urns import TagUrn

from changegate.catalog.connection import Connection, Proposal
from changegate.catalog.urns import id_of

_HOLDERS = (
    *("dataset", "chart", "dashboard", "dataJob", "dataFlow", "container"),
    *("mlModel", "mlModelGroup", "mlFeature", "mlFeatureTable", "mlPrimaryKey"),
)


def if_absent(urn: str, aspect: model._Aspect) -> Proposal:
    """DataHub drops this, without an error, if the aspect is there by then."""
    return MetadataChangeProposalWrapper(
        entityUrn=urn, aspect=aspect, changeType=model.ChangeTypeClass.CREATE, headers={"If-None-Match": "*"}
    )


def tag_urn(name: str) -> str:
    return name if name.startswith("urn:li:tag:") else str(TagUrn(name))


def define_tags(connection: Connection, names: Iterable[str]) -> None:
    """Creates those that do not exist, because a tag with no properties is not shown on columns."""
    named = {tag_urn(name): name.removeprefix("urn:li:tag:") for name in names}
    known = connection.read(named, lambda _: ["tagProperties"], [])
    connection.write(
        [if_absent(urn, model.TagPropertiesClass(named[urn])) for urn in named if not known[urn]]
    )


def property_urn(name: str) -> str:
    return f"urn:li:structuredProperty:{id_of(name)}"


def define_properties(connection: Connection, names: Iterable[str]) -> None:
    """As single strings, unless somebody has defined them. It has to be a request of its own."""
    known = connection.read(map(property_urn, names), lambda _: ["propertyDefinition"], [])
    connection.write([if_absent(urn, definition(urn)) for urn, record in known.items() if not record])


def definition(urn: str) -> model.StructuredPropertyDefinitionClass:
    return model.StructuredPropertyDefinitionClass(
        qualifiedName=id_of(urn),
        displayName=id_of(urn),
        valueType="urn:li:dataType:datahub.string",
        cardinality="SINGLE",
        entityTypes=[f"urn:li:entityType:datahub.{kind}" for kind in _HOLDERS],
    )
