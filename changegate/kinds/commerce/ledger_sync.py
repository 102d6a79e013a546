"""Moves a shop's state between the ledger and memory."""

import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlmodel import Session, col, select, update

from changegate.config.shops import ShopConfig
from changegate.model.commerce import Aspect, Fact
from changegate.model.process import Stage
from changegate.model.review import Gap
from changegate.runtime import Runtime
from changegate.shopify.events import Event, ProductDeleted, VariantsSeen
from changegate.shopify.items import Item
from changegate.shopify.shop_state import Doubt, Effects, ShopState, Source
from changegate.shopify.stock import Stamp, Stock
from changegate.store import ledger
from changegate.store.changes import IS_OPEN, ChangeRecord
from changegate.store.database import Database, now
from changegate.store.shop_rows import (
    ItemRow,
    LookupRow,
    Matter,
    OwnedRow,
    PendingRow,
    ProductRow,
    StockRow,
    drop_rows,
    in_parts,
    put_rows,
    rows_with,
    tag,
)

GAPS = TypeAdapter(tuple[Gap, ...])
UNDECIDED = (Stage.TRACING, Stage.WAITING)
SETTLED = "settled"  # as the version of a gap

# SQLite has one writer and no queue: those who wait look again ten times a second. Without a pause, a run
# of transactions would keep arriving deliveries out until Shopify hangs up.
LONGEST_TURN_SECONDS = 0.4
SQLITE_POLL_SECONDS = 0.12

_TAGGED = ("id", "sku", "handle", "product_id", "inventory_item_id")


@dataclass(frozen=True)
class Entry:
    """One transaction on one shop's ledger."""

    db: Database
    session: Session
    shop: str
    settings: ShopConfig
    now: datetime


class _Turn(threading.local):
    held = 0.0  # seconds of writing since this thread last stood back


_turn = _Turn()


@contextmanager
def entry_for(runtime: Runtime, shop: str) -> Iterator[Entry]:
    with runtime.db.write(lock=ledger.lock_of(shop)) as session:
        started = time.monotonic()
        yield Entry(runtime.db, session, shop, runtime.config.shops[shop], now())
    _turn.held += time.monotonic() - started
    if runtime.db.is_sqlite and _turn.held > LONGEST_TURN_SECONDS:
        _turn.held = 0
        time.sleep(SQLITE_POLL_SECONDS)


def record(entry: Entry, events: Sequence[Event], source: Source) -> ShopState:
    """Applies events and leaves what they changed pending."""
    shop_state = load(entry, events)
    for event in events:
        shop_state.apply(event, source)
    save(entry, shop_state)
    if source != "seeded":
        leave_pending(entry, shop_state.outcome)
    return shop_state


def load(entry: Entry, events: Iterable[Event]) -> ShopState:
    """The part of the ledger that these events can touch."""
    wanted: dict[str, set[str]] = defaultdict(set)
    for event in events:
        if isinstance(event, VariantsSeen):
            for name in _TAGGED:
                wanted[name].update(filter(None, (getattr(fact, name) for fact in event.facts)))
        elif isinstance(event, ProductDeleted):
            wanted["product_id"].add(event.product_id)
        else:
            wanted["inventory_item_id"].add(event.inventory_item_id)
    items: dict[str, Item] = {}
    for name in _TAGGED:
        if name == "inventory_item_id":
            wanted[name].update(filter(None, (item.fact.inventory_item_id for item in items.values())))
        items |= items_with(entry, name, map(tag, wanted[name]), known=items)
    stock_ids = {tag(value): value for value in wanted["inventory_item_id"]}
    product_ids = {tag(value): value for value in wanted["product_id"]}
    stocks = rows_with(entry.session, StockRow, entry.shop, "key", stock_ids)
    products = rows_with(entry.session, ProductRow, entry.shop, "key", product_ids)
    return ShopState(
        entry.settings,
        items.values(),
        {stock_ids[row.key]: Stock.model_validate_json(row.stock) for row in stocks},
        {product_ids[row.key]: Stamp(updated=row.updated, triggered=row.triggered) for row in products},
    )


def items_with(
    entry: Entry, column: str, values: Iterable[str], known: dict[str, Item] | None = None
) -> dict[str, Item]:
    """By key, less those that are `known`."""
    found: dict[str, Item] = {}
    query = select(col(ItemRow.key), col(ItemRow.fact), col(ItemRow.quantity)).add_columns(
        col(ItemRow.updated), col(ItemRow.triggered)
    )
    for part in in_parts(values):
        matching = query.where(col(ItemRow.shop) == entry.shop, getattr(ItemRow, column).in_(part))
        for key, stored, quantity, updated, triggered in entry.session.connection().execute(matching):
            if key not in (known or ()):
                reviewed = Fact.model_validate_json(stored)
                fact = reviewed.model_copy(update={"quantity": quantity and int(quantity)})
                found[key] = Item(key, fact, Stamp(updated=updated, triggered=triggered), reviewed.quantity)
    return found


