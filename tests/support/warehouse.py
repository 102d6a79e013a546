"""Changes to the example warehouse."""

import json

from tests.catalog.metadata import aspect, dataset, fed_by, owned, schema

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


def owned_rename(warehouse):
    change = warehouse.at_gate()
    (unowned,) = (asset for asset in change.impacted if not asset.owners)
    warehouse.signal(change.id, "assign_owner", asset=unowned.urn, owner="ml-platform")
    return warehouse.show(change.id)


def add_latecomer(warehouse):
    late = view_sql(LATE, "select customer_id from public.orders")
    ingest(warehouse, schema(LATE, "customer_id"), late, fed_by(LATE, ORDERS), owned(LATE, "finance"))
