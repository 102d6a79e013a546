"""Requests to GitHub's or Gitea's API, with their faults sorted into outages and refusals."""

import itertools
import json
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

import jwt
import requests
from github import Auth, Github, GithubException
from pydantic import SecretStr

from changegate.config.repos import AppAuth
from changegate.errors import Refused, Unavailable
from changegate.forge.rate_limit import RateLimit
from changegate.review.inert import one_line

SECONDS_BETWEEN_WRITES: float | None = 1  # GitHub asks for it
MOST_REDIRECTS = 5

_REMEDIES = {
    401: "Check `forge.token` or `forge.app`; it may have expired.",
    403: "Give the token write access to contents, pull requests and commit statuses.",
    404: "Check `forge.repo` and `forge.api_url`, and that the token can see the repo.",
}


class Rejected(Refused):
    """The forge answered with a 4xx."""

    status = 0


class Api:
    def __init__(self, url: str, token: SecretStr | None, app: AppAuth | None) -> None:
        self._auth = _auth(token, app)
        self._url = url.rstrip("/")
        self._host = urlsplit(url).hostname
        self._limit = RateLimit(self._host)
        # PyGithub's own retry repeats POSTs and sleeps without limit; the workflow retries instead.
        self._requester = Github(
            base_url=self._url,
            auth=self._auth,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None if self.is_gitea else SECONDS_BETWEEN_WRITES,
        ).requester
        # Its connection holds one request at a time, and GitHub asks for serial requests anyway.
        self._turn = threading.Lock()

    @property
    def is_gitea(self) -> bool:
        return self._url.endswith("/api/v1")

    def token(self) -> str | None:
        with self._call():
            if isinstance(self._auth, Auth.AppInstallationAuth):
                self._limit.check()  # it may have to ask for a new one
            return self._auth.token if self._auth else None

    def send(self, verb: str, path: str, body: dict[str, Any] | None = None) -> Any:
        return self._request(verb, path, body=body)[1]

    def pages(self, path: str, under: str = "", **filters: str) -> Iterator[list[dict[str, Any]]]:
        """`under` is the key of the list, where the answer is an object."""
        for page in itertools.count(1):
            query = {**filters, "page": page, "per_page": 100, "limit": 50}  # Gitea's word is `limit`
            headers, rows = self._request("GET", f"{path}?{urlencode(query)}")
            rows = rows.get(under) or [] if under and isinstance(rows, dict) else rows
            if not isinstance(rows, list):
                raise not_a_forge()
            yield rows
            if not rows or 'rel="next"' not in headers.get("link", ""):
                return

    def _request(
        self, verb: str, path: str, body: dict[str, Any] | None = None
    ) -> tuple[dict[str, str], Any]:
        """PyGithub's checked calls take any status under 400 for success, and any text for an answer."""
        with self._call():
            for _ in range(MOST_REDIRECTS):
                self._limit.check()
                status, headers, text = self._requester.requestJson(verb, path, input=body)
                if status not in (302, 307, 308):
                    break
                # The same request goes there, token and all, so it has to be the same API.
                target = urljoin(self._url + path, headers.get("location", ""))
                if not target.startswith(f"{self._url}/"):
                    break
                path = target.removeprefix(self._url)
            if status >= 400:
                raise self._sorted(status, headers, _json_or_none(text))
            if status >= 300:
                raise _redirected()
            self._limit.passed(headers)
            if text.strip() and not text.lstrip().startswith(("{", "[", "null")):
                raise not_a_forge()
            return headers, json.loads(text) if text.strip() else None

    @contextmanager
    def _call(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except GithubException as error:  # from an App's request for its token
            raise self._sorted(error.status, error.headers or {}, error.data) from None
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
        except RuntimeError:  # PyGithub follows a 301 itself, but not one that is relative or leaves the host
            raise _redirected() from None

    def _sorted(self, status: int, headers: Mapping[str, str], answer: Any) -> Unavailable | Rejected:
        data = answer if isinstance(answer, dict) else {}
        details = [
            detail.get("message") or f"{detail.get('field')} is {detail.get('code')}"
            for detail in data.get("errors") or ()
            if isinstance(detail, dict)
        ]
        said = one_line(
            ": ".join(map(str, filter(None, [data.get("message"), *details]))) or "no reason given"
        )
        cause = f"The forge at {self._host} answered {status}: {said}"
        if (
            status == 429
            or "retry-after" in headers
            or (status == 403 and headers.get("x-ratelimit-remaining") == "0")
            or any(sign in said.lower() for sign in ("rate limit", "submitted too quickly"))
        ):
            return self._limit.hit(headers)
        if status == 408 or status >= 500:
            return Unavailable(cause, "It is tried again.")
        rejected = Rejected(cause, _remedy(status, headers, said))
        rejected.status = status
        return rejected


@lru_cache(maxsize=64)
def api_for(url: str, token: SecretStr | None, app: AppAuth | None) -> Api:
    """Repos that share a login share its rate limit, and so its requests take turns."""
    return Api(url, token, app)


def _remedy(status: int, headers: Mapping[str, str], said: str) -> str:
    if status == 403 and (scope := re.search(r"required=\[(.+?)\]", said)):
        return f"Give the token the scope {scope[1]}."
    if (
        status == 403
        and "not accessible" in said
        and (needed := headers.get("x-accepted-github-permissions"))
    ):
        return f"Give the token or the App the permission {one_line(needed).replace('; ', ' or ')}."
    return _REMEDIES.get(status, "Correct that on the forge, then try again.")


def _json_or_none(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)


def _redirected() -> Refused:
    return Refused(
        "The forge answered with a redirect that cannot be followed",
        "If the repo was renamed, correct `forge.repo` and `url`. Otherwise check `forge.api_url`.",
    )


def not_a_forge() -> Refused:
    return Refused(
        "The answer from `forge.api_url` is not that of GitHub or Gitea",
        "It ends in /api/v1 for Gitea and /api/v3 for GitHub Enterprise Server.",
    )


def _auth(token: SecretStr | None, app: AppAuth | None) -> Auth.Auth | None:
    if app:
        key = app.private_key.get_secret_value()
        return Auth.AppAuth(app.id, key).get_installation_auth(app.installation)
    secret = token.get_secret_value().strip() if token else None
    return Auth.Token(secret) if secret else None
