from changegate.setup.examples import write_example
from tests.catalog.metadata import fed_by
from tests.support.processes import quicken, up
from tests.support.warehouse import (
    LATE,
    ORDERS,
    REVENUE,
    VALUE,
    add_latecomer,
    held_by,
    ingest,
    owned_rename,
    view_sql,
)


def test_a_rename_goes_from_expand_to_contract_across_a_restart_and_a_late_consumer_holds_it(tmp_path):
    write_example("warehouse", tmp_path)
    quicken(tmp_path)
    with up(tmp_path) as warehouse:
        change = owned_rename(warehouse)
        expand = warehouse.approve(change.id).branch
        warehouse.merge(expand)
        held_by(warehouse, change.id, VALUE, REVENUE)

        moved = "select buyer_id as customer_id, count(*) as orders, sum(total) as spent from public.orders"
        ingest(warehouse, view_sql(VALUE, f"{moved} group by 1"), fed_by(VALUE, ORDERS))
        held_by(warehouse, change.id, REVENUE)
        warehouse.kill_everything()

    with up(tmp_path) as warehouse:
        joined = "from public.orders o join public.customers c on c.id = o.buyer_id group by 1"
        ingest(warehouse, view_sql(REVENUE, f"select c.country, sum(o.total) as revenue {joined}"))
        due = warehouse.until(change.id, "waiting", lambda view: view.plan)
        assert (due.phase, warehouse.branches()) == ("contract", [expand])
        assert "DROP COLUMN" in due.diff

        add_latecomer(warehouse)
        warehouse.signal(change.id, "approve", plan=due.plan)
        held_by(warehouse, change.id, LATE)
        assert warehouse.branches() == [expand]

        warehouse.signal(change.id, "attest", subject=LATE, note="It is being retired.")
        warehouse.until(change.id, "waiting", lambda view: view.plan)
        contract = warehouse.approve(change.id)
        assert warehouse.branches() == [expand, contract.branch]

        warehouse.merge(contract.branch)
        ended = warehouse.until(change.id, "resolved")
        assert warehouse.runtime.catalog.read_receipt(ended.receipt)["status"] == "resolved"
        assert "changegate:remediated" in warehouse.runtime.catalog.trace(ORDERS, []).assets[ORDERS].labels
