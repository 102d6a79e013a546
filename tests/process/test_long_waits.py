import pytest

from changegate.model.orders import News
from changegate.model.outcome import MergeState
from changegate.service.audit import audit_change, own_key
from changegate.steps import news
from tests.support.running import eventually
from tests.support.shop import only_the_feed, priced

POLLS = 5_000


@pytest.mark.timeout(400)
def test_five_thousand_polls_keep_each_history_short_and_the_audit_spans_the_runs(stack, monkeypatch):
    def tireless(settings):
        only_the_feed(settings)
        settings["timers"] = {"poll": "1ms", "poll_max": "1ms"}

    polls, ask_git = [], news.news

    def quiet_at_first(runtime, inquiry):
        """Spares git 5,000 calls; the workflow and its history are the real ones."""
        polls.append(inquiry)
        return News(merge=MergeState.OPEN) if len(polls) <= POLLS else ask_git(runtime, inquiry)

    monkeypatch.setattr(news, "news", quiet_at_first)
    shop = stack("shop", edit=tireless)
    done = shop.approve(priced(shop, "RIDGE-28", "109.00").id)
    shop.merge(done.branch)
    eventually(lambda: len(polls) > POLLS, 360)
    shop.until(done.id, "resolved")

    audit, document = audit_change(shop.config, done.id, own_key(shop.config))
    lengths = [len(history["events"]) for history in document["histories"]]
    assert sum(lengths) > 10_000 > max(lengths)
    assert audit.ok and [decision.by for decision in audit.decisions] == ["approver"]
