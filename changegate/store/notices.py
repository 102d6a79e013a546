"""The notices that have been sent."""

from datetime import datetime

from sqlmodel import Field, Session, SQLModel, col, select

from changegate.store.columns import UtcTime
from changegate.store.database import insert_new, now


class NoticeRow(SQLModel, table=True):
    __tablename__ = "notices"

    change_id: str = Field(primary_key=True)
    phase: str = Field(primary_key=True)
    occasion: str = Field(primary_key=True)
    recipient: str = Field(primary_key=True)
    sent_at: datetime = Field(sa_type=UtcTime)


def already_told(session: Session, change_id: str, phase: str, occasion: str) -> set[str]:
    same = (NoticeRow.change_id == change_id, NoticeRow.phase == phase, NoticeRow.occasion == occasion)
    return set(session.exec(select(col(NoticeRow.recipient)).where(*same)))


def record_sent(session: Session, change_id: str, phase: str, occasion: str, recipient: str) -> None:
    insert_new(
        session,
        NoticeRow,
        change_id=change_id,
        phase=phase,
        occasion=occasion,
        recipient=recipient,
        sent_at=now(),
    )
