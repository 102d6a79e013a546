"""What a Temporal Schedule runs for each shop, because deliveries get lost."""

from temporalio import workflow

from activities.intake import reconcile
from changegate.model.orders import ReconcileOrder
from changegate.model.signals import RECONCILE_WORKFLOW
from workflows.calls import start


@workflow.defn(name=RECONCILE_WORKFLOW)
class ReconcileWorkflow:
    @workflow.run
    async def run(self, order: ReconcileOrder) -> str | None:
        """Gives the id of the shop's review, if it has one."""
        return await start(reconcile, order)
