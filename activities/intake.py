"""Before any review: reads a whole shop, or a pull request, and opens the changes that it calls for."""

from datetime import timedelta

from temporalio.common import RetryPolicy

from activities.definition import defn
from changegate.kinds.commerce import reconcile as shops
from changegate.model.orders import ReconcileOrder
from changegate.runtime import Runtime


@defn(timedelta(hours=12), RetryPolicy(maximum_interval=timedelta(minutes=5), maximum_attempts=12))
def reconcile(runtime: Runtime, order: ReconcileOrder) -> str | None:
    return shops.reconcile(runtime, order.shop)
