"""Git's commands that talk to another repo."""

import base64
import os
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from changegate.errors import ChangegateError, Refused, Unavailable
from changegate.repo.plumbing import git_environment, git_is_missing
from changegate.repo.process import run_process

SECONDS = 900

# The user's way to reach a server is kept: keys, proxies, certificates and credential helpers.
_HOW_TO_CONNECT = re.compile(r"GIT_(SSH|SSL_|PROXY_|ASKPASS|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))")
# Otherwise ssh waits at a terminal that nobody watches, for a passphrase or to have a host key confirmed.
_NO_QUESTIONS = {"SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "force"}
_SETTINGS = {
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
    "fetch.unpackLimit": "1",  # a pack appears whole or not at all; loose objects would not
    "fetch.writeCommitGraph": "false",
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "push.followTags": "false",
    "push.gpgSign": "false",
    "push.recurseSubmodules": "no",
    "fetch.recurseSubmodules": "no",
}
_CAN_HEAL = re.compile(
    r"stale info|cannot lock ref|failed to (lock|update ref)|error: (429|5\d\d)|rate limit", re.I
)
_NEEDS_A_PERSON = re.compile(
    r"authentication failed|could not read (username|password)|permission denied|permission to .* denied"
    r"|error: 40[0134]|not found|does not appear to be a git repository|not valid: is this a git repository"
    r"|remote rejected|host key verification|certificate|dubious ownership|not allowed|is not supported"
    r"|unable to find remote helper|not a git command|mismatched algorithms|cannot run ssh",
    re.I,
)
_MAY_NOT_PUSH = (
    "Give our account write access to the repo, and its token Gitea's scope write:repository "
    "or GitHub's permission contents=write."
)


class Transport:
    def __init__(self, name: str, url: str, token: Callable[[], str | None]) -> None:
        self._name = name
        self._token = token
        self.url = url
        self._login: str | None = None
        self._is_http = url.lower().startswith(("http://", "https://"))
        if self._is_http and "@" in (parts := urlsplit(url)).netloc:
            login, _, host = parts.netloc.rpartition("@")
            self.url = parts._replace(netloc=host).geturl()
            self._login = unquote(login if ":" in login else f"{login}:")

    def tip(self, git_dir: Path, ref: str) -> str | None:
        return self.tips(git_dir, ref).get(ref)

    def tips(self, git_dir: Path, pattern: str) -> dict[str, str]:
        listed = (line.split("\t") for line in self.run(git_dir, ("ls-remote",), pattern).splitlines())
        return {line[-1]: line[0] for line in listed}

    def run(self, git_dir: Path, command: tuple[str, ...], *refs: str) -> str:
        login = self._credentials()
        settings, secrets = dict(_SETTINGS), []
        if login:
            encoded = base64.b64encode(login.encode()).decode()
            settings[f"http.{self.url}.extraHeader"] = f"Authorization: Basic {encoded}"
            user, _, password = login.partition(":")
            secrets = [encoded, password or user]
        env = git_environment(settings) | {k: v for k, v in os.environ.items() if _HOW_TO_CONNECT.match(k)}
        env |= _NO_QUESTIONS
        argv = ["git", f"--git-dir={git_dir}", *command, "--", self.url, *refs]
        try:
            done = run_process(argv, cwd=Path("/"), env=env, seconds=SECONDS, keep_output=True)
        except FileNotFoundError:
            raise git_is_missing() from None
        if done.exit_code == 0 and not done.timed_out:
            return os.fsdecode(done.output)
        said = f"no answer in {SECONDS} s" if done.timed_out else " ".join(done.log.split())
        for secret in filter(None, secrets):
            said = said.replace(secret, "[secret]")
        raise self._fault(command[0], said)

    def _credentials(self) -> str | None:
        # A bare user name in the URL leaves the password to the forge's token or a credential helper.
        if not self._is_http or (self._login and not self._login.endswith(":")):
            return self._login
        token = self._token()
        return f"x-access-token:{token}" if token else self._login

    def _fault(self, command: str, said: str) -> ChangegateError:
        cause = f"`git {command}` failed for the repo {self._name}: {said[-500:]}"
        if _NEEDS_A_PERSON.search(said) and not _CAN_HEAL.search(said):
            if command == "push" and re.search(r"error: 403|permission", said, re.I):
                return Refused(cause, _MAY_NOT_PUSH)
            return Refused(
                cause, f"Check `repos.{self._name}.url`, and that our login may read and push there."
            )
        return Unavailable(cause, "Check that its server is up.")
