"""The kinds of change. Each is a package whose `kind.py` defines `KIND`."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from changegate.errors import BadInput
from changegate.kinds.protocol import Kind, NamedFile
from changegate.model.change import Change
from changegate.model.state import Standing, Step

KINDS: dict[str, Kind[Any, Any]] = {}


def register(package: str) -> None:
    kind = import_module(f"{package}.kind").KIND
    KINDS[kind.name] = kind


def kind_of(change: Change) -> Kind[Any, Any]:
    return KINDS[change.kind]


def first_standing(kind: str) -> Standing:
    return Standing(phase=KINDS[kind].first_phase, step=Step.REVIEW)


def kind_for(files: Sequence[NamedFile]) -> Kind[Any, Any]:
    """A kind that is registered later is asked earlier."""
    for kind in reversed(KINDS.values()):
        if kind.recognizes(files):
            return kind
    raise BadInput(
        "A change is either one Shopify payload or export, or one or more migration files",
        "Give them one change at a time.",
    )


register("changegate.kinds.commerce")
register("changegate.kinds.schema")
