"""Effects that were begun, and of which the workflow may never have learned. Each is a row of the leases."""

from datetime import datetime

from sqlmodel import Session, col, delete, select

from changegate.store.database import Database, now
from changegate.store.leases import EFFECT, LeaseRow

# In place of an activity's name: a push or a pull request was made after its attempt had been given up.
LATE = "late"


def note(db: Database, change_id: str, activity: str) -> bool:
    """Says whether an earlier attempt had left such a note."""
    with db.write(lock=f"{EFFECT}{change_id}") as session:
        earlier = is_noted(session, change_id, activity)
        session.merge(LeaseRow(name=_name(change_id, activity), holder=change_id, until=now()))
        return earlier


def is_noted(session: Session, change_id: str, activity: str) -> bool:
    return session.get(LeaseRow, _name(change_id, activity)) is not None


def forget(db: Database, change_id: str, activity: str, noted_before: datetime | None = None) -> None:
    notes = delete(LeaseRow).where(col(LeaseRow.name) == _name(change_id, activity))
    with db.write(lock=f"{EFFECT}{change_id}") as session:
        session.exec(notes.where(col(LeaseRow.until) < noted_before) if noted_before else notes)


def forget_all(db: Database, change_id: str, noted_before: datetime) -> None:
    with db.write(lock=f"{EFFECT}{change_id}") as session:
        session.exec(
            delete(LeaseRow).where(col(LeaseRow.holder) == change_id, col(LeaseRow.until) < noted_before)
        )


def changes_with_one(session: Session) -> set[str]:
    return set(session.exec(select(col(LeaseRow.holder)).where(col(LeaseRow.name).startswith(EFFECT))))


def _name(change_id: str, activity: str) -> str:
    return f"{EFFECT}{activity} {change_id}"
