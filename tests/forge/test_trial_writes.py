"""`doctor --write` against a real Gitea, with a login that lacks each privilege in turn."""

import pytest

from changegate.config.settings import Config
from changegate.errors import Refused
from changegate.runtime import Runtime
from changegate.setup.trial_writes import try_repo
from tests.repo.making import git, make_repo
from tests.support.gitea import AUTHOR, BOT

DOCUMENTED = {"write:repository", "write:issue", "read:user"}


@pytest.fixture(scope="module")
def hosted(gitea):
    return gitea.make_repo({"a": "1"})


def trial(hosted, folder, scopes=DOCUMENTED, user=BOT):
    forge = hosted.config["forge"] | {"token": hosted.gitea.token_with(scopes, user)}
    return try_repo(Runtime(Config(repos={"r": {"url": hosted.url, "forge": forge}}, root=folder)), "r")


def left_open(hosted):
    branches = hosted.git("ls-remote", "--heads", hosted.url, "changegate/*").split()
    return branches + [pull for pull in hosted.pulls() if pull["state"] == "open" or pull["comments"]]


def test_the_documented_scopes_are_enough_and_what_stays_is_named(hosted, tmp_path):
    said = trial(hosted, tmp_path)
    assert hosted.pulls()[0]["html_url"] in said and not left_open(hosted)


def test_an_admin_of_the_repo_leaves_nothing_at_all(hosted, tmp_path):
    before = len(hosted.pulls())
    assert trial(hosted, tmp_path, user=AUTHOR).endswith("removed them")
    assert len(hosted.pulls()) == before and not left_open(hosted)


@pytest.mark.parametrize(
    ("lacking", "instead", "write"),
    [
        ("write:repository", {"read:repository"}, "push a branch"),
        ("write:issue", {"read:issue"}, "comment"),
        ("read:user", set(), "comment"),
    ],
)
def test_a_missing_scope_is_named(hosted, tmp_path, lacking, instead, write):
    with pytest.raises(Refused, match=f"Could not {write}") as refused:
        trial(hosted, tmp_path, DOCUMENTED - {lacking} | instead)
    assert lacking in refused.value.remedy and not left_open(hosted)


def test_an_account_that_may_only_read_is_named(hosted, tmp_path):
    hosted.api("PUT", f"/collaborators/{BOT}", permission="read")
    try:
        with pytest.raises(Refused, match=r"Could not push.*write access"):
            trial(hosted, tmp_path)
    finally:
        hosted.api("PUT", f"/collaborators/{BOT}", permission="write")


def test_a_rule_that_protects_our_branches_is_named(hosted, tmp_path):
    hosted.api("POST", "/branch_protections", rule_name="**")
    try:
        with pytest.raises(Refused, match=r"Could not push.*protected"):
            trial(hosted, tmp_path)
    finally:
        hosted.api("DELETE", "/branch_protections/**")


def test_without_a_forge_a_branch_is_pushed_and_deleted(tmp_path):
    folder = make_repo(tmp_path / "repo", {"a": "1"})
    assert "deleted" in try_repo(Runtime(Config(repos={"r": {"url": str(folder)}}, root=tmp_path)), "r")
    assert git(folder, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
