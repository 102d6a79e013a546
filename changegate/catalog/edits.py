"""Small changes to the catalog that a person asks for."""

from collections.abc import Mapping

from datahub.metadata import schema_classes as model
from datahub.metadata.urns import CorpUserUrn
from datahub.specific.dataset import DatasetPatchBuilder

from changegate.catalog.connection import Connection, Proposal
from changegate.catalog.labels import fields_of
from changegate.catalog.proposals import (
    Patch,
    define_properties,
    if_absent,
    missing_tags,
    ready_for_patches,
    tag_urn,
)
from changegate.catalog.records import Record, Records
from changegate.catalog.relationships import aspects_of
from changegate.catalog.urns import column_name, key_of, kind_of, name_in
from changegate.errors import BadInput, NotFound
from changegate.model.catalog import Vocabulary


def assign_owner(connection: Connection, urn: str, owner: str) -> None:
    owner = owner.strip()
    owner_urn = owner if owner.startswith("urn:") or not owner else str(CorpUserUrn(owner))
    if kind_of(owner_urn) not in ("corpuser", "corpGroup") or not key_of(owner_urn):
        raise BadInput(
            f"{owner!r} cannot own an asset", "Give a user's name, or the URN of a user or a group."
        )
    # An asset may be known only from the edge of a job that writes it, and still needs an owner.
    record = _read(connection, urn, "ownership", known_by_edge=True)
    if all(one["owner"] != owner_urn for one in record.get("ownership", {}).get("owners", ())):
        connection.write(ready_for_patches({urn: record}, ["ownership"]))
        added = model.OwnerClass(owner_urn, model.OwnershipTypeClass.TECHNICAL_OWNER)
        connection.write(Patch(urn).add_owner(added).build())


def add_label(connection: Connection, urn: str, name: str, column: str | None) -> None:
    if not name.strip():
        raise BadInput("A tag needs a name", "Give one, such as legal-hold.")
    record, tag = _read(connection, urn, "globalTags"), model.TagAssociationClass(tag_urn(name))
    if column is None:
        connection.write(
            [*missing_tags(connection, [name]), *ready_for_patches({urn: record}, ["globalTags"])]
        )
        connection.write(Patch(urn).add_tag(tag).build())
        return
    records = Records(connection, ["schemaMetadata"], [])
    records.read([urn])
    for twin in sorted(records.twins(urn), key=lambda twin: (twin != urn, twin)):
        for field in fields_of(records.all[twin]):
            if column_name(field["fieldPath"]).lower() == column.lower():
                patch = DatasetPatchBuilder(twin).for_field(field["fieldPath"]).add_tag(tag).parent()
                connection.write([*missing_tags(connection, [name]), *patch.build()])
                return
    raise NotFound(f"The catalog knows no column {column} in {name_in(urn)}", "Check its spelling.")


def register_surfaces(
    connection: Connection, vocabulary: Vocabulary, source: str, surfaces: Mapping[str, str]
) -> None:
    for urn in (source, *surfaces):
        if kind_of(urn) != "dataset" or not key_of(urn):
            raise BadInput(
                f"{urn!r} is not a dataset's URN",
                "Write urn:li:dataset:(urn:li:dataPlatform:NAME,NAME,PROD).",
            )
    define_properties(connection, [vocabulary.authority])
    names = {source: name_in(source), **surfaces}
    named = [if_absent(urn, model.DatasetPropertiesClass(name=name)) for urn, name in names.items()]
    connection.write([*named, *ready_for_patches({source: {}}, ["structuredProperties"])])
    patches: list[Proposal] = []
    patches += Patch(source).set_structured_property(vocabulary.authority, vocabulary.source_of_truth).build()
    upstream = model.UpstreamClass(source, model.DatasetLineageTypeClass.TRANSFORMED)
    for urn in surfaces:
        patches += DatasetPatchBuilder(urn).add_upstream_lineage(upstream).build()
    connection.write(patches)


_FED = """
query fedBy($urn: String!) {
  searchAcrossLineage(input: {urn: $urn, direction: UPSTREAM, count: 1, searchFlags: {skipCache: true}}) {
    total
  }
}
"""


def _read(connection: Connection, urn: str, aspect: str, *, known_by_edge: bool = False) -> Record:
    """A write to an unknown URN would create it, so that is refused."""
    if key_of(urn) and aspect not in aspects_of(kind_of(urn)):
        raise BadInput(f"A {kind_of(urn)} cannot have {aspect}", "Name another asset.")
    record = connection.read([urn], lambda _: (aspect, "status"), [])[urn]
    if record or connection.exists(urn, []):
        return record
    if known_by_edge and key_of(urn) and _is_fed(connection, urn):
        return record
    raise NotFound(f"The catalog has no {urn}", "Give the URN as the report shows it.")


def _is_fed(connection: Connection, urn: str) -> bool:
    return bool(connection.query("fedBy", _FED, {"urn": urn}, {}, [])["searchAcrossLineage"]["total"])
