"""The base of every noun, and the one way to hash one."""

import hashlib
import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_jsonable_python


class Frozen(BaseModel):
    # Schemas are built on first use, which keeps short commands quick.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def omitted_at(default: Any) -> Any:
    """A field that is left out while it has its default, so that older records keep their digests."""
    return Field(default=default, exclude_if=lambda value: value == default)


class OfKind(Frozen):
    """A noun of which each kind of change has a subclass, told apart by `kind`."""

    kind: str

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Self:
        by_kind = {subclass.model_fields["kind"].default: subclass for subclass in cls.__subclasses__()}
        return by_kind[stored["kind"]].model_validate(stored)


def canonical(value: Any) -> bytes:
    """JSON that is the same for equal values, whatever the order of their keys."""
    return json.dumps(to_jsonable_python(value), sort_keys=True, separators=(",", ":")).encode()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(value: Any) -> str:
    return sha256(canonical(value))
