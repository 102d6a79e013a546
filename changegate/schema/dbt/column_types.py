"""The types of expressions, as far as they can be told without a database."""

from collections.abc import Callable
from functools import lru_cache

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types

NUMBER, TEXT, BOOLEAN, TIME = "a number", "text", "a boolean", "a date or time"
_Type = exp.DataType.Type
_FAMILIES = {
    **dict.fromkeys(exp.DataType.NUMERIC_TYPES, NUMBER),
    **dict.fromkeys(exp.DataType.TEXT_TYPES, TEXT),
    **dict.fromkeys(exp.DataType.TEMPORAL_TYPES, TIME),
    _Type.BOOLEAN: BOOLEAN,
    _Type.BIT: BOOLEAN,
    _Type.ARRAY: "an array",
    _Type.STRUCT: "a struct",
}


@lru_cache(maxsize=1024)
def parsed_type(name: str | None, dialect: str | None) -> exp.DataType | None:
    try:
        return exp.DataType.build(name, dialect=dialect) if name else None
    except (SqlglotError, ValueError):
        return None


def family(kind: exp.DataType | None) -> str | None:
    return _FAMILIES.get(kind.this) if kind else None


def widest(one: exp.DataType | None, other: exp.DataType | None) -> exp.DataType | None:
    """The type of a column that a set operation makes of two."""
    return other if family(other) == TEXT or not one else one


def infer(
    node: exp.Expr, type_of: Callable[[exp.Expr], exp.DataType | None], dialect: str | None
) -> exp.DataType | None:
    """`type_of` gives the types of the columns and subqueries in it."""
    if isinstance(node, exp.Cast):
        return node.to.copy()
    if isinstance(node, exp.Predicate | exp.Connector | exp.Not):
        return parsed_type("boolean", None)

    def is_leaf(part: exp.Expr) -> bool:
        return isinstance(part, exp.Column | exp.Query)

    copy = node.copy()
    pairs = zip(node.walk(prune=is_leaf), list(copy.walk(prune=is_leaf)), strict=True)
    for original, twin in pairs:
        if is_leaf(original):
            twin.replace(
                exp.Cast(this=exp.Null(), to=(type_of(original) or exp.DataType.build("unknown")).copy())
            )
    try:
        kind = annotate_types(copy, dialect=dialect).type
    except (SqlglotError, ValueError, AttributeError, TypeError):
        return None
    return None if kind is None or kind.is_type(_Type.UNKNOWN, _Type.NULL) else kind
