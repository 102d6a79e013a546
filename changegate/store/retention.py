"""Removes old evidence. Changes, reports, chains and histories stay."""

from datetime import timedelta

from sqlmodel import col, delete, select, text

from changegate.model.process import OPEN_STAGES
from changegate.store.blobs import BlobRow, BlobUseRow
from changegate.store.changes import ChangeRecord
from changegate.store.database import Database, now
from changegate.store.deliveries import DeliveryRow
from changegate.store.trial_files import drop_expired

# Shopify and GitHub may deliver again for days; a delivery's row is what tells a repeat.
DELIVERIES_AT_LEAST = timedelta(days=7)


def prune(db: Database, keep: timedelta) -> None:
    drop_expired(db)
    long_ended = select(col(ChangeRecord.id)).where(
        col(ChangeRecord.stage).not_in(OPEN_STAGES), ChangeRecord.updated_at < now() - keep
    )
    with db.write(lock="prune") as session:
        if not db.is_sqlite:
            # Else a blob could go just as a new change comes to rely on it.
            session.execute(text("LOCK TABLE blob_uses IN EXCLUSIVE MODE"))
        session.exec(
            delete(BlobUseRow).where(col(BlobUseRow.prunable), col(BlobUseRow.change_id).in_(long_ended))
        )
        used = select(col(BlobUseRow.digest)).where(BlobUseRow.digest == BlobRow.digest).exists()
        session.exec(delete(BlobRow).where(~used))
        old = col(DeliveryRow.received_at) < now() - max(keep, DELIVERIES_AT_LEAST)
        session.exec(delete(DeliveryRow).where(col(DeliveryRow.done), old))
