"""Fetches from the Admin API what deliveries left out."""

import time
from datetime import datetime, timedelta

from sqlmodel import Session, col, func, select, update

from changegate.errors import ChangegateError
from changegate.kinds.commerce.ledger_sync import Entry, entry_for, hand_on, leave_pending, record, settle
from changegate.kinds.commerce.shop_tokens import admin_of
from changegate.model.review import Gap
from changegate.review.words import count
from changegate.runtime import Runtime
from changegate.shopify import variants
from changegate.shopify.admin import Throttled
from changegate.shopify.events import VariantsSeen
from changegate.shopify.shop_state import Doubt, Effects
from changegate.store.database import now
from changegate.store.shop_rows import LookupRow, ReviewRow, ShopRow, drop_rows, put_rows

SUBJECT = "admin-api"
# Longer than a query may take. If its starter is killed, another asks again after this.
LEASE = timedelta(seconds=45)
RETRY = timedelta(seconds=30)


def fetch_due(runtime: Runtime, shop: str, seconds: float) -> None:
    """Never waits for the cost limit: what does not fit now is asked for on a later turn."""
    deadline = time.monotonic() + seconds
    for kind, most in variants.MOST_AT_ONCE.items():
        while time.monotonic() < deadline and (leased := _lease(runtime, shop, kind, most)):
            if not _fetch(runtime, shop, kind, *leased):
                return


def under_way(session: Session, shop: str) -> bool:
    """Whether answers can be expected soon, which they cannot once an attempt has failed."""
    query = select(func.count(), func.count(col(LookupRow.cause))).where(LookupRow.shop == shop)
    wanted, failed = session.exec(query).one()
    return bool(wanted and not failed)


def unfetched(entry: Entry) -> list[Doubt]:
    query = select(func.count(), func.max(LookupRow.cause), func.max(LookupRow.wanted_at))
    number, cause, wanted_at = entry.session.exec(query.where(LookupRow.shop == entry.shop)).one()
    if not number:
        return []
    reason = (
        f"What Shopify's payloads leave out of {count(number, 'item')} has not been fetched yet. "
        f"{cause or 'This change is replaced once it has been.'}"
    )
    return [Doubt(Gap(reason=reason, subject=SUBJECT), str(wanted_at))]


def note_currency(entry: Entry, event: VariantsSeen) -> None:
    if event.facts:
        put_rows(
            entry.db, entry.session, ShopRow, [{"shop": entry.shop, "currency": event.facts[0].currency}]
        )


def _lease(runtime: Runtime, shop: str, kind: str, most: int) -> tuple[list[str], datetime] | None:
    due = select(LookupRow.id).where(
        LookupRow.shop == shop, LookupRow.kind == kind, LookupRow.due_at <= now()
    )
    with runtime.db.read() as session:
        # After a failure, new deliveries must not each start another attempt.
        resting = select(LookupRow.id).where(
            LookupRow.shop == shop, col(LookupRow.cause).is_not(None), LookupRow.due_at > now()
        )
        if not session.exec(due.limit(1)).first() or session.exec(resting.limit(1)).first():
            return None
    with entry_for(runtime, shop) as entry:
        ids = list(entry.session.exec(due.order_by(col(LookupRow.wanted_at)).limit(most)))
        these = (col(LookupRow.shop) == shop) & (col(LookupRow.kind) == kind) & col(LookupRow.id).in_(ids)
        entry.session.exec(update(LookupRow).where(these).values(due_at=entry.now + LEASE))
        return (ids, entry.now) if ids else None


def _fetch(runtime: Runtime, shop: str, kind: str, ids: list[str], asked_at: datetime) -> bool:
    everything = update(LookupRow).where(col(LookupRow.shop) == shop)
    try:
        with admin_of(runtime, shop, max_wait=0) as admin:
            event = variants.read_some(admin, kind, ids, runtime.config.shops[shop].markets, asked_at)
    except Throttled as throttled:
        with entry_for(runtime, shop) as entry:
            entry.session.exec(everything.values(due_at=entry.now + timedelta(seconds=throttled.seconds)))
        return False
    except ChangegateError as error:
        with entry_for(runtime, shop) as entry:
            entry.session.exec(everything.values(due_at=entry.now + RETRY, cause=str(error)))
            leave_pending(entry, Effects(doubts={doubt.gap.subject: doubt for doubt in unfetched(entry)}))
        return False
    with entry_for(runtime, shop) as entry:
        # One that was wanted again meanwhile stays, because this answer may predate the reason.
        answered = (
            col(LookupRow.kind) == kind,
            col(LookupRow.id).in_(ids),
            col(LookupRow.wanted_at) <= asked_at,
        )
        drop_rows(entry.session, LookupRow, shop, *answered)
        entry.session.exec(everything.where(col(LookupRow.cause).is_not(None)).values(cause=None))
        entry.session.exec(everything.where(*answered[:2]).values(due_at=entry.now))
        note_currency(entry, event)
        record(entry, [event], "delivered")
        if not unfetched(entry):
            _all_fetched(entry)
    return True


def _all_fetched(entry: Entry) -> None:
    settle(entry, [SUBJECT])
    too_early = update(ReviewRow).where(col(ReviewRow.shop) == entry.shop, col(ReviewRow.unfetched))
    opened = entry.session.connection().scalars(
        too_early.values(unfetched=False).returning(col(ReviewRow.change_id))
    )
    hand_on(entry, opened.all())
