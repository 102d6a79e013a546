"""The answers of GitHub that Gitea hides."""

import time
from email.utils import formatdate

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from changegate.config.repos import ForgeConfig
from changegate.errors import Refused, Unavailable
from changegate.forge import rate_limit
from changegate.forge.client import Forge
from changegate.model.outcome import MergeState
from tests.forge.mock_github import LOSE_THE_REPLY, serve_github

TOKEN = "a-token-to-keep"


def connect(github, **login):
    return Forge(ForgeConfig(repo="acme/shop", api_url=github.url, **login or {"token": TOKEN}))


@pytest.fixture
def forge(github):
    github.branches = {"main": "a" * 40, "fix": "b" * 40, "empty": "a" * 40}
    return connect(github)


def test_a_reply_lost_after_the_pull_request_was_made_leaves_one(github, forge):
    github.faults["POST", "/pulls"] = LOSE_THE_REPLY
    with pytest.raises(Unavailable):
        forge.open_pull("fix", "main", "Fix", "body")
    assert forge.open_pull("fix", "main", "Fix", "body")[0] == 1
    assert len(github.pulls) == 1


def test_a_pull_request_that_another_worker_just_opened_is_taken_over(github, forge):
    github.faults["GET", "/pulls"] = lambda: github.add_pull("fix", "b" * 40)
    assert forge.open_pull("fix", "main", "Fix", "ours")[0] == 1
    assert github.pulls[0]["body"].endswith("ours")


def test_a_forks_branch_of_the_same_name_is_not_ours(github, forge):
    github.add_pull("fix", "c" * 40, fork=True, state="closed", body=f"<!-- changegate {'b' * 40} -->")
    assert forge.open_pull("fix", "main", "Fix", "body")[0] == 2


@pytest.mark.parametrize(("branch", "cause"), [("empty", "No commits between"), ("gone", "head is invalid")])
def test_other_422s_are_not_mistaken_for_a_duplicate(forge, branch, cause):
    with pytest.raises(Refused, match=cause):
        forge.open_pull(branch, "main", "Fix", "body")


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        ((429, {}, {}), Unavailable),
        ((502, b"<html>Bad gateway</html>", {}), Unavailable),
        ((403, {"message": "You have exceeded a secondary rate limit"}, {}), Unavailable),
        ((403, {"message": "Slow down"}, {"X-RateLimit-Remaining": 0}), Unavailable),
        ((201, b'{"number": ', {}), Unavailable),
        ((401, {"message": "Bad credentials"}, {}), Refused),
        ((403, {"message": "Resource not accessible"}, {}), Refused),
        ((200, b"<html>Sign in</html>", {}), Refused),
    ],
)
def test_faults_are_sorted_and_no_post_is_repeated(github, forge, answer, error):
    github.faults["POST", "/pulls"] = answer
    with pytest.raises(error) as raised:
        forge.open_pull("fix", "main", "Fix", "body")
    assert [verb for verb, _, _ in github.requests].count("POST") == 1
    assert raised.value.remedy and TOKEN not in str(raised.value)


def test_a_forge_that_is_down_is_an_outage():
    with serve_github() as github:
        forge = connect(github)
    with pytest.raises(Unavailable, match="did not answer"):
        forge.ping()


def test_text_over_the_limits_is_cut_and_says_so(github, forge):
    forge.open_pull("fix", "main", "Fix @all " * 100, "x" * 70_000)
    forge.upsert_comment(1, "x" * 70_000)
    forge.set_status("b" * 40, "failure", "🚲" + "y" * 200, None)
    assert "Cut short" in github.pulls[0]["body"] and "Cut short" in github.comments[0]["body"]
    assert len(github.pulls[0]["title"]) <= 256 and "@all" not in github.pulls[0]["title"]
    assert github.statuses[0]["description"].startswith("?y")


def test_our_comment_is_found_on_a_later_page_after_a_lost_reply(github, forge):
    github.comments = [{"id": n + 1, "on": 1, "body": "+1", "user": {"type": "User"}} for n in range(150)]
    github.faults["POST", "/comments"] = LOSE_THE_REPLY
    with pytest.raises(Unavailable):
        forge.upsert_comment(1, "first")
    forge.upsert_comment(1, "second")
    assert len(github.comments) == 151 and github.comments[-1]["body"].endswith("second")


def test_a_trial_merge_is_no_merge(github, forge):
    github.add_pull("fix", "b" * 40, state="closed")
    assert forge.pull_state(1) is MergeState.CLOSED


