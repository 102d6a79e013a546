"""Stands for GitHub, which cannot run here: the answers in which it differs from Gitea, and its faults."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from changegate.forge.api import api_for

REPO = {"id": 1, "full_name": "acme/shop", "permissions": {"push": True}}
LOSE_THE_REPLY = "lose the reply"


class MockGitHub:
    def __init__(self):
        self.url = ""
        self.branches = {}
        self.pulls = []
        self.comments = []
        self.statuses = []
        self.requests = []  # verb, path and login
        # By verb and the end of a path, good once: (status, body, headers), a callable or LOSE_THE_REPLY.
        self.faults = {}
        self.name = REPO["full_name"]  # once it differs, the old name is redirected
        self.write_times = []

    def add_pull(self, branch, sha, base="main", fork=False, **fields):
        number = len(self.pulls) + 1
        self.pulls.append(
            {
                "number": number,
                "html_url": f"{self.url}/acme/shop/pull/{number}",
                "state": "open",
                "merged_at": None,
                "merge_commit_sha": "f" * 40,  # the trial merge
                "updated_at": "2026-01-02T03:04:05Z",
                "head": {"ref": branch, "sha": sha, "repo": {"id": 2} if fork else REPO},
                "base": {"ref": base, "repo": REPO},
                **fields,
            }
        )
        return self.pulls[-1]

    def status(self, sha, context="changegate"):
        states = [s["state"] for s in self.statuses if (s["sha"], s["context"]) == (sha, context)]
        return states[-1] if states else None

    def answer(self, verb, path, query, body):
        if len(body.get("body", "")) > 65_536 or len(body.get("description", "")) > 140:
            return _invalid(code="custom", message="body is too long")
        if verb != "GET":
            self.write_times.append(time.monotonic())
        if path.startswith("/repos/acme/shop") and self.name != REPO["full_name"]:
            moved = self.url + path.replace("/repos/acme/shop", "/repositories/1") + "?" * bool(query)
            location = {"Location": moved + urlencode(query)}
            return 301 if verb == "GET" else 307, {"message": "Moved Permanently"}, location
        path = path.removeprefix("/repos/acme/shop").removeprefix("/repositories/1")
        number = int(found[1]) if (found := re.search(r"/(\d+)(/|$)", path)) else 0
        match verb, re.sub(r"/\d+(?=/|$)", "/N", path):
            case "GET", "":
                return 200, REPO | {"full_name": self.name}, {}
            case "GET", "/user":
                return 403, {"message": "Resource not accessible by integration"}, {}
            case "POST", "/app/installations/N/access_tokens":
                return 201, {"token": "installation-token", "expires_at": "2999-01-01T00:00:00Z"}, {}
            case "GET", "/pulls":
                wanted = [p for p in self.pulls if p["state"] == query["state"]]
                owner = self.name.partition("/")[0]
                return (
                    200,
                    [p for p in wanted if query.get("head") in (None, f"{owner}:{p['head']['ref']}")],
                    {},
                )
            case "POST", "/pulls":
                return self._create_pull(body)
            case "GET" | "PATCH", "/pulls/N" if number <= len(self.pulls):
                self.pulls[number - 1].update(body)
                return 200, self.pulls[number - 1], {}
            case "GET", "/issues/N/comments":
                on_it = [comment for comment in self.comments if comment["on"] == number]
                end = int(query["page"]) * 100
                return 200, on_it[end - 100 : end], {"Link": '<x>; rel="next"'} if on_it[end:] else {}
            case "POST", "/issues/N/comments":
                us = {"user": {"type": "Bot"}, "performed_via_github_app": {"id": 7}}
                self.comments.append({"id": len(self.comments) + 1, "on": number, **us, **body})
                return 201, self.comments[-1], {}
            case "PATCH", "/issues/comments/N":
                self.comments[number - 1].update(body)
                return 200, self.comments[number - 1], {}
            case "GET", _ if sha := re.fullmatch(r"/commits/(\w+)/status", path):
                latest = {status["context"]: status for status in self.statuses if status["sha"] == sha[1]}
                return 200, {"statuses": list(latest.values())}, {}
            case "POST", _ if path.startswith("/statuses/"):
                self.statuses.append({"sha": path.rpartition("/")[2], **body})
                return 201, {}, {}
            case "GET", _ if (branch := path.removeprefix("/branches/")) in self.branches:
                return 200, {"commit": {"sha": self.branches[branch]}}, {}
        return 404, {"message": "Not Found"}, {}

    def _create_pull(self, body):
        branch = body["head"]
        if branch not in self.branches:
            return _invalid(field="head", code="invalid")
        if self.branches[branch] == self.branches.get(body["base"]):
            return _invalid(code="custom", message=f"No commits between main and {branch}")
        if any(pull["head"]["ref"] == branch and pull["state"] == "open" for pull in self.pulls):
            return _invalid(code="custom", message="A pull request already exists")
        return 201, self.add_pull(branch, self.branches[branch], title=body["title"], body=body["body"]), {}


def _invalid(**error):
    return 422, {"message": "Validation Failed", "errors": [error]}, {}


@contextmanager
def serve_github():
    github = MockGitHub()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url = urlsplit(self.path)
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            github.requests.append((self.command, url.path, self.headers.get("Authorization")))
            key = next((k for k in github.faults if self.command == k[0] and url.path.endswith(k[1])), None)
            fault = github.faults.pop(key, None)
            if not isinstance(fault, tuple):
                answer = github.answer(self.command, url.path, dict(parse_qsl(url.query)), body)
            if fault == LOSE_THE_REPLY:
                return
            status, reply, headers = fault if isinstance(fault, tuple) else answer
            content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            if callable(fault):
                fault()  # happens while the answer is on its way
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        github.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()
            api_for.cache_clear()  # a later mock may get the same port
