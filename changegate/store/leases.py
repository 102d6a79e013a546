"""Leases: claims that lapse by themselves when their holder dies."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from sqlmodel import Field, Session, SQLModel, col, delete, func, select

from changegate.errors import Unavailable
from changegate.store.columns import UtcTime
from changegate.store.database import Database, now

TERM = timedelta(seconds=10)
RENEW_SECONDS = 2
WORKER = "worker "
EFFECT = "effect "


class LeaseRow(SQLModel, table=True):
    __tablename__ = "leases"

    name: str = Field(primary_key=True)
    holder: str
    until: datetime = Field(sa_type=UtcTime)


@contextmanager
def lease(db: Database, name: str) -> Iterator[None]:
    """Waits for its turn. For slow work, which must not hold a transaction open."""
    holder = uuid.uuid4().hex
    while not _claim(db, name, holder):
        time.sleep(0.1)
    released = threading.Event()

    def renew() -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(Unavailable):
                _claim(db, name, holder)

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        with suppress(Unavailable), db.write() as session:
            lapsed = (col(LeaseRow.until) < now() - timedelta(days=1)) & ~col(LeaseRow.name).startswith(
                EFFECT
            )
            session.exec(delete(LeaseRow).where((col(LeaseRow.holder) == holder) | lapsed))


@contextmanager
def present_as_worker(db: Database) -> Iterator[None]:
    with lease(db, WORKER + uuid.uuid4().hex):
        yield


def live_workers(session: Session) -> int:
    alive = (col(LeaseRow.name).startswith(WORKER), LeaseRow.until > now())
    return session.exec(select(func.count()).select_from(LeaseRow).where(*alive)).one()


def _claim(db: Database, name: str, holder: str) -> bool:
    with db.write(lock=f"lease {name}") as session:
        held = session.get(LeaseRow, name)
        if held and held.holder != holder and held.until > now():
            return False
        session.merge(LeaseRow(name=name, holder=holder, until=now() + TERM))
        return True
