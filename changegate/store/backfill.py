"""Indexes the changes that a release without search stored."""

import logging
import zlib

from sqlmodel import Session, col, select

from changegate.errors import ChangegateError
from changegate.model.shapes import CHANGE, REPORT
from changegate.store import blobs, search, transitions
from changegate.store.changes import ChangeRecord

BATCH = 1000
_DAMAGE = (ChangegateError, ValueError, KeyError, zlib.error)


def index_earlier_changes(session: Session) -> None:
    unindexed = select(ChangeRecord).where(col(ChangeRecord.search_key).is_(None))
    after = ""
    while records := session.exec(
        unindexed.where(ChangeRecord.id > after).order_by(col(ChangeRecord.id)).limit(BATCH)
    ).all():
        for record in records:
            _index(session, record)
        after = records[-1].id


def _index(session: Session, record: ChangeRecord) -> None:
    names = [record.id, record.title, record.shop, record.repo]
    try:
        names += blobs.get(session, record.change, CHANGE).names()
        verdicts = (row.transition.standing.verdict for row in transitions.rows_of(session, record.id))
        for digest in dict.fromkeys(verdict.report for verdict in verdicts if verdict):
            report = blobs.get(session, digest, REPORT)
            names += search.names_in(report)
            search.note_repos(session, record.id, report)
    except _DAMAGE as error:
        # One damaged record must not keep the store from opening. `audit` says what is wrong with it.
        logging.getLogger(__name__).warning("Only part of %s is searchable: %s", record.id, error)
    record.search_key = search.index(session, None, names)
