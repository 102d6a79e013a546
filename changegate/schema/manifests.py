"""The schema change that an edit to a dbt project amounts to, from its manifests before and after."""

import json
from dataclasses import dataclass
from typing import Any

from sqlglot import Dialect, exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope

from changegate.errors import BadInput
from changegate.model.review import Gap
from changegate.model.schema import Migration, Op, Operation
from changegate.schema.migrations.dialects import known_dialect
from changegate.schema.migrations.tracker import gap_at

_RELATIONS = ("model", "snapshot", "seed")
_IDENTITY = "identity"
_STAR = "* from "


class _Opaque(Exception):
    """A model whose columns cannot be told."""


@dataclass(frozen=True)
class _Node:
    parts: tuple[str, ...]
    file: str
    sql: str | None  # compiled
    fingerprint: str
    language: str
    ephemeral: bool


def is_manifest(content: bytes) -> bool:
    return content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and b"dbt_schema_version" in content


def changes_between(before: bytes, after: bytes) -> Migration:
    old, new = _Project(before, "first"), _Project(after, "second")
    operations: list[Operation] = []
    gaps: list[Gap] = []
    for unique_id, node in old.nodes.items():
        if node.ephemeral:
            continue
        # A model that is renamed or moved but keeps its table is still the same to its consumers.
        successor = new.nodes.get(unique_id) or new.by_table.get(_folded(node.parts))
        if successor is None or successor.ephemeral:
            operations.append(_operation(Op.DROP_TABLE, node))
            continue
        if moved := _moved_to(node, successor, old, new):
            operations.append(_operation(Op.RENAME_TABLE, node, to=".".join(moved), to_parts=moved))
        if (node.sql, node.fingerprint) == (successor.sql, successor.fingerprint) and (
            node.sql or node.language != "sql" or old.macros == new.macros
        ):
            continue
        try:
            operations += _column_changes(node, old.columns(node), new.columns(successor))
        except _Opaque as fault:
            gaps.append(gap_at(successor.file, 1, f"the columns of {node.parts[-1]} cannot be told: {fault}"))
    return Migration(dialect=known_dialect(new.adapter), operations=tuple(operations), gaps=tuple(gaps))


def _moved_to(node: _Node, successor: _Node, old: "_Project", new: "_Project") -> tuple[str, ...]:
    if _folded(node.parts) == _folded(successor.parts):
        return ()
    if node.parts[-1].lower() != successor.parts[-1].lower():
        return successor.parts[-1:] if node.parts[:-1] == successor.parts[:-1] else successor.parts
    # Two manifests built for different targets share no table, and nothing has moved.
    return successor.parts if old.by_table.keys() & new.by_table.keys() else ()


def _column_changes(node: _Node, before: dict[str, str], after: dict[str, str]) -> list[Operation]:
    gone = [name for name in before if name not in after]
    added = [name for name in after if name not in before]
    if star := next((name for name in gone if name.startswith(_STAR)), None):
        raise _Opaque(f"it no longer has `select {star}`, whose columns the manifest does not list")
    operations = []
    for name in gone:
        to = next((other for other in added if after[other] == before[name]), None)
        if to:
            added.remove(to)
        elif any(other.startswith(_STAR) for other in added):
            raise _Opaque(f"{name} may or may not be part of its new `select *`")
        operations.append(_operation(Op.RENAME_COLUMN if to else Op.DROP_COLUMN, node, column=name, to=to))
    return operations + [_operation(Op.ADD_COLUMN, node, column=name) for name in added if _STAR not in name]


def _operation(op: Op, node: _Node, **fields: Any) -> Operation:
    return Operation(op=op, table=".".join(node.parts), parts=node.parts, file=node.file, **fields)


def _folded(parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.lower() for part in parts)


