"""Sign-in links and desk sessions. Only a secret's digest is kept, so a copy of the store signs nobody in."""

from datetime import datetime

from sqlmodel import Field, Session, SQLModel, col, delete

from changegate.store.columns import UtcTime
from changegate.store.database import now


class PassRow(SQLModel, table=True):
    __tablename__ = "sign_in_passes"

    digest: str = Field(primary_key=True)
    user: str | None = None  # null: the operator
    seal: str  # ties the pass to its holder's token as it was
    expires_at: datetime = Field(sa_type=UtcTime, index=True)


def add(session: Session, row: PassRow) -> None:
    session.exec(delete(PassRow).where(col(PassRow.expires_at) <= now()))
    session.add(row)


def find(session: Session, digest: str) -> PassRow | None:
    row = session.get(PassRow, digest)
    return row if row and row.expires_at > now() else None


def remove(session: Session, digest: str) -> bool:
    """Of several callers at once, one is told that it was there."""
    return session.exec(delete(PassRow).where(col(PassRow.digest) == digest)).rowcount == 1
