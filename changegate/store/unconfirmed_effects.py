"""Effects that were begun, and of which the workflow may never have learned. Each is a row of the leases."""

from datetime import datetime

from sqlmodel import Session, col, delete, select

from changegate.store.database import Database, now
from changegate.store.leases import EFFECT, LeaseRow


def note(db: Database, change_id: str, activity: str) -> None:
    with db.write(lock=f"{EFFECT}{change_id}") as session:
        session.merge(LeaseRow(name=f"{EFFECT}{activity} {change_id}", holder=change_id, until=now()))


def forget(db: Database, change_id: str, activity: str) -> None:
    with db.write(lock=f"{EFFECT}{change_id}") as session:
        session.exec(delete(LeaseRow).where(col(LeaseRow.name) == f"{EFFECT}{activity} {change_id}"))


def forget_all(db: Database, change_id: str, noted_before: datetime) -> None:
    with db.write(lock=f"{EFFECT}{change_id}") as session:
        session.exec(
            delete(LeaseRow).where(col(LeaseRow.holder) == change_id, col(LeaseRow.until) < noted_before)
        )


def changes_with_one(session: Session) -> set[str]:
    return set(session.exec(select(col(LeaseRow.holder)).where(col(LeaseRow.name).startswith(EFFECT))))
