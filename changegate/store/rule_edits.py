"""Who changed which of a shop's rules on the desk."""

from datetime import datetime

from sqlmodel import Field, Session, SQLModel, col, select

from changegate.store.columns import Serial, UtcTime


class RuleEditRow(SQLModel, table=True):
    __tablename__ = "rule_edits"

    id: int | None = Field(default=None, primary_key=True, sa_type=Serial)
    shop: str = Field(index=True)
    rule: str
    setting: str
    before: str
    after: str
    by: str
    authenticated: bool  # false: the operator gave the name
    at: datetime = Field(sa_type=UtcTime)


def edits_of(session: Session, shop: str) -> list[RuleEditRow]:
    """The newest first."""
    mine = select(RuleEditRow).where(RuleEditRow.shop == shop)
    return list(session.exec(mine.order_by(col(RuleEditRow.id).desc())))
