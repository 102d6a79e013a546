"""Changes whose workflows are yet to be started or woken."""

from sqlmodel import col, select, update

from changegate.store.changes import ChangeRecord
from changegate.store.database import Database

BATCH = 200


def due(db: Database) -> list[ChangeRecord]:
    with db.read() as session:
        unstarted = select(ChangeRecord).where(col(ChangeRecord.started).is_(False))
        to_wake = select(ChangeRecord).where(ChangeRecord.nudges > 0)
        return [*session.exec(unstarted.limit(BATCH)), *session.exec(to_wake.limit(BATCH))]


def started(db: Database, change_id: str) -> None:
    with db.write() as session:
        session.exec(update(ChangeRecord).where(col(ChangeRecord.id) == change_id).values(started=True))


def nudged(db: Database, record: ChangeRecord) -> None:
    """Leaves the count alone if it was raised meanwhile: that nudge is still to be sent."""
    unchanged = (col(ChangeRecord.id) == record.id, col(ChangeRecord.nudges) == record.nudges)
    with db.write() as session:
        session.exec(update(ChangeRecord).where(*unchanged).values(nudges=0))


def show_cause(db: Database, cause: str) -> None:
    with db.write() as session:
        session.exec(update(ChangeRecord).where(col(ChangeRecord.started).is_(False)).values(cause=cause))
