"""One-time links and the desk's sessions, kept in the store so that every starter honours them."""

import hmac
import secrets
from datetime import timedelta

from changegate.config import people
from changegate.config.secrets import same
from changegate.errors import BadInput, Forbidden
from changegate.model.access import Principal
from changegate.model.base import canonical, sha256
from changegate.runtime import Runtime
from changegate.store import sign_in
from changegate.store.database import now
from changegate.store.sign_in import PassRow

LINK_LIFE = timedelta(hours=1)
SESSION_LIFE = timedelta(days=7)
_LINK, _SESSION = "link", "session"


def one_time_link(runtime: Runtime, base_url: str, name: str = people.OPERATOR) -> str:
    if name != people.OPERATOR and name not in runtime.config.users:
        raise BadInput(f"There is no user {name!r}", "Name one from `users`.")
    secret = _issue(runtime, _LINK, None if name == people.OPERATOR else name, LINK_LIFE)
    return f"{base_url.rstrip('/')}/sign-in?link={secret}"


def session_for_link(runtime: Runtime, secret: str) -> str:
    digest = _digest(_LINK, secret)
    with runtime.db.write() as session:
        row = sign_in.find(session, digest)
        first_use = sign_in.remove(session, digest)
    if not (row and first_use and _holder(runtime, row)):
        raise Forbidden("That link was used already, or has expired", "Sign in with your token.")
    return _issue(runtime, _SESSION, row.user, SESSION_LIFE)


def session_for_token(runtime: Runtime, token: str) -> str:
    principal = people.holder_of(runtime.config, token)
    return _issue(runtime, _SESSION, None if principal.operator else principal.name, SESSION_LIFE)


def holder_of_session(runtime: Runtime, secret: str) -> Principal | None:
    """Capabilities are read from the config each time, never from the session."""
    with runtime.db.read() as session:
        row = sign_in.find(session, _digest(_SESSION, secret))
    return _holder(runtime, row) if row else None


def end_session(runtime: Runtime, secret: str) -> None:
    with runtime.db.write() as session:
        sign_in.remove(session, _digest(_SESSION, secret))


def _issue(runtime: Runtime, kind: str, user: str | None, life: timedelta) -> str:
    secret = secrets.token_urlsafe(32)
    row = PassRow(digest=_digest(kind, secret), user=user, seal=_seal(runtime, user), expires_at=now() + life)
    with runtime.db.write() as session:
        sign_in.add(session, row)
    return secret


def _digest(kind: str, secret: str) -> str:
    return sha256(f"{kind} {secret}".encode(errors="replace"))


def _holder(runtime: Runtime, row: PassRow) -> Principal | None:
    config = runtime.config
    principal = people.operator(config) if row.user is None else people.user(config, row.user)
    return principal if principal and same(row.seal, _seal(runtime, row.user)) else None


def _seal(runtime: Runtime, user: str | None) -> str:
    config = runtime.config
    if user is not None:
        token = config.users[user].token.get_secret_value()
    elif config.store.url and not config.web.token:
        token = ""  # each starter has made a token of its own, so none of them can bind a shared session
    else:
        token = people.operator_token(config)
    return hmac.digest(runtime.secret_key("desk sessions"), canonical([user, token]), "sha256").hex()
