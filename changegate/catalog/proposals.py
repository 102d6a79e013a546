"""Writes that leave everybody else's metadata as it is."""

from collections.abc import Collection, Iterable, Mapping

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.mcp_patch_builder import MetadataPatchProposal
from datahub.metadata import schema_classes as model
from datahub.metadata.urns import TagUrn
from datahub.specific.aspect_helpers.ownership import HasOwnershipPatch
from datahub.specific.aspect_helpers.structured_properties import HasStructuredPropertiesPatch
from datahub.specific.aspect_helpers.tags import HasTagsPatch

from changegate.catalog.connection import Connection, Proposal
from changegate.catalog.records import Record
from changegate.catalog.urns import id_of

_HOLDERS = (
    *("dataset", "chart", "dashboard", "dataJob", "dataFlow", "container"),
    *("mlModel", "mlModelGroup", "mlFeature", "mlFeatureTable", "mlPrimaryKey"),
)


class Patch(HasOwnershipPatch, HasTagsPatch, HasStructuredPropertiesPatch, MetadataPatchProposal):
    """For any entity type; the SDK has builders for only a few."""


def if_absent(urn: str, aspect: model._Aspect) -> Proposal:
    """DataHub drops this, without an error, if the aspect is there by then."""
    return MetadataChangeProposalWrapper(
        entityUrn=urn, aspect=aspect, changeType=model.ChangeTypeClass.CREATE, headers={"If-None-Match": "*"}
    )


def ready_for_patches(records: Mapping[str, Record], aspects: Collection[str]) -> list[Proposal]:
    """Some servers fail on a patch to an aspect that is not there yet."""
    empty = (
        model.GlobalTagsClass(tags=[]),
        model.StructuredPropertiesClass(properties=[]),
        model.OwnershipClass(owners=[]),
    )
    return [
        if_absent(urn, aspect)
        for urn, record in records.items()
        for aspect in empty
        if aspect.ASPECT_NAME in aspects and aspect.ASPECT_NAME not in record
    ]


def tag_urn(name: str) -> str:
    return name if name.startswith("urn:li:tag:") else str(TagUrn(name))


def missing_tags(connection: Connection, names: Iterable[str]) -> list[Proposal]:
    """Creates those that do not exist, because a tag with no properties is not shown on columns."""
    named = {tag_urn(name): name.removeprefix("urn:li:tag:") for name in names}
    known = connection.read(named, lambda _: ["tagProperties"], [])
    return [if_absent(urn, model.TagPropertiesClass(name)) for urn, name in named.items() if not known[urn]]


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
