"""The installation's one secret, and the keys that derive from it."""

import hmac

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from changegate.config.settings import Config
from changegate.config.state import local_secret
from changegate.errors import BadInput

SECRET_FILE = "signing.key"
SHORTEST = 32


def has_key(config: Config) -> bool:
    return bool(config.signing_key) or (config.state_dir / SECRET_FILE).exists()


def secret_key(config: Config, purpose: str) -> bytes:
    if config.signing_key:
        secret = config.signing_key.get_secret_value()
    elif config.store.url and not config.store.url.get_secret_value().startswith("sqlite"):
        raise BadInput(
            "A shared store needs a `signing_key` that all its processes share",
            "Make one with `openssl rand -base64 32`.",
        )
    else:
        secret = local_secret(config, SECRET_FILE)
    if len(secret) < SHORTEST:
        raise BadInput(f"`signing_key` has under {SHORTEST} characters", "Use `openssl rand -base64 32`.")
    return hmac.digest(secret.encode(), purpose.encode(), "sha256")


def signing_key(config: Config) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(secret_key(config, "signing"))


def public_pem(config: Config) -> str:
    return (
        signing_key(config)
        .public_key()
        .public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        .decode()
    )
