"""The installation's secret, those that it has replaced, and the keys that derive from them."""

import fcntl
import hmac
import secrets
from typing import TYPE_CHECKING

from changegate.config.settings import Config
from changegate.config.state import PUBLIC_KEY, local_secret, state_dir, write_text
from changegate.errors import BadInput

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

SECRET_FILE = "signing.key"
OLD_SECRETS_FILE = "old-signing.keys"  # one on each line, newest first
SHORTEST = 32


def has_key(config: Config) -> bool:
    return bool(config.signing_key) or (config.state_dir / SECRET_FILE).exists()


def secret_key(config: Config, purpose: str) -> bytes:
    return _derived(_secret(config), purpose)


def secret_keys(config: Config, purpose: str) -> list[bytes]:
    """Today's first, then those from before each rotation."""
    every = [_secret(config), *(old.get_secret_value() for old in config.old_signing_keys)]
    every += [*_lines(config, SECRET_FILE), *_lines(config, OLD_SECRETS_FILE)]
    return [_derived(secret, purpose) for secret in dict.fromkeys(every)]


def signing_key(config: Config) -> "Ed25519PrivateKey":
    return _private_key(secret_key(config, "signing"))


def public_keys(config: Config) -> list["Ed25519PublicKey"]:
    """Today's first."""
    return [_private_key(key).public_key() for key in secret_keys(config, "signing")]


def public_pem(config: Config) -> str:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    keys = public_keys(config)
    return "".join(key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode() for key in keys)


def rotate(config: Config) -> None:
    """Replaces the secret in the state folder. Running processes sign with the new one at once."""
    if config.signing_key:
        raise BadInput(
            "The key is set in the config, which changegate does not edit",
            "Move it to the head of `old_signing_keys`, and set `signing_key` to a new one.",
        )
    with (state_dir(config) / "signing.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # The old one is kept first, so that no crash loses it.
        write_text(config, OLD_SECRETS_FILE, "\n".join([_secret(config), *_lines(config, OLD_SECRETS_FILE)]))
        write_text(config, SECRET_FILE, secrets.token_urlsafe(32))
        write_text(config, PUBLIC_KEY, public_pem(config))


def _private_key(secret: bytes) -> "Ed25519PrivateKey":
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    return Ed25519PrivateKey.from_private_bytes(secret)


def _secret(config: Config) -> str:
    if config.signing_key:
        return config.signing_key.get_secret_value()
    if config.store.url and not config.store.url.get_secret_value().startswith("sqlite"):
        raise BadInput(
            "A shared store needs a `signing_key` that all its processes share",
            "Make one with `openssl rand -base64 32`.",
        )
    return local_secret(config, SECRET_FILE)


def _lines(config: Config, name: str) -> list[str]:
    path = config.state_dir / name
    return path.read_text().strip().splitlines() if path.exists() else []


def _derived(secret: str, purpose: str) -> bytes:
    if len(secret) < SHORTEST:
        raise BadInput(f"`signing_key` has under {SHORTEST} characters", "Use `openssl rand -base64 32`.")
    return hmac.digest(secret.encode(), purpose.encode(), "sha256")
