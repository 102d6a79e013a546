"""Requests to GitHub's or Gitea's API, with their faults sorted into outages and refusals."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import jwt
import requests
from github import Auth, Github, GithubException

from changegate.config.repos import ForgeConfig
from changegate.errors import Refused, Unavailable
from changegate.review.inert import one_line

_REMEDIES = {
    401: "Check `forge.token` or `forge.app`; it may have expired.",
    403: "Give the token write access to contents, pull requests and commit statuses.",
    404: "Check `forge.repo` and `forge.api_url`, and that the token can see the repo.",
}


class Rejected(Refused):
    """The forge answered with a 4xx."""

    status = 0


class Api:
    def __init__(self, config: ForgeConfig) -> None:
        self._auth = _auth(config)
        self._host = urlsplit(config.api_url).hostname
        # PyGithub's own retry repeats POSTs and sleeps without limit; the workflow retries instead.
        self._requester = Github(
            base_url=config.api_url.rstrip("/"),
            auth=self._auth,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester
        # Its connection holds one request at a time, and GitHub asks for serial requests anyway.
        self._turn = threading.Lock()

    def token(self) -> str | None:
        with self._call():
            return self._auth.token if self._auth else None

    def send(self, verb: str, path: str, body: dict[str, Any] | None = None) -> Any:
        with self._call():
            return self._requester.requestJsonAndCheck(verb, path, input=body)[1]

    def pages(self, path: str, **filters: str) -> Iterator[list[dict[str, Any]]]:
        for page in itertools.count(1):
            query = {**filters, "page": page, "per_page": 100, "limit": 50}  # Gitea's word is `limit`
            with self._call():
                headers, rows = self._requester.requestJsonAndCheck("GET", path, parameters=query)
            if not isinstance(rows, list):
                raise not_a_forge()
            yield rows
            if not rows or 'rel="next"' not in headers.get("link", ""):
                return

    @contextmanager
    def _call(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except GithubException as error:
            raise self._sorted(error) from None
        except jwt.PyJWTError:
            raise Refused(
                "`forge.app.private_key` is not an RSA key", "Give the App's whole PEM file."
            ) from None
        except requests.exceptions.SSLError:
            cause = f"No trusted TLS connection to the forge at {self._host} could be made"
            raise Unavailable(cause, "For a private authority, set REQUESTS_CA_BUNDLE.") from None
        except (requests.RequestException, ValueError) as error:  # ValueError: half a JSON reply
            cause = f"The forge at {self._host} did not answer ({type(error).__name__})"
            raise Unavailable(cause, "Check `forge.api_url` and the network.") from None
        except RuntimeError:  # PyGithub follows no redirect to another host
            raise not_a_forge() from None

    def _sorted(self, error: GithubException) -> Unavailable | Rejected:
        data = error.data if isinstance(error.data, dict) else {}
        details = [
            detail.get("message") or f"{detail.get('field')} is {detail.get('code')}"
            for detail in data.get("errors") or ()
            if isinstance(detail, dict)
        ]
        said = one_line(
            ": ".join(map(str, filter(None, [data.get("message"), *details]))) or "no reason given"
        )
        cause = f"The forge at {self._host} answered {error.status}: {said}"
        headers = error.headers or {}
        slowed = (
            "retry-after" in headers
            or (error.status == 403 and headers.get("x-ratelimit-remaining") == "0")
            or any(sign in said.lower() for sign in ("rate limit", "submitted too quickly"))
        )
        if slowed or error.status in (408, 429) or error.status >= 500:
            return Unavailable(cause, "It is tried again.")
        rejected = Rejected(cause, _REMEDIES.get(error.status, "Correct that on the forge, then try again."))
        rejected.status = error.status
        return rejected


def not_a_forge() -> Refused:
    return Refused(
        "The answer from `forge.api_url` is not that of GitHub or Gitea",
        "It ends in /api/v1 for Gitea and /api/v3 for GitHub Enterprise Server.",
    )


def _auth(config: ForgeConfig) -> Auth.Auth | None:
    if app := config.app:
        key = app.private_key.get_secret_value()
        return Auth.AppAuth(app.id, key).get_installation_auth(app.installation)
    token = config.token.get_secret_value().strip() if config.token else None
    return Auth.Token(token) if token else None
