"""What a Temporal Schedule runs for each shop, because deliveries get lost."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from activities.change import Activities
from changegate.model.orders import ReconcileOrder
from changegate.model.signals import RECONCILE_WORKFLOW
from workflows.journal import HEARTBEAT, LONGEST


@workflow.defn(name=RECONCILE_WORKFLOW)
class ReconcileWorkflow:
    @workflow.run
    async def run(self, order: ReconcileOrder) -> str | None:
        """Gives the id of the shop's review, if it has one."""
        return await workflow.execute_activity_method(
            Activities.reconcile,
            order,
            start_to_close_timeout=LONGEST,
            heartbeat_timeout=HEARTBEAT,
            retry_policy=RetryPolicy(maximum_interval=timedelta(minutes=5), maximum_attempts=12),
        )
