"""What an edit does to the project's tables, as a migration's operations. The catalog is asked by these."""

from collections.abc import Iterator, Mapping
from typing import Any

from changegate.model.change import SchemaChange
from changegate.model.dbt import DbtEdit
from changegate.model.review import Phase
from changegate.model.schema import Op, Operation
from changegate.schema.dbt.outcome import Outcome


def has_table(outcome: Outcome) -> bool:
    """Whether dbt built one for it in production."""
    earlier = outcome.earlier
    return bool(
        earlier and earlier.kind in ("model", "seed", "snapshot") and earlier.materialized != "ephemeral"
    )


def operations_of(outcome: Outcome, file: str | None) -> Iterator[Operation]:
    """`file` holds the edit that causes them."""
    node, earlier = outcome.node, outcome.earlier
    if not (earlier and has_table(outcome)):
        return

    def operation(op: Op, **fields: Any) -> Operation:
        table = ".".join(earlier.relation)
        return Operation(op=op, table=table, parts=earlier.relation, model=node.id, file=file, **fields)

    if outcome.removed or node.materialized == "ephemeral":
        yield operation(Op.DROP_TABLE)
        return
    if outcome.moved:
        same_name = node.relation[-1].lower() == earlier.relation[-1].lower()
        to = node.relation if same_name else node.relation[-1:]
        yield operation(Op.RENAME_TABLE, to=".".join(to), to_parts=to)
    yield from (operation(Op.RENAME_COLUMN, column=old, to=new) for old, new in outcome.renamed.items())
    yield from (operation(Op.DROP_COLUMN, column=name) for name in outcome.dropped)
    yield from (operation(Op.CHANGE_TYPE, column=name, to=new) for name, (_, new) in outcome.retyped.items())
    yield from (operation(Op.ADD_COLUMN, column=name) for name in outcome.added)


def tables_to_trace(outcomes: Mapping[str, Outcome]) -> Iterator[tuple[str, ...]]:
    """The first tables that fail or get other values. All else that does is downstream of these."""
    covered: set[str] = set()
    for key, outcome in outcomes.items():
        if not covered.isdisjoint(outcome.node.parents):
            covered.add(key)
        elif outcome.earlier and has_table(outcome) and (outcome.values_change or outcome.faults):
            covered.add(key)
            yield outcome.earlier.relation


def unlisted_tables(edit: DbtEdit, outcomes: Mapping[str, Outcome]) -> dict[str, tuple[str, ...]]:
    """By id: the tables that a name is newly read from, and whose columns only the catalog can list."""
    wanted = {key for outcome in outcomes.values() for ids in outcome.unconfirmed.values() for key in ids}
    return {node.id: node.relation for node in (*edit.before, *edit.after) if node.id in wanted}


def without_dbt(change: SchemaChange) -> SchemaChange:
    """The migration alone, of a change that has dbt edits too."""
    if not change.dbt:
        return change
    operations = tuple(operation for operation in change.migration.operations if not operation.model)
    migration = change.migration.model_copy(update={"operations": operations})
    return change.model_copy(update={"migration": migration, "dbt": None})


def in_phase(change: SchemaChange, phase: Phase) -> SchemaChange:
    """By the contract step the dbt edits are merged, and the catalog speaks for the project."""
    return without_dbt(change) if phase is Phase.CONTRACT else change
