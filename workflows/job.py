"""Has a worker do what the starter may not: a submission or a check that runs a repo's command."""

from temporalio import workflow

from activities.intake import run_job
from changegate.model.signals import JOB_WORKFLOW
from workflows.calls import start


@workflow.defn(name=JOB_WORKFLOW)
class JobWorkflow:
    @workflow.run
    async def run(self, job: str) -> str:
        """Takes and gives the digests of stored values, which may be large."""
        return await start(run_job, job)