class _Project:
    def __init__(self, content: bytes, which: str) -> None:
        try:
            manifest = json.loads(content)
            self.adapter = str(manifest["metadata"].get("adapter_type") or "")
            self.macros = {name: macro.get("macro_sql") for name, macro in manifest.get("macros", {}).items()}
            self.nodes = {
                unique_id: self._node(node)
                for unique_id, node in manifest["nodes"].items()
                if node["resource_type"] in _RELATIONS
            }
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise BadInput(
                f"The {which} file is not a whole dbt manifest ({type(error).__name__}: {error})",
                "Pass target/manifest.json as `dbt compile` wrote it, from before and after the edit.",
            ) from error
        self.by_table = {_folded(node.parts): node for node in self.nodes.values()}
        self.dialect = known_dialect(self.adapter) or (self.adapter if Dialect.get(self.adapter) else None)

    @staticmethod
    def _node(node: dict[str, Any]) -> _Node:
        parts = (node.get("database"), node.get("schema"), node.get("alias") or node["name"])
        return _Node(
            parts=tuple(str(part) for part in parts if part),
            file=str(node.get("original_file_path") or node["name"]).replace("\\", "/"),
            sql=node.get("compiled_code") or node.get("compiled_sql"),
            fingerprint=str((node.get("checksum"), node.get("raw_code") or node.get("raw_sql"))),
            language="csv" if node["resource_type"] == "seed" else node.get("language") or "sql",
            ephemeral=(node.get("config") or {}).get("materialized") == "ephemeral",
        )

    def columns(self, node: _Node) -> dict[str, str]:
        """Each output's name and what it is made of. A `*` over a table stands for all it brings."""
        if node.language != "sql":
            raise _Opaque(f"it is {node.language}, not SQL. Compare its columns yourself")
        if not node.sql:
            raise _Opaque("the manifest has no compiled SQL. Write both manifests with `dbt compile`")
        try:
            tree = parse_one(node.sql, read=self.dialect)
            tree = qualify(tree, dialect=self.dialect, expand_stars=False, validate_qualify_columns=False)
            if not (scope := build_scope(tree)):
                raise _Opaque("its SQL is not a query")
            for table in tree.find_all(exp.Table):
                # By node, since the same model has another schema in another target.
                parent = self.by_table.get(_folded(tuple(part.name for part in table.parts)))
                table.meta[_IDENTITY] = parent.file if parent else exp.table_name(table)
            return _outputs(scope)
        except (SqlglotError, RecursionError) as error:
            raise _Opaque(f"its SQL cannot be read ({str(error).splitlines()[0][:120]})") from error


def _outputs(scope: Scope) -> dict[str, str]:
    query = scope.expression
    if scope.union_scopes:
        sides = scope.union_scopes if query.args.get("by_name") else scope.union_scopes[:1]
        return {name: origin for side in reversed(sides) for name, origin in _outputs(side).items()}
    if isinstance(query, exp.Subquery) and len(inner := scope.subquery_scopes + scope.table_scopes) == 1:
        return _outputs(inner[0])
    if not isinstance(query, exp.Select) or scope.pivots or query.find(exp.Columns):
        raise _Opaque("its SQL makes up its columns as it runs")
    sources = {alias: _source_columns(source) for alias, (_, source) in scope.selected_sources.items()}
    outputs: dict[str, str] = {}
    for select in query.selects:
        if isinstance(select, exp.Star):
            outputs |= _starred(select, [*sources.values()])
        elif isinstance(select, exp.Column) and isinstance(select.this, exp.Star) and select.table in sources:
            outputs |= _starred(select.this, [sources[select.table]])
        elif select.is_star:
            raise _Opaque("it spreads the fields of a struct")
        else:
            outputs[select.alias_or_name.lower()] = _origin(select.unalias(), sources)
    return outputs


def _source_columns(source: Scope | exp.Table) -> dict[str, str]:
    if isinstance(source, Scope) and isinstance(source.expression, exp.Query):
        return _outputs(source)
    name = source.meta[_IDENTITY] if isinstance(source, exp.Table) else source.expression.sql()
    return {f"{_STAR}{name.lower()}": name}


def _starred(star: exp.Star, sources: list[dict[str, str]]) -> dict[str, str]:
    columns = {name: origin for source in sources for name, origin in source.items()}
    renamed = {alias.this.name.lower(): alias.alias.lower() for alias in star.args.get("rename") or ()}
    excluded = {column.name.lower() for column in star.args.get("except_") or ()}
    # What is taken out of an unlisted table's columns becomes part of the star's identity.
    unlisted = sorted((excluded | renamed.keys()) - columns.keys())
    suffix = f" without {', '.join(unlisted)}" if unlisted else ""
    columns |= {name: name for name in unlisted if name in renamed}
    return {
        name + suffix if name.startswith(_STAR) else renamed.get(name, name): origin
        for name, origin in columns.items()
        if name not in excluded
    }


def _origin(value: exp.Expr, sources: dict[str, dict[str, str]]) -> str:
    """The expression in terms of the tables beneath, so that it survives a change of alias."""

    def resolve(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        name = node.name.lower()
        candidates = [sources[node.table]] if node.table in sources else sources.values()
        return exp.var(next((columns[name] for columns in candidates if name in columns), name))

    return value.transform(resolve).sql(comments=False)
