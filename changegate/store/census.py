"""Counts for health and metrics."""

from dataclasses import dataclass

from sqlmodel import col, func, select

from changegate.model.process import Stage
from changegate.store.changes import ChangeRecord
from changegate.store.database import Database, now
from changegate.store.deliveries import DeliveryRow
from changegate.store.leases import live_workers


@dataclass(frozen=True)
class Census:
    by_stage: dict[str, int]
    workers: int
    pending: int
    troubled: int
    oldest_wait: float


def take_census(db: Database) -> Census:
    deliveries = select(func.count()).select_from(DeliveryRow)
    with db.read() as session:
        counted = dict(
            session.exec(select(col(ChangeRecord.stage), func.count()).group_by(ChangeRecord.stage)).all()
        )
        oldest = session.exec(
            select(func.min(ChangeRecord.opened_at)).where(ChangeRecord.stage == Stage.WAITING)
        ).one()
        return Census(
            by_stage={stage.value: counted.get(stage, 0) for stage in Stage},
            workers=live_workers(session),
            pending=session.exec(deliveries.where(col(DeliveryRow.done).is_(False))).one(),
            troubled=session.exec(deliveries.where(col(DeliveryRow.cause).is_not(None))).one(),
            oldest_wait=(now() - oldest).total_seconds() if oldest else 0,
        )
