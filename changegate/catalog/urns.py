"""Taking URNs apart."""

import re
from functools import lru_cache
from typing import NamedTuple

from datahub.metadata.urns import SchemaFieldUrn, Urn
from datahub.utilities.urns.error import InvalidUrnError
from datahub.utilities.urns.field_paths import get_simple_field_path_from_v2_field_path


class Field(NamedTuple):
    """A column as the catalog spells it."""

    parent: str
    path: str

    @property
    def urn(self) -> str:
        return str(SchemaFieldUrn(self.parent, self.path))

    @property
    def name(self) -> str:
        return column_name(self.path)


def kind_of(urn: str) -> str:
    return urn.split(":", 3)[2] if urn.count(":") >= 3 else ""


@lru_cache(maxsize=65536)
def key_of(urn: str) -> tuple[str, ...]:
    """The parts of a URN's key; none if it is no URN."""
    try:
        return tuple(Urn.from_string(urn).entity_ids)
    except (InvalidUrnError, AssertionError):
        return ()


def id_of(urn: str) -> str:
    return urn.split(":", 3)[-1]


def decoded(part: str) -> str:
    """Undoes the escaping of the three characters that a key cannot hold."""
    if "%" not in part:
        return part
    return re.sub("%(28|29|2C)", lambda escape: chr(int(escape[1], 16)), part)


def name_in(urn: str) -> str:
    """What to call an entity that has no name of its own."""
    key = key_of(urn)
    return decoded(key[1] if len(key) > 1 else id_of(urn))


@lru_cache(maxsize=65536)
def platform_of(urn: str) -> str | None:
    kind, key = kind_of(urn), key_of(urn)
    if len(key) < 2 or kind in ("mlFeature", "mlPrimaryKey"):
        return None
    return platform_of(key[0]) if kind in ("dataJob", "schemaField") else id_of(key[0])


def field_of(urn: str) -> Field | None:
    key = key_of(urn) if urn.startswith("urn:li:schemaField:") else ()
    return Field(*key) if len(key) == 2 else None


@lru_cache(maxsize=65536)
def column_name(path: str) -> str:
    return decoded(get_simple_field_path_from_v2_field_path(path))
