import pytest

from changegate.agent.server import serve
from changegate.config.settings import Config
from changegate.errors import Forbidden
from tests.agent.client import connected

TOKEN = "the-token-of-the-coding-agent"


def test_an_agent_submits_and_follows_only_what_its_user_may(stack):
    def add_user(settings):
        settings["repos"]["other"] = {"url": "./repo"}
        settings["users"] = {"agent": {"token": TOKEN, "can": ["view", "submit"], "repos": ["warehouse"]}}

    running = stack("warehouse", edit=add_user)
    foreign = running.submit(repo="other")
    rename = [{"path": "change.sql"}]
    drop = [{"path": "V3__drop.sql", "content": "alter table orders drop column customer_id;"}]

    with connected(running.folder, CHANGEGATE_TOKEN=TOKEN) as agent:
        first, again, second = (agent.call("submit_change", files=f)["id"] for f in (rename, rename, drop))
        view = running.until(first, "waiting")
        running.until(second, "waiting")
        shown = agent.call("show_change", id=first)
        pages = [agent.call("list_changes", limit=1, offset=offset) for offset in (0, 1)]

        assert first == again
        assert (shown["stage"], shown["posture"], shown["diff"]) == ("waiting", view.posture, view.diff)
        assert [(page["total"], page["next_offset"]) for page in pages] == [(2, 1), (2, None)]
        assert {page["changes"][0]["id"] for page in pages} == {first, second}
        assert "There is no change" in agent.refusal("show_change", id=foreign)
        assert "limited to other repos" in agent.refusal("submit_change", files=rename, repo="other")
    assert running.branches() == []


def test_an_unknown_token_stops_the_server_from_starting(tmp_path, monkeypatch):
    monkeypatch.setenv("CHANGEGATE_TOKEN", "nobody-has-this")

    with pytest.raises(Forbidden, match="That token is not known"):
        serve(Config(root=tmp_path))
