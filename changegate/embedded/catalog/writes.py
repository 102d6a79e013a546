"""Applies a proposal, after the checks that DataHub makes."""

from dataclasses import dataclass, field
from typing import Any

from changegate.catalog.relationships import Json
from changegate.catalog.urns import id_of, key_of, kind_of
from changegate.catalog.validity import check_aspect, check_assignment, check_target, is_timeseries
from changegate.embedded.catalog.behaviour import DELETE, UPDATE, Behaviour
from changegate.embedded.catalog.patch import patched
from changegate.embedded.catalog.store import Store
from changegate.errors import BadInput


@dataclass(frozen=True)
class Proposal:
    urn: str
    kind: str
    aspect: str
    change: str = "UPSERT"
    value: Any = None
    headers: dict[str, str] = field(default_factory=dict)


def apply(store: Store, behaviour: Behaviour, proposals: list[Proposal]) -> None:
    """All of them or none."""
    behaviour.require(UPDATE, (one.urn for one in proposals if one.change != "DELETE"))
    behaviour.require(DELETE, (one.urn for one in proposals if one.change == "DELETE"))
    with store.transaction(writing=True):
        # DataHub checks a batch against what was stored before it, so a definition cannot ride along.
        definitions = {
            urn: store.aspect(urn, "propertyDefinition")
            for urn in store.urns(["structuredProperty"])
            if any(proposal.aspect == "structuredProperties" for proposal in proposals)
            and not (store.aspect(urn, "status") or {}).get("removed")
        }
        for proposal in proposals:
            try:
                _apply(store, behaviour.version, proposal, definitions)
            except BadInput as error:
                raise BadInput(f"{proposal.aspect} of {proposal.urn}: {error.cause}") from error


def _apply(
    store: Store, version: tuple[int, int], proposal: Proposal, definitions: dict[str, Json | None]
) -> None:
    urn, name = proposal.urn, proposal.aspect
    check_target(urn, proposal.kind, name)
    current = store.aspect(urn, name)
    if expected := proposal.headers.get("If-Version-Match"):
        actual = -1 if current is None else store.version(urn, name)
        if expected != str(actual):
            raise BadInput(f"Expected version {expected}, actual version {actual}")
    if proposal.change == "DELETE":
        store.remove(urn, name)
        return
    if proposal.change in ("CREATE", "CREATE_ENTITY"):
        if current is not None if proposal.change == "CREATE" else store.exists(urn):
            if proposal.headers.get("If-None-Match") == "*":
                return
            raise BadInput("it cannot be created, because it exists")
    elif proposal.change not in ("UPSERT", "UPDATE", "PATCH"):
        raise BadInput(f"the change type {proposal.change} is not supported")

    value = proposal.value
    if proposal.change == "PATCH":
        value = patched(name, store.aspect(urn, name), value, version)
    value = check_aspect(name, value)
    if name == "structuredProperties":
        _check_properties(value, current, definitions)
    elif name == "propertyDefinition":
        _check_definition(urn, value, current)
    elif name == "documentInfo" and version < (1, 6):
        for related in value.get("relatedAssets", ()):
            if kind_of(related["asset"]) == "mlFeature":
                raise BadInput(f"{related['asset']} is not a valid destination for relatedAssets")

    if is_timeseries(name):
        store.add_event(urn, name, value)
    else:
        store.put(urn, name, value)


def _check_properties(value: Json, current: Json | None, definitions: dict[str, Json | None]) -> None:
    before = (current or {}).get("properties", [])
    for assignment in value["properties"]:
        if assignment not in before:
            check_assignment(assignment, definitions.get(assignment["propertyUrn"]))
    after = {assignment["propertyUrn"]: assignment["values"] for assignment in value["properties"]}
    for assignment in before:
        urn = assignment["propertyUrn"]
        if (definitions.get(urn) or {}).get("immutable") and after.get(urn) != assignment["values"]:
            raise BadInput(f"the structured property {id_of(urn)} is immutable")


def _check_definition(urn: str, value: Json, current: Json | None) -> None:
    if kind_of(value["valueType"]) != "dataType" or not key_of(value["valueType"]):
        raise BadInput(f"{value['valueType']} is not a data type")
    if current is None:
        return
    for fixed in ("valueType", "qualifiedName"):
        if value[fixed] != current[fixed]:
            raise BadInput(f"the {fixed} of {id_of(urn)} cannot change")
    if current.get("cardinality") == "MULTIPLE" and value.get("cardinality", "SINGLE") == "SINGLE":
        raise BadInput(f"{id_of(urn)} cannot go from many values to one")
