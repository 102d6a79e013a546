import asyncio
import copy
import json
import sqlite3
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from changegate.approval import signing
from changegate.audit import verify as verifying
from changegate.audit.export import export
from changegate.audit.parts import part_digests
from changegate.model.catalog import Receipt
from changegate.recovery import recover
from changegate.service.audit import audit_change, audit_file, own_key
from changegate.store import retention
from tests.support.running import archived, eventually, start
from tests.support.shop import only_the_feed, priced


def problems(audit):
    return " ".join(problem for check in audit.checks for problem in check.problems)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A resolved change's export and key; every server is gone by the time that a test gets them."""
    with start("shop", folder=tmp_path_factory.mktemp("audited")) as shop:
        key = own_key(shop.config)
        done = shop.approve(shop.at_gate().id, by="first-approver")
        while_open, _ = audit_change(shop.config, done.id, key)
        assert (while_open.ok, while_open.state) == (True, "open"), problems(while_open)
        shop.merge(done.branch)
        eventually(lambda: archived(shop, done.id))
        document = asyncio.run(export(shop.runtime, shop.changes.workflows, done.id))
    return document, key


@pytest.fixture
def without_replay(monkeypatch):
    """Replay takes seconds, and accepts most of these edits anyway."""
    monkeypatch.setattr(verifying, "_replay", lambda document: iter(()))


def test_the_untouched_file_holds_with_no_server(exported):
    document, key = exported
    audit = audit_file("export.json", json.dumps(document).encode(), key)
    assert (audit.ok, audit.state, audit.stage) == (True, "closed", "resolved"), problems(audit)
    assert [(decision.by, decision.signal) for decision in audit.decisions] == [("first-approver", "approve")]


def replacing(old, new, section=None):
    def edit(document):
        part = {section: document[section]} if section else document
        assert old in json.dumps(part)
        document.update(json.loads(json.dumps(part).replace(old, new)))

    return edit


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (replacing("109.00", "99.00"), "`change` was altered"),
        (replacing("109.00", "99.00", "evidence"), "recomputes"),
        (replacing("89.00 USD", "109.00 USD", "files"), "`files "),
        (
            replacing("first-approver", "someone-else", "chain"),
            "text is 'someone-else approved",
        ),
        (replacing("first-approver", "someone-else", "histories"), "workflow execution signaled"),
        (replacing('"stage": "resolved"', '"stage": "rejected"'), "workflow execution completed"),
        (lambda document: document["chain"].pop(), "which the chain lacks"),
        (lambda document: document["histories"][-1]["events"].pop(), "its tail was cut"),
        (lambda document: document.update(state="open"), "`state` was altered"),
        (lambda document: document.pop("seal"), "seal is missing"),
        (lambda document: document.pop("chain"), "malformed"),
    ],
)
def test_each_edit_is_caught_and_named(exported, without_replay, edit, named):
    document = copy.deepcopy(exported[0])
    edit(document)
    audit = audit_file("export.json", json.dumps(document).encode(), exported[1])
    assert not audit.ok
    assert named in problems(audit)


def test_a_file_that_is_cut_short_or_sealed_by_a_stranger_does_not_hold(exported, without_replay):
    document, key = exported
    assert "cut short" in problems(audit_file("export.json", json.dumps(document).encode()[:-500], key))

    forged = {**document, "id": "another"}
    parts = part_digests(forged)
    forged["seal"] = {
        "parts": parts,
        "signature": signing.sign(Ed25519PrivateKey.generate(), signing.SEAL, parts),
    }
    assert "not made with this key" in problems(audit_file("export.json", json.dumps(forged).encode(), key))


def test_a_history_that_took_another_course_does_not_replay(exported):
    document = copy.deepcopy(exported[0])
    replacing('"name": "patch_and_test"', '"name": "write_receipt"', "histories")(document)
    assert "does not replay" in problems(
        audit_file("export.json", json.dumps(document).encode(), exported[1])
    )


def test_an_older_rules_version_is_said_and_is_no_tampering(exported, without_replay, monkeypatch):
    monkeypatch.setattr(verifying, "RULES_VERSION", verifying.RULES_VERSION + 1)
    audit = audit_file("export.json", json.dumps(exported[0]).encode(), exported[1])
    assert audit.ok
    assert any("rules version" in note for check in audit.checks for note in check.notes)


def test_an_edited_store_or_receipt_is_caught_and_retention_is_not_mistaken_for_one(stack, without_replay):
    def edit(settings):
        only_the_feed(settings)
        settings["store"] = {"keep_evidence": "1ms"}

    shop = stack("shop", edit=edit)
    key, change, waiting = (
        own_key(shop.config),
        priced(shop, "RIDGE-28", "109.00"),
        priced(shop, "BASIN-750", "26.00"),
    )
    shop.signal(change.id, "reject", by="first-approver")
    eventually(lambda: archived(shop, change.id))

    retention.prune(shop.runtime.db, timedelta(0))
    audit, document = audit_change(shop.config, change.id, key)
    assert (audit.ok, document["evidence"]) == (True, {})
    assert audit_change(shop.config, waiting.id, key)[1]["files"]

    shop.runtime.catalog.write_receipt(
        Receipt(id=f"changegate-{change.id}", title="t", text="t", status="resolved", evidence_hash="0")
    )
    with sqlite3.connect(shop.config.state_dir / "store.db") as store:
        store.execute("UPDATE transitions SET body = replace(body, 'first-approver', 'someone-else')")
    found = problems(audit_change(shop.config, change.id, key)[0])
    assert "does not match its hash" in found
    assert "chain head" in found


def test_a_terminated_workflow_does_not_look_open_for_ever(stack):
    shop = stack("shop", edit=only_the_feed)
    change = priced(shop, "RIDGE-28", "109.00")

    async def terminate():
        await (await shop.changes.workflows.client()).get_workflow_handle(change.id).terminate()

    asyncio.run(terminate())
    asyncio.run(recover(shop.runtime, shop.changes.workflows))
    assert "terminated" in shop.until(change.id, "expired").cause
    assert audit_change(shop.config, change.id, own_key(shop.config))[0].ok
