"""One readable JSON document that holds all of a change's record, sealed as it is at that moment."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlmodel import Session

from changegate.approval import signing
from changegate.audit.archive import histories_of
from changegate.audit.history import is_closed
from changegate.audit.parts import FORMAT, Export, part_digests
from changegate.client import Workflows
from changegate.model.process import Stage
from changegate.model.shapes import EVIDENCE
from changegate.runtime import Runtime
from changegate.store import blobs, changes, transitions
from changegate.store.database import now


async def export(runtime: Runtime, workflows: Workflows, change_id: str) -> Export:
    with runtime.db.read() as session:
        changes.record_of(session, change_id)
    # Histories first: whatever they say was recorded must then be in the chain.
    histories = await histories_of(runtime, workflows, change_id)
    with runtime.db.read() as session:
        record = changes.record_of(session, change_id)
        chain = [
            {"transition": json.loads(row.body), "hash": row.hash, "signature": row.signature}
            for row in transitions.rows_of(session, change_id)
        ]
        keep = runtime.config.store.keep_evidence
        document: Export = {
            "changegate_export": FORMAT,
            "id": change_id,
            "state": "closed" if is_closed(histories[-1]) else "open",
            "exported_at": now().isoformat(),
            "past_retention": bool(keep and Stage(record.stage).ended and record.updated_at < now() - keep),
            "change": json.loads(blobs.find_bytes(session, record.change) or b"null"),
            "chain": chain,
            **_stored(session, chain),
            "histories": histories,
        }
    parts = part_digests(document)
    return {
        **document,
        "seal": {"parts": parts, "signature": signing.sign(runtime.signing_key, signing.SEAL, parts)},
    }


def named_in(standing: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The stored values that a transition names: the section of each, and its digest."""
    verdict, outcome, receipt = (standing.get(name) or {} for name in ("verdict", "outcome", "receipt"))
    named = [
        ("evidence", verdict.get("evidence_hash")),
        ("evidence", outcome.get("evidence_hash")),
        ("reports", verdict.get("report")),
        ("plans", verdict.get("stored_plan")),
        ("plans", outcome.get("applied_plan")),
        ("outcomes", outcome.get("proposals")),
        ("outcomes", receipt.get("read_back")),
        ("narratives", standing.get("narrative")),
    ]
    return ((section, digest) for section, digest in named if digest)


def _stored(session: Session, chain: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {
        name: {} for name in ("evidence", "files", "reports", "plans", "outcomes", "narratives")
    }
    for section, digest in dict.fromkeys(
        pair for link in chain for pair in named_in(link["transition"]["standing"])
    ):
        if (content := blobs.find_bytes(session, digest)) is not None:
            sections[section][digest] = json.loads(content)
    for evidence in sections["evidence"].values():
        with suppress(ValueError):  # evidence that no longer reads is the verifier's to report
            for digest in sorted(EVIDENCE.validate_python(evidence).content_digests()):
                if (content := blobs.find_bytes(session, digest)) is not None:
                    sections["files"][digest] = _as_json(content)
    return sections


def _as_json(content: bytes) -> dict[str, str]:
    try:
        return {"text": content.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(content).decode()}
