"""Statements that write rows, judged against columns that now need a value."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from changegate.model.schema import Op, Operation
from changegate.schema.sql.query import Query, TableName
from changegate.schema.sql.shapes import Shape


@dataclass(frozen=True)
class Write:
    """How one statement treats the column of one operation."""

    cause: int
    node: exp.Expr
    fault: str | None  # completes "It …"; None for an insert that gives a value
    certain: bool = True


def concerns_writers(operation: Operation) -> bool:
    return operation.required or operation.op in (Op.SET_NOT_NULL, Op.DROP_DEFAULT)


def writes(
    query: Query, shapes: Callable[[TableName], Shape], operations: Sequence[Operation]
) -> Iterator[Write]:
    if not any(map(concerns_writers, operations)):
        return
    for node in (n for statement in query.statements for n in statement.find_all(exp.Insert, exp.Update)):
        merge = node.find_ancestor(exp.Merge)
        target = merge.this if merge else node.this
        table = target.this if isinstance(target, exp.Schema) else target
        if not isinstance(table, exp.Table):
            continue
        shape = shapes(TableName(tuple(part.name.lower() for part in table.parts)))
        values = _values(node, [field.name for field in shape.before.fields])
        for field in shape.after.fields if values is not None else ():
            for cause in _causes(field.cause, operations):
                given = (values or {}).get(field.name)
                if write := _judge(node, table, given, cause, operations[cause]):
                    yield write


def _causes(cause: int | None, operations: Sequence[Operation]) -> list[int]:
    """A column is marked with one of its operations, and may have more."""
    if cause is None:
        return []
    column = operations[cause].table, operations[cause].column
    return [i for i, o in enumerate(operations) if (o.table, o.column) == column and concerns_writers(o)]


def _values(node: exp.Expr, columns: list[str]) -> dict[str, list[exp.Expr]] | None:
    """By column: what is written to it. None where that cannot be told."""
    if isinstance(node, exp.Update):
        assignments = (found for found in node.expressions if isinstance(found, exp.EQ))
        return {assignment.left.name.lower(): [assignment.right] for assignment in assignments}
    source = node.expression
    if isinstance(source, exp.Values):
        rows = [row.expressions for row in source.expressions]
    else:
        rows = [source.expressions] if isinstance(source, exp.Select | exp.Tuple) else []
    rows = [row for row in rows if not any(value.is_star for value in row)]
    if isinstance(node.this, exp.Schema | exp.Tuple):
        names = [column.name.lower() for column in node.this.expressions]
    elif isinstance(node.this, exp.Table) and node.this.alias_column_names:
        names = [name.lower() for name in node.this.alias_column_names]
    elif node.args.get("default"):
        names = []
    elif rows and columns:
        names = columns[: len(rows[0])]
    else:
        return None
    return {name: [row[at] for row in rows if at < len(row)] for at, name in enumerate(names)}


def _judge(
    node: exp.Expr, table: exp.Table, given: list[exp.Expr] | None, cause: int, operation: Operation
) -> Write | None:
    refuses_null = operation.required or operation.op is Op.SET_NOT_NULL
    if refuses_null and any(isinstance(value.unalias(), exp.Null) for value in given or ()):
        return Write(cause, table, "writes NULL to the column", certain=not operation.restated)
    by_default = any(isinstance(v, exp.Var | exp.Column) and v.name.upper() == "DEFAULT" for v in given or ())
    if not by_default and (given is not None or isinstance(node, exp.Update)):
        return Write(cause, table, None) if isinstance(node, exp.Insert) else None
    if operation.op is Op.DROP_DEFAULT:
        return Write(cause, table, "leaves the column to its default")
    # Without the earlier migrations, a column that becomes NOT NULL may yet have a default.
    fault = "inserts rows without the column"
    return None if operation.optional else Write(cause, table, fault, certain=operation.required)
