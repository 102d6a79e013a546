"""Evidence, stored whole under its hash."""

from sqlmodel import Session

from changegate.model.evidence import Evidence
from changegate.model.shapes import EVIDENCE
from changegate.store import blobs


def put_evidence(session: Session, change_id: str, evidence: Evidence) -> str:
    for content in evidence.contents.values():
        blobs.put_bytes(session, change_id, content, prunable=True)
    return blobs.put(session, change_id, evidence, prunable=True)


def get_evidence(session: Session, evidence_hash: str) -> Evidence:
    evidence = blobs.get(session, evidence_hash, EVIDENCE)
    contents = {digest: blobs.get_bytes(session, digest) for digest in evidence.content_digests()}
    return evidence.model_copy(update={"contents": contents})
