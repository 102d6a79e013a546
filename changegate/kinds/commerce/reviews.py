"""Opens the reviews of a shop, and keeps their number small."""

from collections import defaultdict
from collections.abc import Sequence

from sqlmodel import col, func, select

from changegate.kinds.commerce.ledger_sync import GAPS, SETTLED, UNDECIDED, Entry, columns_of, items_with
from changegate.kinds.commerce.lookups import unfetched
from changegate.model.base import digest
from changegate.model.change import CommerceChange
from changegate.model.commerce import Aspect, Fact
from changegate.model.review import Gap
from changegate.shopify.changes import change_from
from changegate.shopify.shop_state import Move
from changegate.store import changes, ledger
from changegate.store.changes import IS_OPEN, ChangeRecord
from changegate.store.shop_rows import (
    Matter,
    OwnedRow,
    PendingRow,
    ReviewRow,
    TakeoverRow,
    drop_rows,
    put_rows,
    rows_with,
)

# With the whole-shop review, ten. Stock has places of its own, so that sales never displace a price fix.
MOST_WAITING = {Aspect.PRICE: 6, Aspect.STOCK: 3}


def open_pending(entry: Entry, origin: str) -> str | None:
    """One change for everything that is pending."""
    pending = rows_with(entry.session, PendingRow, entry.shop, "shop", [entry.shop])
    if not pending:
        return None
    drop_rows(entry.session, PendingRow, entry.shop)
    kind = Aspect.PRICE if any(matter.aspect == Aspect.PRICE for matter in pending) else Aspect.STOCK
    return open_review(entry, [*_crowded_out(entry, kind, pending), *pending], origin, kind, cause=kind)


def open_review(
    entry: Entry,
    matters: Sequence[Matter],
    origin: str,
    kind: Aspect,
    cause: str,
    gaps: Sequence[Gap] = (),
    *,
    whole_range: bool = False,
) -> str:
    """The new change takes these matters, and no others, from the changes that had them."""
    taken = {(matter.key, matter.aspect): matter for matter in matters}
    doubts = (matter.gaps for matter in taken.values() if matter.version not in (None, SETTLED))
    awaited = [doubt.gap for doubt in unfetched(entry) if origin != "submit"]
    by_subject = {gap.subject: gap for gap in (*(GAPS.validate_json(gap)[0] for gap in doubts), *awaited)}
    moves = {
        (key, Aspect(aspect)): Move(
            Fact.model_validate_json(matter.before) if matter.before else None,
            GAPS.validate_json(matter.gaps),
        )
        for (key, aspect), matter in taken.items()
        if matter.version is None
    }
    change = change_from(
        entry.shop,
        origin,
        entry.now,
        moves=moves,
        items=items_with(entry, "key", {key for key, _ in moves}),
        gaps=[*gaps, *by_subject.values()],
        currency=ledger.currency(entry.session, entry.shop, entry.settings.currency),
    ).model_copy(update={"whole_range": whole_range})
    change_id = register(entry, change, kind, cause, unfetched=bool(awaited))
    _take_over(entry, change_id, taken)
    return change_id


def register(entry: Entry, change: CommerceChange, prefix: str, cause: str, unfetched: bool = False) -> str:
    change_id = f"{prefix}-{digest(change)[:12]}"
    if changes.open_change(entry.session, change_id, change):
        entry.session.add(ReviewRow(shop=entry.shop, change_id=change_id, cause=cause, unfetched=unfetched))
    return change_id


def open_for(entry: Entry, cause: str) -> list[ChangeRecord]:
    """The open changes of the shop that were opened for this cause, the oldest first."""
    query = select(ChangeRecord).join(ReviewRow, col(ReviewRow.change_id) == ChangeRecord.id)
    query = query.where(ReviewRow.shop == entry.shop, ReviewRow.cause == cause, IS_OPEN)
    return list(entry.session.exec(query.order_by(col(ChangeRecord.opened_at))))


def _crowded_out(entry: Entry, kind: Aspect, pending: Sequence[Matter]) -> list[OwnedRow]:
    """When too many wait, the newest folds into the next. The older ones, which people read, stay put."""
    waiting = [record.id for record in open_for(entry, kind) if record.stage in UNDECIDED]
    if len(waiting) < MOST_WAITING[kind]:
        return []
    pairs = {(matter.key, matter.aspect) for matter in pending}
    counted = select(OwnedRow.change_id, func.count()).where(col(OwnedRow.change_id).in_(waiting))
    left = dict(entry.session.exec(counted.group_by(OwnedRow.change_id)).all())
    for row in rows_with(entry.session, OwnedRow, entry.shop, "key", {key for key, _ in pairs}):
        if (row.key, row.aspect) in pairs and row.change_id in left:
            left[row.change_id] -= 1
    staying = [change_id for change_id in waiting if left.get(change_id)]
    return rows_with(entry.session, OwnedRow, entry.shop, "change_id", staying[MOST_WAITING[kind] - 1 :])


def _take_over(entry: Entry, change_id: str, taken: dict[tuple[str, str], Matter]) -> None:
    lost: dict[str, set[str]] = defaultdict(set)
    for row in rows_with(entry.session, OwnedRow, entry.shop, "key", {key for key, _ in taken}):
        if (row.key, row.aspect) in taken and row.change_id != change_id:
            lost[row.change_id].add(row.key)
    owned = [{**columns_of(matter), "change_id": change_id} for matter in taken.values()]
    put_rows(entry.db, entry.session, OwnedRow, owned)
    drop_rows(
        entry.session, OwnedRow, entry.shop, OwnedRow.change_id == change_id, OwnedRow.version == SETTLED
    )
    older = changes.still_open(entry.session, lost)
    takeovers = [
        {"shop": entry.shop, "older": loser, "newer": change_id, "items": len(lost[loser])} for loser in older
    ]
    put_rows(entry.db, entry.session, TakeoverRow, takeovers)
    changes.nudge(entry.session, older)
