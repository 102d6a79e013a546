"""Parses other people's SQL, whose dialect is a hint at best."""

import logging
from functools import cache

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import SqlglotError

LONGEST_SQL = 1_000_000  # characters; DataHub cuts stored SQL at about this length
_PLATFORM_DIALECTS = {"mssql": "tsql", "mariadb": "mysql", "cockroachdb": "postgres", "glue": "athena"}

# sqlglot logs each statement that it does not understand; we report those ourselves.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def dialect_of(platform: str | None, fallback: str | None) -> str | None:
    name = _PLATFORM_DIALECTS.get(platform or "", platform)
    return name if name and name.isalnum() and Dialect.get(name) else fallback


def speaks(platform: str | None, dialect: str) -> bool:
    """Relatives count: a migration for Redshift is read as PostgreSQL."""
    own, asked = Dialect.get(dialect_of(platform, None) or ""), Dialect.get(dialect)
    return own is not None and asked is not None and issubclass(own, asked)


@cache
def _dialect(name: str | None) -> Dialect:
    return Dialect.get_or_raise(name)


def parse(text: str, dialect: str | None) -> list[exp.Expr] | None:
    """None if it cannot be read."""
    for candidate in dict.fromkeys((dialect, None)):
        try:
            return [statement for statement in sqlglot.parse(text, read=_dialect(candidate)) if statement]
        # On broken input the parser also fails in ways of its own.
        except (SqlglotError, RecursionError, ValueError, TypeError, AttributeError, IndexError):
            continue
    return None


def offset(node: exp.Expr) -> int | None:
    """Where a node, or the nearest thing around it, starts in the text."""
    around: exp.Expr | None = node
    while around:
        starts = [start for part in around.walk() if (start := part.meta_get("start")) is not None]
        if starts:
            return int(min(starts))
        around = around.parent
    return None


def line_at(text: str, position: int) -> tuple[int, str]:
    """The number and the text of the line that holds a position."""
    start = text.rfind("\n", 0, position) + 1
    end = text.find("\n", position)
    end = len(text) if end < 0 else end
    # Of a very long line, the part around the position.
    return text.count("\n", 0, start) + 1, text[max(start, position - 120) : min(end, position + 120)].strip()
