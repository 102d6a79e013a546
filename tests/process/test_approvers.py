"""Who may decide, and how the record knows who did."""

import pytest

from changegate.errors import Forbidden
from tests.support.shop import only_the_feed, priced

CAN = {
    "lead": ["approve", "mutate"],
    "deputy": ["approve", "mutate"],
    "trainee": ["approve"],
    "viewer": ["view"],
    "outsider": ["admin"],
}
TOKEN = {name: f"token-of-the-{name}" + "x" * 8 for name in CAN}


def with_users(**policy):
    def edit(settings):
        only_the_feed(settings)
        settings["users"] = {name: {"token": TOKEN[name], "can": can} for name, can in CAN.items()}
        settings["users"]["outsider"]["shops"] = ["another.myshopify.com"]
        settings["approval"] = policy

    return edit


def signed(shop, name, change, signal="approve"):
    from changegate.config.people import user

    return shop.changes.sign(
        user(shop.config, name), change.id, signal, {"plan": change.plan} if signal == "approve" else {}
    )


def test_bare_copied_altered_and_replayed_signals_are_refused_and_recorded(stack):
    shop = stack("shop", edit=with_users())
    change, other = priced(shop, "RIDGE-28", "109.00"), priced(shop, "BASIN-750", "26.00")
    good, dry = signed(shop, "lead", change), signed(shop, "trainee", change)
    shop.bare_signal(change.id, "approve", dry)
    shop.until(change.id, "waiting", lambda view: view.dry_run)

    attempts = [
        {"by": "lead", "plan": change.plan},
        signed(shop, "lead", other.model_copy(update={"plan": change.plan})),
        {**good, "by": "deputy", "nonce": "another"},
        {**good, "nonce": "yet another", "signature": "not base64"},
        dry,
    ]
    for payload in attempts:
        shop.bare_signal(change.id, "approve", payload)
    shop.bare_signal(
        change.id,
        "reject",
        {key: value for key, value in signed(shop, "lead", change).items() if key != "plan"},
    )
    refused = shop.until(change.id, "waiting", lambda view: len(view.refusals) == len(attempts) + 1)
    assert "must be signed" in refused.refusals[0].reason
    assert "not for this change" in refused.refusals[1].reason
    assert shop.branches() == []

    shop.bare_signal(change.id, "approve", good)
    decision = shop.until(change.id, "proposed").decisions[-1]
    assert (decision.by, decision.signed, decision.authenticated) == ("lead", True, True)


def test_an_approver_without_mutate_makes_a_dry_run(stack):
    def edit(settings):
        test = settings["repos"]["shop"]["test"]
        surfaces = dict(next(iter(settings["shops"].values())))
        with_users()(settings)
        settings["repos"]["shop"]["test"] = test
        settings["shops"] = dict.fromkeys(settings["shops"], surfaces)

    shop = stack("shop", edit=edit)
    change = shop.at_gate()

    dry = shop.approve(change.id, token=TOKEN["trainee"])

    assert (dry.stage, dry.dry_run, dry.tests.after.passed) == ("waiting", True, 7)
    assert "Dry run" in dry.cause
    assert (dry.branch, dry.receipt, shop.branches()) == (None, None, [])
    assert shop.runtime.catalog.read_receipt(f"urn:li:document:changegate-{change.id}") is None
    with pytest.raises(Forbidden, match="mutate"):
        shop.signal(change.id, "assign_owner", token=TOKEN["trainee"], asset="AI manifest", owner="growth")

    real = shop.approve(change.id, token=TOKEN["lead"])
    assert (real.stage, real.dry_run) == ("proposed", False)


def test_a_severe_change_needs_two_different_listed_approvers(stack):
    shop = stack("shop", edit=with_users(two_approvers_from="high", approvers=["lead", "deputy"]))
    change = priced(shop, "RIDGE-28", "109.00")

    assert shop.approve(change.id, token=TOKEN["lead"]).stage == "waiting"
    assert shop.signal(change.id, "approve", token=TOKEN["lead"], plan=change.plan).result == "refused"
    with pytest.raises(Forbidden, match="list of approvers"):
        shop.approve(change.id, token=TOKEN["trainee"])
    assert shop.approve(change.id, token=TOKEN["deputy"]).stage == "proposed"


def test_trusting_temporal_accepts_a_bare_signal_as_self_declared(stack):
    shop = stack("shop", edit=with_users(trust_temporal=True))
    change = priced(shop, "RIDGE-28", "109.00")

    for name in ("viewer", "lead"):
        shop.bare_signal(change.id, "approve", {"by": name, "plan": change.plan})

    done = shop.until(change.id, "proposed")
    assert [(d.by, d.signed, d.authenticated) for d in done.decisions] == [("lead", False, False)]


def test_the_api_holds_each_token_to_its_capabilities_and_shops(stack):
    shop = stack("shop", edit=with_users())
    body = (shop.folder / "change.json").read_bytes()
    assert shop.http.post("/api/changes", content=body).status_code == 401
    assert shop.api("GET", "/api/changes", "a-token-that-nobody-has").status_code == 401
    for name in ("viewer", "outsider"):
        assert shop.api("POST", "/api/changes", TOKEN[name], content=body).status_code == 403
    assert shop.api("POST", "/api/changes", content=b"{").status_code == 400
    assert shop.api("POST", "/api/changes", content=b" " * 5_000_001).status_code == 413

    started = shop.api("POST", "/api/changes", json={"files": [{"name": "c.json", "content": body.decode()}]})
    change = shop.until(started.json()["id"], "waiting")
    path, approval = f"/api/changes/{change.id}", {"plan": change.plan}

    assert shop.api("GET", path, TOKEN["viewer"]).json()["plan"] == change.plan
    assert shop.api("GET", path, TOKEN["outsider"]).status_code == 404
    assert shop.api("GET", "/api/changes", TOKEN["outsider"]).json()["total"] == 0
    statuses = [
        shop.api("POST", f"{path}/approve", token, json=approval).status_code
        for token in (TOKEN["viewer"], TOKEN["outsider"], shop.token)
    ]
    assert statuses == [403, 404, 403]
    assert (
        shop.api("POST", f"{path}/approve", TOKEN["lead"], json={**approval, "by": "deputy"}).status_code
        == 403
    )
    assert shop.api("POST", f"{path}/approve", TOKEN["lead"], json={"plan": "f" * 8}).status_code == 409
    assert shop.api("POST", f"{path}/approve", TOKEN["lead"], json=approval).json()["result"] == "accepted"
