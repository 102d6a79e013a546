"""Small changes to the catalog that a person asks for."""

from collections.abc import Mapping

from datahub.metadata import schema_classes as model

from changegate.catalog.connection import Connection
from changegate.catalog.labels import fields_of
from changegate.catalog.people import owner_named
from changegate.catalog.proposals import define_properties, define_tags, if_absent, property_urn, tag_urn
from changegate.catalog.records import Records
from changegate.catalog.relationships import Json, aspects_of
from changegate.catalog.updates import Edit, adding, setting_properties, update
from changegate.catalog.urns import column_name, key_of, kind_of, name_in
from changegate.errors import BadInput, NotFound
from changegate.model.catalog import Vocabulary


def assign_owner(connection: Connection, urn: str, owner: str) -> None:
    # An asset may be known only from the edge of a job that writes it, and still needs an owner.
    _require(connection, urn, "ownership", known_by_edge=True)
    add_owner(connection, urn, owner_named(connection, owner))


def add_owner(connection: Connection, urn: str, owner_urn: str) -> None:
    owner = {"owner": owner_urn, "type": model.OwnershipTypeClass.TECHNICAL_OWNER}
    update(connection, {(urn, "ownership"): adding("owners", "owner", owner)})


def add_label(connection: Connection, urn: str, name: str, column: str | None) -> None:
    if not name.strip():
        raise BadInput("A tag needs a name", "Give one, such as legal-hold.")
    _require(connection, urn, "globalTags")
    tagging = adding("tags", "tag", {"tag": tag_urn(name)})
    edits = {(urn, "globalTags"): tagging} if column is None else _on_column(connection, urn, column, tagging)
    define_tags(connection, [name])
    update(connection, edits)


def _on_column(connection: Connection, urn: str, column: str, tagging: Edit) -> dict[tuple[str, str], Edit]:
    records = Records(connection, ["schemaMetadata"], [])
    records.read([urn])
    places = [
        (twin, field["fieldPath"])
        for twin in sorted(records.twins(urn), key=lambda twin: (twin != urn, twin))
        for field in fields_of(records.all[twin])
        if column_name(field["fieldPath"]).lower() == column.lower()
    ]
    if not places:
        raise NotFound(f"The catalog knows no column {column} in {name_in(urn)}", "Check its spelling.")
    twin, path = places[0]

    def edit(value: Json) -> None:
        adding("editableSchemaFieldInfo", "fieldPath", {"fieldPath": path})(value)
        field = next(one for one in value["editableSchemaFieldInfo"] if one["fieldPath"] == path)
        tagging(field.setdefault("globalTags", {}))

    return {(twin, "editableSchemaMetadata"): edit}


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
    connection.write([if_absent(urn, model.DatasetPropertiesClass(name=name)) for urn, name in names.items()])
    upstream = model.UpstreamClass(source, model.DatasetLineageTypeClass.TRANSFORMED).to_obj()
    edits = {(urn, "upstreamLineage"): adding("upstreams", "dataset", upstream) for urn in surfaces}
    authority = setting_properties({property_urn(vocabulary.authority): vocabulary.source_of_truth})
    update(connection, {(source, "structuredProperties"): authority, **edits})


_FED = """
query fedBy($urn: String!) {
  searchAcrossLineage(input: {urn: $urn, direction: UPSTREAM, count: 1, searchFlags: {skipCache: true}}) {
    total
  }
}
"""


def _require(connection: Connection, urn: str, aspect: str, *, known_by_edge: bool = False) -> None:
    """A write to an unknown URN would create it, so that is refused."""
    if key_of(urn) and aspect not in aspects_of(kind_of(urn)):
        raise BadInput(f"A {kind_of(urn)} cannot have {aspect}", "Name another asset.")
    if connection.exists(urn, []) or (known_by_edge and key_of(urn) and _is_fed(connection, urn)):
        return
    raise NotFound(f"The catalog has no {urn}", "Give the URN as the report shows it.")


def _is_fed(connection: Connection, urn: str) -> bool:
    return bool(connection.query("fedBy", _FED, {"urn": urn}, {}, [])["searchAcrossLineage"]["total"])
