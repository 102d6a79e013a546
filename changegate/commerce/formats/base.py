"""What a format's file provides, and what its reader is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from changegate.commerce.claims import Reading
from changegate.commerce.syntax.json_tree import JsonTree, looks_like_json, read_json
from changegate.commerce.syntax.source import Source
from changegate.model.commerce import FieldMapping


@dataclass
class Given:
    source: Source
    mapping: FieldMapping | None = None
    pattern: str | None = None

    @cached_property
    def json(self) -> list[JsonTree]:
        """Parsed once for all the formats that look at it; empty if the file is not JSON."""
        return read_json(self.source) if looks_like_json(self.source) else []


@dataclass(frozen=True)
class Format:
    name: str  # for people, in the list of what can be read
    order: int  # the lowest is asked first
    read: Callable[[Given], Reading | None]  # None: the file is not in this format
