"""Signatures over decisions, and the hash chain over a change's transitions."""

import base64
import binascii
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from changegate.model.base import canonical, digest

# Each kind of statement is signed under its own name, so that none can pass for another.
DECISION = "changegate decision"
LINK = "changegate link"
SEAL = "changegate export"


def sign(key: Ed25519PrivateKey, kind: str, statement: Any) -> str:
    return base64.b64encode(key.sign(canonical([kind, statement]))).decode()


def is_signed(key: Ed25519PublicKey, kind: str, statement: Any, signature: str) -> bool:
    try:
        key.verify(base64.b64decode(signature, validate=True), canonical([kind, statement]))
    except (InvalidSignature, binascii.Error, ValueError):
        return False
    return True


def decision_statement(change_id: str, signal: str, payload: dict[str, Any]) -> Any:
    said = {name: value for name, value in payload.items() if name != "signature" and value is not None}
    return [change_id, signal, said]


def link_hash(previous: str, transition: Any) -> str:
    """The first link's `previous` is the digest of the change itself."""
    return digest([previous, transition])
