"""Keeps one pull request's reviews in line with its deliveries. A slow one delays no other."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow

from activities.intake import read_pull_request
from changegate.model import signals
from changegate.model.orders import PullRequestName
from workflows.calls import start


@workflow.defn(name=signals.PULL_REQUEST_WORKFLOW)
class PullRequestWorkflow:
    def __init__(self) -> None:
        self._delivered = False

    @workflow.run
    async def run(self, pull: PullRequestName) -> None:
        while not workflow.info().is_continue_as_new_suggested():
            self._delivered = False
            retry_in: timedelta | None = await start(read_pull_request, pull)
            if retry_in is None and not self._delivered:
                return
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._delivered, timeout=retry_in)
        workflow.continue_as_new(pull)

    @workflow.signal(name=signals.NUDGE)
    def delivered(self) -> None:
        self._delivered = True
