"""Parses other people's SQL, whose dialect is a hint at best."""

import logging
from contextlib import suppress
from functools import cache

from sqlglot import TokenType, exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, SqlglotError

from changegate.schema.sql.limits import MAX_QUERY_STEPS, PARSING_STEPS, Budget, OverLimit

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


def parse(text: str, dialect: str | None, budget: Budget | None = None) -> list[exp.Expr] | None:
    """None if it cannot be read. With a budget, SQL that is too much work raises OverLimit instead."""
    allowed = budget or Budget().for_query()
    try:
        allowed.spend(len(text) * PARSING_STEPS)
        for candidate in dict.fromkeys((dialect, None)):
            # On broken input the parser also fails in ways of its own.
            with suppress(SqlglotError, RecursionError, ValueError, TypeError, AttributeError, IndexError):
                return _parse(text, _dialect(candidate), allowed)
    except OverLimit:
        if budget:
            raise
    return None


def _parse(text: str, dialect: Dialect, budget: Budget) -> list[exp.Expr]:
    """The parser backtracks, which doubles its work at each `JOIN` with no `ON` and each nested `date(`."""
    tokens = dialect.tokenize(text)
    types = dialect.parser_class.TYPE_TOKENS
    weights, doubled, previous = [1], 0, None
    for token in tokens:
        if token.token_type in (TokenType.L_PAREN, TokenType.L_BRACKET):
            weights.append(min(weights[-1] * (2 if previous in types else 1), MAX_QUERY_STEPS))
        elif token.token_type in (TokenType.R_PAREN, TokenType.R_BRACKET) and len(weights) > 1:
            weights.pop()
        doubled, previous = doubled + weights[-1] - 1, token.token_type
    budget.spend(doubled * PARSING_STEPS)
    most = 20_000 + 20 * len(tokens)
    try:
        statements = dialect.parser(max_nodes=most).parse(tokens, text)
    except ParseError as error:
        if "Maximum number of AST nodes" not in str(error):
            raise
        budget.spend(most * PARSING_STEPS)
        raise OverLimit(f"parsing its SQL takes more than the limit of {most:,} attempts") from error
    return [statement for statement in statements if statement]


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
