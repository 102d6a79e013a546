"""Binds whole statements: a query, what is made from one, and statements that write rows."""

from collections import Counter
from collections.abc import Mapping

from sqlglot import exp

from changegate.schema.sql.binding import Lookup, QueryBinder, children, first_star, is_named_table
from changegate.schema.sql.scope import Scope, Source, Via, origins
from changegate.schema.sql.shapes import Relation


class Binder(QueryBinder):
    def __init__(self, lookup: Lookup, placeholders: Mapping[str, str]) -> None:
        # A script's later statements read what its earlier ones made.
        self._created: dict[tuple[str, ...], Relation] = {}
        super().__init__(lambda parts: self._created.get(parts) or lookup(parts), placeholders)

    def statement(self, node: exp.Expr) -> Relation | None:
        """The statement's output, where it has one."""
        if isinstance(node, exp.Update | exp.Delete | exp.Merge):
            self._write(node)
            return None
        query = node.expression if isinstance(node, exp.Create | exp.Insert) else node
        if not isinstance(query, exp.Query | exp.Values):
            return None
        ctes = self._ctes(node, None, {}) if query is not node else {}
        output = self._query(query, None, ctes)
        target = node.this if query is not node else None
        listed = target.expressions if isinstance(target, exp.Schema) else []
        if isinstance(node, exp.Insert):
            self._insert(node, listed, output)
            return None
        output = self._relabel(node, output, listed)
        twice = {name for name, times in Counter(f.name for f in output.fields).items() if times > 1}
        clashing = tuple(field for field in output.fields if field.name in twice)
        self._note(first_star(query), Via.DUPLICATE, clashing, len(clashing))
        table = target.this if isinstance(target, exp.Schema) else target
        if isinstance(table, exp.Table):
            self._created[tuple(part.name.lower() for part in table.parts)] = output
        return output

    def _insert(self, node: exp.Insert, listed: list[exp.Expr], rows: Relation) -> None:
        table = node.this.this if isinstance(node.this, exp.Schema) else node.this
        self._note(first_star(node), Via.POSITION, rows.fields, origins(rows.fields))
        if not is_named_table(table):
            return
        target = self._table(table, {})
        for column in listed:
            found = target.named(column.name.lower())
            self._note(column, Via.WRITE, found, origins(found) or None)
        if not listed:
            self._note(table, Via.POSITION, target.fields, origins(target.fields))
        scope = Scope(None, [Source("excluded", target)])
        for key in ("conflict", "returning"):
            if node.args.get(key):
                self._expression(node.args[key], scope, {})

    def _write(self, node: exp.Expr) -> None:
        ctes, scope = self._ctes(node, None, {}), Scope()
        parts = [(key, child.this if key == "from_" else child) for key, child in children(node)]
        for key, child in parts:
            if key in ("this", "from_", "using"):
                self._add(child, scope, ctes)
        for key, child in parts:
            if key not in ("this", "from_", "using", "with_", "tables"):
                self._expression(child, scope, ctes)
