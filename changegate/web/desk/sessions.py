"""The desk's cookies: who is signed in, and whether a form came from one of our own pages."""

import hmac
import secrets
from dataclasses import dataclass

from fastapi import Request, Response

from changegate.config.secrets import same
from changegate.errors import Forbidden
from changegate.model.access import Principal
from changegate.runtime import Runtime
from changegate.service import sign_in
from changegate.service.changes import Changes


@dataclass(frozen=True)
class Desk:
    changes: Changes

    @property
    def cookie(self) -> str:
        # Browsers share cookies between ports, so each installation on a host names its own.
        return f"changegate_{self.runtime.secret_key('desk cookie').hex()[:8]}"

    @property
    def form_key(self) -> bytes:
        return self.runtime.secret_key("desk forms")

    @property
    def runtime(self) -> Runtime:
        return self.changes.runtime


def desk_of(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


def cookie_of(request: Request) -> str:
    return request.cookies.get(desk_of(request).cookie, "")


def signed_in(request: Request) -> Principal | None:
    """Reads the store, so call it off the event loop."""
    secret = cookie_of(request)
    return sign_in.holder_of_session(desk_of(request).runtime, secret) if secret else None


def visitor_cookie(request: Request) -> str:
    """Before signing in, the cookie names no session and only anchors the sign-in form's token."""
    return cookie_of(request) or secrets.token_urlsafe(32)


def set_cookie(request: Request, response: Response, secret: str) -> None:
    desk = desk_of(request)
    public_url = desk.runtime.config.web.public_url or ""
    response.set_cookie(
        desk.cookie,
        secret,
        max_age=int(sign_in.SESSION_LIFE.total_seconds()),
        httponly=True,
        samesite="lax",  # strict would sign out whoever follows a link from a notice
        secure=request.url.scheme == "https" or public_url.startswith("https://"),
    )


def form_token(request: Request, cookie: str) -> str:
    return hmac.digest(desk_of(request).form_key, cookie.encode(errors="replace"), "sha256").hex()


def check_form(request: Request, token: object) -> None:
    cookie = cookie_of(request)
    from_elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    matches = same(form_token(request, cookie), str(token))
    if from_elsewhere or not (cookie and matches):
        raise Forbidden(
            "That form did not come from a current page of this desk, so nothing was done",
            "Load the page again and repeat it. The desk needs cookies.",
        )
