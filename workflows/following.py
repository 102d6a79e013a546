"""From a proposal to the change's real end."""

from activities.change import Activities
from changegate.model.orders import Inquiry, ReceiptOrder, Withdrawal
from changegate.model.outcome import MergeState
from changegate.model.process import Stage
from changegate.model.review import Phase
from changegate.model.state import Step
from workflows.journal import Journal
from workflows.waiting import Waiting


class Following:
    def __init__(self, journal: Journal, waiting: Waiting) -> None:
        self._journal = journal
        self._waiting = waiting
        self._state = journal.state

    async def watch(self) -> None:
        """One poll: of the pull request while there is one, else of the surfaces or the consumers."""
        state = self._state
        if state.live:
            await self._watch_merge()
        elif state.standing.phase is Phase.EXPAND:
            self._begin_contract_phase()
        elif await self._waiting.pause(self._waiting.next_poll()):
            state.step = Step.LOOK

    async def close(self) -> None:
        state, outcome = self._state, self._state.standing.outcome
        assert state.ending
        why = state.ending_reason
        if state.ending is not Stage.CLEAR:
            if not state.fault:
                await self._journal.record("ending", why)
            if state.live and outcome:
                order = Withdrawal(
                    id=state.id, outcome=outcome, why=f"changegate: this change is {state.ending}."
                )
                await self._journal.call(Activities.withdraw_pull_request, order)
                state.live = False
            receipt = await self._journal.call(
                Activities.write_receipt, ReceiptOrder(id=state.id, status=state.ending)
            )
            self._journal.stand(receipt=receipt)
        elif state.announces:
            # The green status is all that a clear review leaves, so it must land before the end.
            if not state.fault:
                await self._journal.record("ending", why)
            await self._journal.call(Activities.tell_author, state.id)
        state.step, state.fault = Step.DONE, None
        await self._journal.record(state.ending, why)
        if state.ending is Stage.EXPIRED:
            await self._waiting.tell_owners("expired")
        if state.announces and state.ending is not Stage.SUPERSEDED:
            await self._waiting.tell_author()

    async def _watch_merge(self) -> None:
        state = self._state
        inquiry = Inquiry(id=state.id, phase=state.standing.phase, outcome=state.standing.outcome)
        news = await self._journal.ask(Activities.gather_news, inquiry)
        answer_awaited, state.fault, state.asked = state.fault or state.asked, None, False
        if news.superseded:
            state.end(Stage.SUPERSEDED, news.superseded)
        elif news.merge is MergeState.CLOSED:
            state.end(Stage.REJECTED, "The fix was closed without being merged.")
        elif news.merge is MergeState.MERGED:
            await self._merged()
        else:
            if answer_awaited:
                await self._journal.record("watching", "The fix is not merged yet.")
            if await self._waiting.pause(self._waiting.next_poll()):
                state.quiet_polls += 1

    async def _merged(self) -> None:
        state = self._state
        state.live, state.settles_at = False, None
        if state.standing.phase is Phase.EXPAND:
            state.leave_receipt("merged", then=Step.WATCH)
        else:
            state.merged, state.contract_due = True, False
            state.look_again()
        await self._journal.record("merged", "The fix was merged.")

    def _begin_contract_phase(self) -> None:
        self._state.announces = self._state.unannounced = False
        self._journal.stand(phase=Phase.CONTRACT, round=1, outcome=None)
        self._state.look_again()
