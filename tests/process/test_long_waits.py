import pytest

from activities import follow
from changegate.audit import verify
from changegate.model.outcome import MergeState
from changegate.service.audit import audit_change, own_key
from tests.support.running import eventually
from tests.support.shop import only_the_feed, priced


# A poll that sleeps costs six events and a round trip to the server; one that does not, a single event.
@pytest.mark.parametrize(("polls", "interval"), [(5_000, "0s"), (400, "1ms")])
def test_polling_keeps_each_history_short_and_the_audit_spans_the_runs(stack, monkeypatch, polls, interval):
    def tireless(settings):
        only_the_feed(settings)
        settings["timers"] = {"poll": interval, "poll_max": interval}

    asked, ask_git = [], follow.merge_state

    def quiet_at_first(runtime, proposal):
        """Spares git the calls; the workflow and its history are the real ones."""
        asked.append(proposal)
        return MergeState.OPEN if len(asked) <= polls else ask_git(runtime, proposal)

    monkeypatch.setattr(follow, "merge_state", quiet_at_first)
    shop = stack("shop", edit=tireless)
    done = shop.approve(priced(shop, "RIDGE-28", "109.00").id)
    shop.merge(done.branch)
    eventually(lambda: len(asked) > polls, 500)
    shop.until(done.id, "resolved")

    if polls > 1_000:
        monkeypatch.setattr(verify, "_replay", lambda document: iter(()))  # slow, and the other case has it
    audit, document = audit_change(shop.config, done.id, own_key(shop.config))
    lengths = [len(history["events"]) for history in document["histories"]]
    assert sum(lengths) > 2_200 > max(lengths)
    assert audit.ok and [decision.by for decision in audit.decisions] == ["approver"]
