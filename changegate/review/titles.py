"""A change in one line."""

from changegate.model.change import Change, CommerceChange, ItemChange
from changegate.model.schema import Op, Operation
from changegate.review.words import count

LONGEST = 160


def title_of(change: Change) -> str:
    if isinstance(change, CommerceChange):
        title = _commerce(change)
    else:
        operations = change.migration.operations
        # What can hurt says more than what only adds.
        telling = sorted(operations, key=lambda o: o.on_new_table or o.op in (Op.ADD_COLUMN, Op.CREATE_TABLE))
        more = f" and {len(operations) - 1} more" if len(operations) > 1 else ""
        files = ", ".join(file.path for file in change.files)
        title = _operation(telling[0]) + more if telling else f"Migration {files}"
    title = " ".join("".join(c if c.isprintable() else " " for c in title).split())
    return title if len(title) <= LONGEST else title[: LONGEST - 1] + "…"


def _commerce(change: CommerceChange) -> str:
    if change.whole_shop:
        return f"Reconcile {change.shop}"
    if len(change.items) == 1:
        return _item(change.items[0])
    return f"{count(len(change.items), 'item')} changed in {change.shop}"


def _item(item: ItemChange) -> str:
    before, after = item.before, item.after
    moves = [
        f"{label} {old} → {new}"
        for label, field in (("price", "price"), ("stock", "quantity"), ("status", "status"))
        if (old := getattr(before, field, None)) is not None
        and (new := getattr(after, field)) is not None
        and old != new
    ]
    return f"{after.title or after.sku or after.id}: {', '.join(moves) or 'updated'}"


def _operation(operation: Operation) -> str:
    subject = ".".join(filter(None, (operation.table, operation.column)))
    verb = operation.op.replace("_", " ").capitalize()
    return f"{verb} {subject}" + (f" → {operation.to}" if operation.to else "")
