"""A consumer's SQL, compiled or with Jinja, ready to be bound to a schema."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sqlglot import exp

from changegate.schema.sql.binding import Binder
from changegate.schema.sql.jinja import Masked, Span, has_jinja, mask
from changegate.schema.sql.parse import parse
from changegate.schema.sql.scope import Reading
from changegate.schema.sql.shapes import Relation


@dataclass(frozen=True)
class TableName:
    parts: tuple[str, ...]  # in lower case; empty for dbt's `this`
    by_dbt: bool = False  # the arguments of ref() or source(), which need not be the table's own name


@dataclass(frozen=True)
class Binding:
    readings: list[Reading]
    outputs: list[Relation]


@dataclass(frozen=True)
class Query:
    text: str
    dialect: str | None
    statements: tuple[exp.Expr, ...]
    jinja: Masked
    complete: bool  # every branch of its Jinja was parsed

    @classmethod
    def read(cls, text: str, dialect: str | None, *, templated: bool) -> "Query | None":
        """None if no part of it can be parsed."""
        plain = " " + text[1:] if text.startswith("\ufeff") else text
        jinja = mask(plain) if templated and has_jinja(plain) else Masked([plain])
        parsed = [parse(rendering, dialect) for rendering in jinja.renderings]
        if all(statements is None for statements in parsed):
            return None
        statements = tuple(statement for found in parsed for statement in found or ())
        return cls(text, dialect, statements, jinja, jinja.complete and None not in parsed)

    def bind(self, relation_of: Callable[[TableName], Relation]) -> Binding:
        def lookup(parts: tuple[str, ...]) -> Relation:
            named = self.jinja.relations.get(parts[-1])
            return relation_of(TableName(parts) if named is None else TableName(named, by_dbt=True))

        binder = Binder(lookup)
        outputs = [binder.statement(statement) for statement in self.statements]
        return Binding(binder.readings, [output for output in outputs if output is not None])


def mention(text: str, names: Iterable[str], within: Iterable[Span] | None = None) -> re.Match[str] | None:
    """The first place where one of the names stands as a whole word."""
    choices = "|".join(re.escape(name) for name in sorted(names))
    if not choices:
        return None
    pattern = re.compile(rf"(?<![\w$])(?:{choices})(?![\w$])", re.IGNORECASE)
    spans = [(0, len(text))] if within is None else within
    return next((found for span in spans if (found := pattern.search(text, *span))), None)
