"""From a proposal to the change's real end."""

from activities.follow import gather_news
from activities.pull_requests import withdraw_fix
from activities.receipts import write_receipt
from activities.v1 import tell_author
from changegate.model.orders import Inquiry, ReceiptOrder, Withdrawal
from changegate.model.outcome import MergeState
from changegate.model.process import Stage
from changegate.model.review import Phase, Posture
from workflows.v1.journal import Journal
from workflows.v1.reviewing import Reviewing
from workflows.v1.state import Step
from workflows.v1.waiting import Waiting


class Following:
    def __init__(self, journal: Journal, waiting: Waiting, review: Reviewing) -> None:
        self._review = review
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
        state = self._state
        assert state.ending
        why = state.ending_reason
        leaves_receipt = state.ending is not Stage.CLEAR or bool(state.attestations)
        if (leaves_receipt or state.announces) and not state.fault:
            await self._journal.record("ending", why)
        if state.may_have_pushed:
            order = Withdrawal(
                id=state.id, standing=state.standing, why=f"changegate: this change is {state.ending}."
            )
            await self._journal.call(withdraw_fix, order)
            state.live = state.may_have_pushed = False
        if leaves_receipt:
            receipt = await self._journal.call(write_receipt, ReceiptOrder(id=state.id, status=state.ending))
            self._journal.stand(receipt=receipt)
        if state.announces and state.ending is Stage.CLEAR:
            # The green status is all that a clear review leaves, so it must land before the end.
            await self._journal.call(tell_author, state.id)
        state.step, state.fault = Step.DONE, None
        await self._journal.record(state.ending, why)
        if state.ending is Stage.EXPIRED:
            await self._waiting.tell_owners("expired")
        if state.announces and state.ending is not Stage.SUPERSEDED:
            await self._waiting.tell_author()

    async def _watch_merge(self) -> None:
        state = self._state
        inquiry = Inquiry(id=state.id, phase=state.standing.phase, outcome=state.standing.outcome)
        news = await self._journal.ask(gather_news, inquiry)
        if news.superseded:
            state.end(Stage.SUPERSEDED, news.superseded)
        elif news.merge is MergeState.CLOSED:
            state.end(Stage.REJECTED, "The fix was closed without being merged.")
        elif news.merge is MergeState.MERGED:
            await self._merged()
        elif state.asked or state.fault:
            await self._look_meanwhile()
        elif await self._waiting.pause(self._waiting.next_poll()):
            state.quiet_polls += 1

    async def _look_meanwhile(self) -> None:
        """Somebody may have put things right without our fix."""
        state = self._state
        verdict = await self._review.look() if state.asked else None
        state.asked, state.fault = False, None
        if verdict:
            self._review.show(verdict)
        if verdict and verdict.posture is Posture.CLEAR and state.standing.phase is Phase.FIX:
            state.end(Stage.RESOLVED, "Looked again, and nothing is wrong, so the fix is not needed.")
        elif not state.ending:
            await self._journal.record("watching", "The fix is not merged yet.")

    async def _merged(self) -> None:
        state = self._state
        state.leave_branch()
        state.settles_at, state.fault = None, None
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
