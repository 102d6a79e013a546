"""Tells a migration from a shop's file."""

from collections.abc import Sequence
from pathlib import PurePath

from changegate.errors import BadInput

NamedFile = tuple[str, bytes]

_MIGRATION_SUFFIXES = {
    ".sql",
    ".ddl",
    ".psql",
    ".pgsql",
    ".mysql",
    ".tsql",
    ".py",
    ".rb",
    ".cs",
    ".java",
    ".go",
    ".ts",
    ".js",
}
_SQL_WORDS = (
    b"--",
    b"/*",
    b"alter ",
    b"create ",
    b"drop ",
    b"begin",
    b"set ",
    b"use ",
    b"rename ",
    b"start ",
)


def is_schema_file(name: str, content: bytes) -> bool:
    if PurePath(name).suffix.lower() in _MIGRATION_SUFFIXES:
        return True
    # Dropping the zero bytes makes UTF-16 readable enough.
    start = content[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    return start.startswith(_SQL_WORDS) or b'"dbt_schema_version"' in start


def is_schema_change(files: Sequence[NamedFile]) -> bool:
    kinds = {is_schema_file(name, content) for name, content in files}
    if kinds != {True} and len(files) != 1:
        raise BadInput(
            "A change is either one Shopify payload or export, or one or more migration files",
            "Give them one change at a time.",
        )
    return kinds == {True}
