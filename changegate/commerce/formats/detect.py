"""Tells a surface's format from its content, and reads it."""

from functools import cache

from changegate.commerce import formats
from changegate.commerce.claims import Reading
from changegate.commerce.formats.base import Format, Given
from changegate.commerce.plugins import defined_in
from changegate.commerce.syntax.source import Source
from changegate.errors import BadInput
from changegate.model.commerce import FieldMapping


@cache
def known_formats() -> list[Format]:
    return sorted(defined_in(formats, "FORMAT"), key=lambda format: format.order)


def read_file(
    name: str,
    content: bytes,
    *,
    mapping: FieldMapping | None = None,
    pattern: str | None = None,
) -> Reading:
    return read_source(Source(name, content), mapping=mapping, pattern=pattern)


def read_source(
    source: Source, *, mapping: FieldMapping | None = None, pattern: str | None = None
) -> Reading:
    given = Given(source, mapping, pattern)
    for format in known_formats():
        reading = format.read(given)
        if reading is not None:
            return reading
    raise BadInput(
        f"{source.name} is in no known commerce format",
        f"These are read: {'; '.join(format.name for format in known_formats())}.",
    )
