import json

from changegate.service.examples import write_example
from tests.catalog.metadata import aspect, dataset, fed_by, owned, schema
from tests.support.processes import quicken, up

ORDERS = dataset("warehouse.public.orders")
VALUE = dataset("warehouse.analytics.customer_value")
REVENUE = dataset("warehouse.analytics.revenue_by_country")
LATE = dataset("warehouse.analytics.latecomer")


def ingest(warehouse, *aspects):
    file = warehouse.folder / "news.json"
    file.write_text(json.dumps(aspects))
    warehouse.runtime.catalog.load(file)


def view_sql(urn, sql):
    return aspect(urn, "viewProperties", materialized=False, viewLanguage="SQL", viewLogic=sql)


def held_by(warehouse, change_id, *holdouts):
    return warehouse.until(change_id, "proposed", lambda view: set(view.holdouts) == set(holdouts))


def test_a_rename_goes_from_expand_to_contract_across_a_restart_and_a_late_consumer_holds_it(tmp_path):
    write_example("warehouse", tmp_path)
    quicken(tmp_path)
    with up(tmp_path) as warehouse:
        change = warehouse.at_gate()
        (unowned,) = (asset for asset in change.impacted if not asset.owners)
        warehouse.signal(change.id, "assign_owner", asset=unowned.urn, owner="ml-platform")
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

        late = view_sql(LATE, "select customer_id from public.orders")
        ingest(warehouse, schema(LATE, "customer_id"), late, fed_by(LATE, ORDERS), owned(LATE, "finance"))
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