def test_an_app_trades_its_key_for_an_installation_token(github):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    forge = connect(github, app={"id": 7, "installation": 9, "private_key": pem.decode()})
    assert forge.token() == "installation-token"
    for body in ("one", "two"):
        forge.upsert_comment(1, body)

    (_, path, proof), (_, _, login) = github.requests[:2]
    assert path == "/app/installations/9/access_tokens"
    assert str(jwt.decode(proof.split()[1], key.public_key(), ["RS256"])["iss"]) == "7"
    assert login == "token installation-token" and len(github.comments) == 1
    with pytest.raises(Refused, match="private_key"):
        connect(github, app={"id": 7, "installation": 9, "private_key": "not a key"}).token()


@pytest.mark.parametrize("name", ["acme/store", "bought/shop"])
def test_writes_reach_a_repo_that_was_renamed_or_transferred(github, forge, name):
    github.name = name
    assert forge.open_pull("fix", "main", "Fix", "body") == forge.open_pull("fix", "main", "Fix", "body")
    forge.set_status("b" * 40, "failure", "Breaks", None)
    forge.upsert_comment(1, "one")
    assert (len(github.pulls), github.status("b" * 40), len(github.comments)) == (1, "failure", 1)
    with pytest.raises(Refused, match=f"is now {name}"):
        forge.ping()


def test_a_redirect_takes_the_token_to_no_other_server(github, forge):
    with serve_github() as other:
        github.faults["POST", "b" * 40] = (307, {}, {"Location": f"{other.url}/statuses/1"})
        with pytest.raises(Refused, match="redirect"):
            forge.set_status("b" * 40, "success", "Fine", None)
    assert other.requests == []


@pytest.mark.parametrize("answer", [(200, b"<html>Sign in</html>", {}), (304, b"", {}), (303, {}, {})])
def test_a_status_that_was_not_taken_is_no_success(github, forge, answer):
    github.faults["POST", "b" * 40] = answer
    with pytest.raises(Refused):
        forge.set_status("b" * 40, "success", "Fine", None)


SECONDARY = {"message": "You have exceeded a secondary rate limit"}


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (403, lambda _: {"Retry-After": 90}, 90),
        (429, lambda now: {"Retry-After": formatdate(now + 90, usegmt=True)}, 90),
        (403, lambda now: {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(now) + 1800}, 1800),
        (403, lambda now: {"X-RateLimit-Remaining": 9, "X-RateLimit-Reset": int(now) + 1800}, 60),
        (429, lambda _: {"Retry-After": "soon"}, 60),
    ],
)
def test_a_rate_limit_says_how_long_to_wait_and_nothing_is_sent_meanwhile(
    github, forge, status, headers, seconds
):
    github.faults["GET", "/pulls/1"] = (status, SECONDARY, headers(time.time()))
    for with_the_same_login in (forge, forge, connect(github)):
        with pytest.raises(Unavailable) as limited:
            with_the_same_login.pull(1)
        assert limited.value.retry_after.total_seconds() == pytest.approx(seconds, abs=10)
    assert len(github.requests) == 1


def test_the_wait_doubles_while_the_limit_lasts_and_ends_with_it(github, forge, monkeypatch):
    github.add_pull("fix", "b" * 40)
    clock, waits = [0.0], []
    monkeypatch.setattr(rate_limit, "monotonic", lambda: clock[0])
    for limited in (True, True, False, True):
        if limited:
            github.faults["GET", "/pulls/1"] = (403, SECONDARY, {})
        try:
            forge.pull(1)
        except Unavailable as error:
            waits.append(error.retry_after.total_seconds())
            clock[0] += waits[-1]
    assert waits == [60, 120, 60]


def test_the_last_request_of_the_hour_succeeds_and_the_next_is_not_sent(github, forge):
    spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 600}
    github.faults["POST", "b" * 40] = (201, {}, spent)
    forge.set_status("b" * 40, "success", "Fine", None)
    with pytest.raises(Unavailable, match="rate limit"):
        forge.pull(1)
    assert len(github.requests) == 1


def test_writes_to_github_are_a_second_apart():
    with serve_github() as github:
        for forge in (connect(github), connect(github)):
            forge.set_status("b" * 40, "success", "Fine", None)
    assert github.write_times[1] - github.write_times[0] >= 0.99


def test_a_refusal_names_the_permission_that_github_asks_for(github, forge):
    needs = {"X-Accepted-GitHub-Permissions": "statuses=write"}
    github.faults["POST", "b" * 40] = (403, {"message": "Resource not accessible by integration"}, needs)
    with pytest.raises(Refused, match="statuses=write"):
        forge.set_status("b" * 40, "success", "Fine", None)
