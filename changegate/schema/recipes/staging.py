"""Decides, for each statement of a migration, whether it runs at expand, at contract, or by a recipe."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from changegate.model.catalog import Column
from changegate.model.change import SchemaChange
from changegate.model.evidence import SchemaEvidence
from changegate.model.schema import Clause, Migration, Op, Operation, Statement
from changegate.schema.migrations.dialects import DIALECTS, known_dialect
from changegate.schema.migrations.files import Unreadable
from changegate.schema.migrations.lexer import Kind, Token, tokenize
from changegate.schema.recipes.step import Step
from changegate.schema.widening import widens

# By how much each decides a recipe, where one clause does several.
BREAKING = (Op.DROP_TABLE, Op.RENAME_TABLE, Op.DROP_COLUMN, Op.RENAME_COLUMN, Op.CHANGE_TYPE, Op.SET_NOT_NULL)
# What the old column or table may still be using.
_CLEARS_UP = re.compile(r"DROP (TYPE|DOMAIN|SEQUENCE|FUNCTION|EXTENSION) |ALTER TYPE .* RENAME TO ")
_ONLY_USES_THE_NAME = ("INSERT", "UPDATE", "DELETE", "MERGE", "SELECT", "WITH")


class NoSafeRecipe(Exception):
    def __init__(self, why: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(why)
        self.why, self.file, self.line = why, file, line


@dataclass(eq=False)
class Piece:
    """A statement, or one action of an ALTER."""

    statement: Statement
    text: str
    operations: tuple[Operation, ...]
    dialect: str
    step: Step | None = None
    waits: bool = False  # runs as written, but at contract

    @cached_property
    def tokens(self) -> list[Token]:
        try:
            return list(tokenize(self.text, self.dialect))
        except Unreadable:  # a COPY, whose rows are not part of its text
            return []

    @cached_property
    def names(self) -> set[str]:
        written = [token.value for token in self.tokens if token.kind in (Kind.WORD, Kind.QUOTED)]
        # sp_rename has its names inside strings.
        read = [name for found in self.operations for name in (*found.parts, found.column) if name]
        return {name.lower() for name in (*written, *read)}

    @property
    def verb(self) -> str:
        return self.tokens[0].key if self.tokens else ""

    @property
    def indexes_and_constraints(self) -> set[str]:
        words = [token for token in self.tokens if token.key not in ("IF", "NOT", "EXISTS", "CONCURRENTLY")]
        return {
            name.value.lower()
            for kind, name in pairwise(words)
            if kind.key in ("INDEX", "CONSTRAINT", "KEY") and name.key not in ("ON", "(")
        }

    def concerns(self, step: Step, column: str | None) -> bool:
        found = step.operation
        if step.op is Op.RENAME_TABLE:
            return (found.to_parts or (found.to or "",))[-1].lower() in self.names
        return step.table_name.stored.lower() in self.names and (not column or column.lower() in self.names)

    def refuse(self, why: str) -> NoSafeRecipe:
        return NoSafeRecipe(why, self.statement.file, self.statement.line)


def pieces_of(migration: Migration, dialect: str) -> Iterator[Piece]:
    for statement in migration.statements:
        for clause in statement.clauses or (Clause(text=statement.text, operations=statement.operations),):
            operations = tuple(migration.operations[index] for index in clause.operations)
            yield Piece(statement, clause.text, operations, dialect)


def stage(
    migration: Migration, evidence: SchemaEvidence, dialect: str, merged: Collection[str]
) -> list[Piece]:
    """Raises NoSafeRecipe. The result does not depend on findings, so both phases get the same one."""
    pieces = list(pieces_of(migration, dialect))
    for piece in pieces:
        if breaking := [found for found in piece.operations if is_breaking(found)]:
            piece.step = _step(piece, breaking, evidence, restores=piece.statement.file in merged)
    # A wider type goes through as written, unless it is all that this review is about.
    if not all(_only_widens(piece.step) for piece in pieces if piece.step):
        for piece in pieces:
            piece.step = None if piece.step and _only_widens(piece.step) else piece.step
    _refuse_tangles(migration, pieces)
    for position, piece in enumerate(pieces):
        if piece.step and not piece.step.restores:
            _hold_back(piece.step, pieces[:position], pieces[position + 1 :])
    return pieces


def is_breaking(operation: Operation) -> bool:
    return operation.op in BREAKING and not operation.on_new_table


def _step(piece: Piece, breaking: list[Operation], evidence: SchemaEvidence, *, restores: bool) -> Step:
    main = min(breaking, key=lambda found: BREAKING.index(found.op))
    if piece.statement.procedural:
        raise piece.refuse("the change is made inside a procedural block, which cannot be taken apart")
    if main.column and "VIEW" in (token.key for token in piece.tokens[1:3]):
        raise piece.refuse("a view cannot be given a second column by ALTER. Define it with both names")
    if main.templated:
        raise piece.refuse("the table's schema is a placeholder, whose value the recipe would need")
    if piece.dialect == "sqlite" and main.op in (Op.CHANGE_TYPE, Op.SET_NOT_NULL):
        raise piece.refuse("SQLite can only do this by rebuilding the table")
    if any(found is not main and not found.restated for found in breaking):
        raise piece.refuse("one action changes several things. Write one statement for each")
    stated = next((found.to for found in breaking if found is not main and found.op is Op.CHANGE_TYPE), None)
    return Step(main, piece.dialect, piece.text, _columns(main, evidence), stated, restores)


def _columns(operation: Operation, evidence: SchemaEvidence) -> tuple[Column, ...]:
    lineage = evidence.lineages.get(operation.table)
    source = lineage.assets.get(lineage.source) if lineage else None
    return source.columns if source else ()


def _only_widens(step: Step) -> bool:
    return (
        step.op is Op.CHANGE_TYPE
        and not step.operation.using
        and widens(step.column_type, step.operation.to, step.dialect)
    )


def _refuse_tangles(migration: Migration, pieces: list[Piece]) -> None:
    """A recipe keeps the old name beside the new, so each name may be spoken for only once."""
    if rebuilt := next((found for found in migration.operations if found.rebuilt), None):
        raise NoSafeRecipe("the table is rebuilt. Use RENAME COLUMN instead", rebuilt.file, rebuilt.line)
    claims = Counter(claim for piece in pieces if piece.step for claim in _claims(piece.step.operation))
    added = {
        _claims(found)[0] for found in migration.operations if found.op in (Op.ADD_COLUMN, Op.CREATE_TABLE)
    }
    for piece in pieces:
        if not piece.step:
            continue
        own = _claims(piece.step.operation)
        whole_table = piece.step.operation.column is None
        shared = whole_table and any(claim[0] == own[0][0] and claim[1] for claim in claims)
        if shared or any(claims[claim] > 1 or claim in added for claim in own):
            raise piece.refuse(
                f"to {piece.step.title}, a name has to stay that this migration changes again or reuses. "
                "Make those changes one after the other"
            )


def _claims(operation: Operation) -> list[tuple[str, str]]:
    """The tables and columns, old and new, that an operation names."""
    table = operation.table.lower()
    if operation.op is Op.RENAME_TABLE:
        to = operation.to_parts or (operation.to or "",)
        return [(table, ""), (".".join(operation.parts[: -len(to)] + to).lower(), "")]
    columns = [operation.column, *([operation.to] if operation.op is Op.RENAME_COLUMN else [])]
    return [(table, (column or "").lower()) for column in columns]


def _hold_back(step: Step, earlier: list[Piece], later: list[Piece]) -> None:
    """What was written for the new shape runs once that shape is there."""
    if step.op in (Op.DROP_COLUMN, Op.DROP_TABLE, Op.CHANGE_TYPE):
        for piece in later:
            piece.waits |= bool(_CLEARS_UP.match(" ".join(token.key for token in piece.tokens)))
    if step.op in (Op.DROP_COLUMN, Op.DROP_TABLE):
        return
    old, column = step.operation.column, step.final_column
    held = [piece for piece in later if not piece.step and piece.concerns(step, column)]
    if step.takes_new_writers or step.op is Op.SET_NOT_NULL:
        held = [piece for piece in held if piece.verb not in _ONLY_USES_THE_NAME]
    if step.op is Op.SET_NOT_NULL:
        held = [piece for piece in held if piece.verb == "ALTER" and "primary" in piece.names]
    if step.op is Op.CHANGE_TYPE:
        held += [p for p in earlier if not p.step and p.verb == "ALTER" and p.concerns(step, column)]
    # An index or constraint that is dropped to be made again must not be missing for weeks.
    remade = {name for piece in held for name in piece.indexes_and_constraints}
    held += [
        piece
        for piece in earlier
        if remade and not piece.step and "drop" in piece.names
        if any(name in remade or (old and old.lower() in name) for name in piece.indexes_and_constraints)
    ]
    for piece in held:
        if piece.operations or piece.statement.procedural or piece.verb == "COPY":
            raise piece.refuse(
                f"this statement needs the step to {step.title} done. Move it to a later migration"
            )
        piece.waits = True


def recipe_dialect(change: SchemaChange, evidence: SchemaEvidence) -> str:
    sources = [lineage.assets.get(lineage.source) for lineage in evidence.lineages.values()]
    platforms = {source.platform for source in sources if source and source.platform}
    platforms = {"postgres"} if evidence.rehearsal else platforms
    dialect = change.migration.dialect or (
        known_dialect(next(iter(platforms))) if len(platforms) == 1 else None
    )
    if dialect is None:
        raise NoSafeRecipe(
            f"neither the file nor the catalog names a dialect that has one ({', '.join(DIALECTS)}). "
            "Pass --dialect or set the repo's `dialect`"
        )
    return dialect
