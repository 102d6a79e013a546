"""Webhook deliveries, kept from before they are acknowledged."""

from datetime import datetime

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from changegate.store.columns import Serial, UtcTime


class DeliveryRow(SQLModel, table=True):
    __tablename__ = "deliveries"
    __table_args__ = (Index("ix_deliveries_pending", "done", "source", "seq"),)

    seq: int | None = Field(default=None, primary_key=True, sa_type=Serial)
    id: str = Field(unique=True)
    source: str  # shopify or github
    sender: str  # the shop's domain, or the repo's name in the config
    topic: str
    body: bytes
    received_at: datetime = Field(sa_type=UtcTime)
    triggered_at: datetime | None = Field(default=None, sa_type=UtcTime)
    done: bool = False
    cause: str | None = None  # why it waits, or why it could not be used
    retry_at: datetime | None = Field(default=None, sa_type=UtcTime)
