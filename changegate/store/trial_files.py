"""The files of a trial, kept for a while so that a download is of the very report on somebody's screen."""

import secrets
from collections.abc import Mapping
from datetime import timedelta

from sqlmodel import col, select

from changegate.errors import NotFound
from changegate.model.base import sha256
from changegate.store import blobs
from changegate.store.blobs import BlobUseRow
from changegate.store.database import Database, now

KEPT = timedelta(hours=1)
_PREFIX = "trial/"


def keep(db: Database, person: str, files: Mapping[str, bytes]) -> dict[str, str]:
    """Gives each file's key, by its name."""
    drop_expired(db)
    ticket = f"{int((now() + KEPT).timestamp())}-{secrets.token_hex(8)}"
    with db.write() as session:
        user = _user(ticket, person)
        return {
            name: f"{ticket}.{blobs.put_bytes(session, user, content)}" for name, content in files.items()
        }


def fetch(db: Database, person: str, key: str) -> bytes:
    ticket, _, digest = key.partition(".")
    with db.read() as session:
        kept = session.get(BlobUseRow, (_user(ticket, person), digest)) if key.isprintable() else None
        if not kept or _has_expired(ticket):
            raise NotFound("That report is no longer kept", "Check or compare the files again.")
        return blobs.get_bytes(session, digest)


def drop_expired(db: Database) -> None:
    ours = select(col(BlobUseRow.change_id)).where(col(BlobUseRow.change_id).startswith(_PREFIX))
    with db.read() as session:
        users = set(session.exec(ours))
    for user in users:
        if _has_expired(user.removeprefix(_PREFIX)):
            blobs.release(db, user)


def _user(ticket: str, person: str) -> str:
    return f"{_PREFIX}{ticket}-{sha256(person.encode())[:16]}"


def _has_expired(ticket: str) -> bool:
    return int(ticket.partition("-")[0]) < now().timestamp()
