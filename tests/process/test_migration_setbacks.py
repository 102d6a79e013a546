import time

from tests.catalog.metadata import aspect, standing
from tests.support.warehouse import LATE, ORDERS, REVENUE, VALUE, add_latecomer, held_by, ingest, owned_rename


def test_a_migration_that_turns_critical_after_one_approval_needs_the_second(stack):
    warehouse = stack(
        "warehouse", edit=lambda settings: settings.update(approval={"two_approvers_from": "critical"})
    )
    change = owned_rename(warehouse)
    assert change.approvals_needed == 1
    ingest(warehouse, standing(VALUE, criticality="critical"))

    back = warehouse.approve(change.id)
    assert (back.stage, back.approvals_needed, warehouse.branches()) == ("waiting", 2, [])


def test_lineage_that_vanishes_drafts_no_contract_step(stack):
    warehouse = stack("warehouse")
    change = owned_rename(warehouse)
    warehouse.merge(warehouse.approve(change.id).branch)
    held_by(warehouse, change.id, VALUE, REVENUE)

    views = [node.urn for node in change.graph.nodes if node.kind == "dataset" and node.urn != ORDERS]
    ingest(warehouse, *(aspect(urn, "upstreamLineage", upstreams=[]) for urn in views))

    blind = warehouse.until(change.id, "waiting")
    assert (blind.posture, blind.diff) == ("NEEDS_EVIDENCE", None)


def test_time_spent_waiting_for_a_late_consumer_does_not_expire_the_contract_step(stack):
    warehouse = stack("warehouse", edit=lambda settings: settings["timers"].update(expire="8s"))
    change = owned_rename(warehouse)
    warehouse.merge(warehouse.approve(change.id).branch)
    for holdout in held_by(warehouse, change.id, VALUE, REVENUE).holdouts:
        warehouse.signal(change.id, "attest", subject=holdout, note="It has moved.")
    warehouse.until(change.id, "waiting")
    add_latecomer(warehouse)
    warehouse.signal(change.id, "recheck")
    held_by(warehouse, change.id, LATE)
    time.sleep(8)

    warehouse.signal(change.id, "attest", subject=LATE, note="It is retired.")
    assert warehouse.approve(change.id).stage == "proposed"


def test_a_change_that_is_clear_on_somebodys_word_leaves_a_receipt(stack):
    warehouse = stack("warehouse")
    change = warehouse.at_gate(("change.sql", b"ALTER TABLE unheard_of DROP COLUMN x;"))
    warehouse.signal(change.id, "attest", subject="unheard_of", note="A scratch table.")
    ended = warehouse.until(change.id, "clear")
    assert warehouse.runtime.catalog.read_receipt(ended.receipt)["status"] == "clear"