def save(entry: Entry, shop_state: ShopState) -> None:
    def put(table: Any, rows: Iterable[dict[str, Any]]) -> None:
        put_rows(entry.db, entry.session, table, [{"shop": entry.shop, **row} for row in rows])

    done = shop_state.outcome
    put(ItemRow, (_item_columns(shop_state.items[key]) for key in done.items))
    put(
        StockRow,
        ({"key": tag(name), "stock": shop_state.stocks[name].model_dump_json()} for name in done.stocks),
    )
    put(ProductRow, ({"key": tag(name), **shop_state.products[name].model_dump()} for name in done.products))
    wanted = {"shop": entry.shop, "wanted_at": entry.now, "due_at": entry.now}
    lookups = [{"kind": kind, "id": name, **wanted} for kind, name in done.lookups]
    put_rows(entry.db, entry.session, LookupRow, lookups, keep=("due_at",))


def matters_of(shop: str, outcome: Effects) -> list[Matter]:
    moves = [
        Matter(
            shop=shop,
            key=key,
            aspect=aspect,
            before=move.before.model_dump_json(exclude_defaults=True) if move.before else None,
            gaps=GAPS.dump_json(move.gaps).decode(),
        )
        for (key, aspect), move in outcome.moves.items()
    ]
    return moves + [matter_of_doubt(shop, doubt) for doubt in outcome.doubts.values()]


def matter_of_doubt(shop: str, doubt: Doubt) -> Matter:
    gaps = GAPS.dump_json((doubt.gap,)).decode()
    return Matter(
        shop=shop, key=tag(doubt.gap.subject), aspect=Aspect.PRICE, gaps=gaps, version=tag(doubt.version)
    )


def leave_pending(entry: Entry, outcome: Effects) -> None:
    settle(entry, outcome.settled)
    raised = rows_with(entry.session, OwnedRow, entry.shop, "key", map(tag, outcome.doubts))
    old_news = {(row.key, row.version) for row in raised}
    matters = matters_of(entry.shop, outcome)
    _pend(entry, [matter for matter in matters if (matter.key, matter.version) not in old_news])


def leave_doubt(entry: Entry, gap: Gap, version: str) -> None:
    leave_pending(entry, Effects(doubts={gap.subject: Doubt(gap, version)}))


def settle(entry: Entry, subjects: Iterable[str]) -> None:
    """These gaps have closed."""
    keys = {tag(subject) for subject in subjects}
    for part in in_parts(keys):
        drop_rows(entry.session, PendingRow, entry.shop, col(PendingRow.key).in_(part))
    held = rows_with(entry.session, OwnedRow, entry.shop, "key", keys)
    for part in in_parts(row.key for row in held):
        these = (col(OwnedRow.shop) == entry.shop) & col(OwnedRow.key).in_(part)
        entry.session.exec(update(OwnedRow).where(these).values(version=SETTLED))
    hand_on(entry, {row.change_id for row in held})


def hand_on(entry: Entry, change_ids: Collection[str]) -> None:
    """A change cannot shed a gap. So one that waits with a gap that has closed makes way for a new one."""
    if change_ids:
        is_undecided = IS_OPEN & col(ChangeRecord.stage).in_(UNDECIDED)
        query = select(col(ChangeRecord.id)).where(col(ChangeRecord.id).in_(change_ids), is_undecided)
        _pend(
            entry,
            rows_with(entry.session, OwnedRow, entry.shop, "change_id", entry.session.exec(query).all()),
        )


def _pend(entry: Entry, matters: Iterable[Matter]) -> None:
    rows = [{**columns_of(matter), "since": entry.now, "latest": entry.now} for matter in matters]
    put_rows(entry.db, entry.session, PendingRow, rows, keep=("before", "since"))


def columns_of(matter: Matter) -> dict[str, Any]:
    return {name: getattr(matter, name) for name in Matter.model_fields}


def _item_columns(item: Item) -> dict[str, Any]:
    fact = item.fact
    return {
        "key": item.key,
        **{name: tag(value) if (value := getattr(fact, name)) else None for name in _TAGGED},
        "fact": item.reviewed.model_dump_json(exclude_defaults=True),
        "quantity": None if fact.quantity is None else str(fact.quantity),
        "updated": item.stamp.updated,
        "triggered": item.stamp.triggered,
    }
