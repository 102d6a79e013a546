"""One workflow for every change, price or schema. Its id is the change's id."""

from collections.abc import Sequence
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ActivityError, ApplicationError

from activities.record import note_closing_run
from changegate.model import signals
from changegate.model.state import Standing
from workflows.v1.applying import Applying
from workflows.v1.following import Following
from workflows.v1.journal import UNTIL_IT_WORKS, Journal, fault_of
from workflows.v1.reviewing import Reviewing
from workflows.v1.state import Incoming, State, Step
from workflows.v1.waiting import Waiting

# Temporal warns at 10,240 events. A short history also replays quickly after a worker is lost.
LONGEST_HISTORY = 2_000
MOST_STEPS = 1_000


@workflow.defn(name=signals.V1_WORKFLOW)
class ChangeWorkflow:
    @workflow.init
    def __init__(self, state: State) -> None:
        self._state = state
        self._journal = Journal(state)
        self._waiting = Waiting(self._journal)

    @workflow.run
    async def run(self, state: State) -> Standing:
        review = Reviewing(self._journal, self._waiting)
        apply = Applying(self._journal, review)
        follow = Following(self._journal, self._waiting, review)
        # In the order of a change that goes straight through. Each step names the next one in the state,
        # so that a step can send the change back, and a new run can go on from any of them.
        process = {
            Step.LOOK: review.trace_assess_draft,
            Step.SETTLE: review.let_surfaces_settle,
            Step.GATE: review.wait_for_signal,
            Step.RECHECK: apply.recheck,
            Step.PATCH: apply.patch_and_test,
            Step.PULL_REQUEST: apply.open_pull_request,
            Step.RECEIPT: apply.write_receipt,
            Step.WATCH: follow.watch,
            Step.CLOSE: follow.close,
        }
        for _ in range(MOST_STEPS):
            if state.step is Step.DONE or self._history_is_long():
                break
            try:
                await process[state.step]()
            except (ActivityError, ApplicationError) as error:
                await self._waiting.sit_out(fault_of(error))

        self._waiting.narrate(None)
        await self._journal.call(note_closing_run, state.id, retry=UNTIL_IT_WORKS)
        if state.step is not Step.DONE:
            workflow.continue_as_new(state)
        await self._waiting.refuse_the_rest()
        return state.standing

    def _history_is_long(self) -> bool:
        info = workflow.info()
        return info.is_continue_as_new_suggested() or info.get_current_history_length() > LONGEST_HISTORY

    # Handlers take any arguments and only queue them: one that raised would jam the workflow for good.

    @workflow.signal(name=signals.APPROVE)
    def approve(self, *arguments: Any) -> None:
        self._receive(signals.APPROVE, arguments)

    @workflow.signal(name=signals.REJECT)
    def reject(self, *arguments: Any) -> None:
        self._receive(signals.REJECT, arguments)

    @workflow.signal(name=signals.ASSIGN_OWNER)
    def assign_owner(self, *arguments: Any) -> None:
        self._receive(signals.ASSIGN_OWNER, arguments)

    @workflow.signal(name=signals.ATTEST)
    def attest(self, *arguments: Any) -> None:
        self._receive(signals.ATTEST, arguments)

    @workflow.signal(name=signals.RECHECK)
    def recheck(self, *arguments: Any) -> None:
        self._receive(signals.RECHECK, arguments)

    @workflow.signal(dynamic=True)
    def other(self, name: str, arguments: Sequence[RawValue]) -> None:
        if name == signals.NUDGE:
            self._state.nudged = True
        else:
            self._receive(name, ())

    @workflow.query(name=signals.STATE_QUERY)
    def standing(self) -> Standing:
        return self._state.standing

    def _receive(self, name: str, arguments: Sequence[Any]) -> None:
        self._state.inbox.append(Incoming.of(name, arguments))
