"""Real Apprise, posting to a webhook on loopback."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from activities.notifications import notify
from changegate.config.settings import Config
from changegate.runtime import Runtime
from tests.forge.views import DESK, NOW, finding, view

FINDINGS = [
    finding(item="SKU-1"),
    finding(item="SKU-2"),
    finding(item="SKU-3", owner="urn:li:corpuser:finance"),
    finding(item="SKU-4", owner="urn:li:corpuser:lee"),
    finding(item="SKU-5", owner=None),
]


class Inbox(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.tries += 1
        down = self.path in self.server.down
        if not down:
            self.server.got.append((self.path[1:], message["title"], message["message"]))
        self.send_response(500 if down else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def inbox():
    with ThreadingHTTPServer(("127.0.0.1", 0), Inbox) as server:
        server.got, server.down, server.tries = [], set(), 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def tell(inbox, tmp_path):
    def address(name):
        return f"json://user:secret-word@127.0.0.1:{inbox.server_port}/{name}"

    def tell(change, occasion="new", **settings):
        owners = {"growth": address("growth"), "urn:li:corpuser:finance": address("finance")}
        usual = {"owners": owners, "fallback": address("fallback"), "escalation": address("boss")}
        runtime = Runtime(Config(notices=usual | settings, root=tmp_path))  # each call is another worker
        try:
            return notify(runtime, change, occasion)
        finally:
            runtime.close()

    return tell


def test_each_owner_gets_one_message_with_their_own_findings(inbox, tell):
    assert tell(view(findings=FINDINGS)) == []
    items = [(to, [n for n in range(1, 6) if f"SKU-{n}" in body]) for to, _, body in inbox.got]
    assert items == [("growth", [1, 2]), ("finance", [3]), ("fallback", [4]), ("fallback", [5])]
    assert inbox.got[2][1].startswith("[for lee, who has no address]")
    assert inbox.got[3][1].startswith("[unowned]")
    assert all(DESK in body for _, _, body in inbox.got)


def test_a_retry_sends_only_what_failed(inbox, tell):
    inbox.down = {"/fallback"}
    failures = tell(view(findings=FINDINGS))
    assert len(failures) == 2 and "lee" in failures[0] and "secret-word" not in str(failures)
    assert inbox.tries == 3 and "HTTP 500" in failures[0]
    inbox.down = set()
    assert tell(view(findings=FINDINGS)) == tell(view(findings=FINDINGS)) == []
    assert [to for to, _, _ in inbox.got] == ["growth", "finance", "fallback", "fallback"]


def test_two_attempts_at_once_send_one_message(inbox, tell):
    tell(view(id="first"))
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(tell, [view(), view()])) == [[], []]
    assert len(inbox.got) == 2


def test_each_occasion_phase_and_return_to_the_gate_is_told(inbox, tell):
    for occasion in ("new", "remind", "escalate", "expired"):
        tell(view(), occasion)
    tell(view(phase="contract"))
    tell(view(decisions=[{"signal": "approve", "by": "Lee", "at": NOW, "signed": True}]))
    assert [to for to, _, _ in inbox.got] == ["growth", "growth", "boss", "growth", "growth", "growth"]


def test_a_change_with_only_gaps_reaches_the_fallback(inbox, tell):
    tell(view(findings=[], gaps=[{"reason": "No lineage.", "subject": "orders"}]))
    assert [(to, "No lineage." in body) for to, _, body in inbox.got] == [("fallback", True)]


def test_a_missing_or_bad_address_is_reported_and_no_config_is_silent(tell):
    unowned = view(findings=FINDINGS[4:])
    assert "notices.fallback" in tell(unowned, fallback=None)[0]
    assert "not an Apprise URL" in tell(unowned, fallback="nonsense")[0]
    assert tell(unowned, owners={}, fallback=None, escalation=None) == []


def test_outside_text_pings_nobody_and_a_long_list_says_it_is_cut(inbox, tell):
    loud = "<!channel> @everyone"
    tell(view(title=loud, findings=[finding(item=f"{loud} {n}") for n in range(40)]))
    ((_, title, body),) = inbox.got
    assert "<!channel>" not in title + body and "@everyone" not in title + body
    assert "25 more" in body
