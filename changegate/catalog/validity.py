"""What DataHub accepts in a write."""

from datetime import date
from typing import Any

from avro.errors import AvroException
from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.metadata.schema_classes import ASPECT_NAME_MAP

from changegate.catalog.relationships import Json, aspects_of, column_edges, relationships_in, targets
from changegate.catalog.urns import id_of, key_of, kind_of
from changegate.errors import BadInput

# What the SDK's generated classes raise for JSON of the wrong shape.
WRONG_SHAPE = (AvroException, ValueError, TypeError, KeyError, AttributeError, AssertionError)


def is_timeseries(aspect: str) -> bool:
    return ASPECT_NAME_MAP[aspect].ASPECT_TYPE == "timeseries"


def check_target(urn: str, kind: str, aspect: str) -> None:
    if not key_of(urn) or urn != urn.strip():
        raise BadInput(f"{urn!r} is not a valid URN")
    if kind_of(urn).lower() != kind.lower():
        raise BadInput(f"the URN is not that of a {kind}")
    if aspect not in aspects_of(kind_of(urn)):
        raise BadInput(f"a {kind} has no aspect named {aspect}")


def check_aspect(name: str, value: Json) -> Json:
    """Gives the value as the wire has it; files also hold older spellings of the same."""
    try:
        parsed = ASPECT_NAME_MAP[name].from_obj(post_json_transform(value))
        on_the_wire: Json = pre_json_transform(parsed.to_obj())
    except WRONG_SHAPE as error:
        raise BadInput(f"the value does not have the shape of {name}") from error
    check_references(name, on_the_wire)
    return on_the_wire


def check_references(name: str, value: Json) -> None:
    named = [urn for relationship in relationships_in(name) for urn in targets(relationship, value)]
    if name != "inputFields":
        named += [urn for edge in column_edges("", name, value) for urn in edge]
    for urn in named:
        if not key_of(urn):
            raise BadInput(f"it refers to {urn!r}, which is not a valid URN")


def values_of(assignment: Json) -> list[Any]:
    """A structured property's values, out of their union wrappers."""
    return [_unwrapped(value) for value in assignment.get("values", ())]


def check_assignment(assignment: Json, definition: Json | None) -> None:
    name, values = id_of(assignment["propertyUrn"]), values_of(assignment)
    if definition is None:
        raise BadInput(f"the structured property {name} is not defined")
    if len(values) > 1 and definition.get("cardinality", "SINGLE") == "SINGLE":
        raise BadInput(f"the structured property {name} takes one value")
    allowed = [_unwrapped(option["value"]) for option in definition.get("allowedValues", ())]
    value_type = id_of(definition["valueType"]).removeprefix("datahub.")
    for value in values:
        if not _is_a(value_type, value):
            raise BadInput(f"the structured property {name} takes a {value_type}, not {value!r}")
        if allowed and value not in allowed:
            raise BadInput(f"the structured property {name} takes one of {allowed}, not {value!r}")


def _unwrapped(value: Any) -> Any:
    return next(iter(value.values()), None) if isinstance(value, dict) else value


def _is_a(value_type: str, value: Any) -> bool:
    try:
        if value_type == "number":
            float(value)
            return True
        if value_type == "date":
            date.fromisoformat(value)
    except (ValueError, TypeError):
        return False
    return isinstance(value, str) and (value_type != "urn" or bool(key_of(value)))
