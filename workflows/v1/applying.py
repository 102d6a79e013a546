"""From an approval to a verified receipt."""

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError

from activities.follow import gather_news
from activities.patch import patch_and_test
from activities.pull_requests import open_pull_request
from activities.receipts import write_receipt
from changegate.model.orders import Inquiry, Patch, PullRequestOrder, ReceiptOrder
from changegate.model.outcome import MergeState
from changegate.model.review import Phase, Posture
from changegate.model.signals import OUTAGE
from changegate.model.state import Outcome, Verdict
from changegate.review.words import count
from workflows.v1.journal import Journal
from workflows.v1.reviewing import Reviewing
from workflows.v1.state import Step

LAPSED = "The facts or the files moved after the approval"


class Applying:
    def __init__(self, journal: Journal, review: Reviewing) -> None:
        self._journal = journal
        self._review = review
        self._state = journal.state

    async def recheck(self) -> None:
        state, approved = self._state, self._state.approved
        assert approved
        await self._leave_finished_branch()
        fresh = await self._review.look()
        if not fresh:
            return
        self._review.require_whole(fresh)
        if fresh.transient and not approved.transient:
            raise ApplicationError(fresh.outage or fresh.reason, type=OUTAGE)
        if self._holds(approved, fresh):
            state.rechecked, state.step = fresh, Step.PATCH
            if fresh.outline != approved.outline:
                self._review.show(fresh)
            return
        state.approvals, state.fault = [], None
        state.wait_anew()
        await self._review.route(fresh, hold=f"{LAPSED}, so it has lapsed.")
        if not state.ending and not state.standing.dry_run:
            state.leave_receipt("lapsed", then=state.step)

    async def patch_and_test(self) -> None:
        state = self._state
        assert state.approved and state.rechecked
        order = Patch(
            id=state.id,
            standing=state.standing,
            approved=state.approved,
            rechecked=state.rechecked,
            approvals=tuple(state.approvals),
        )
        state.may_have_pushed = state.may_have_pushed or not state.standing.dry_run
        try:
            outcome = await self._journal.call(patch_and_test, order)
        except ActivityError:
            # By the next try the facts may have moved again.
            state.step = Step.RECHECK
            raise
        state.approvals, state.fault, state.live = [], None, state.live or outcome.pushed
        if outcome.pushed or not state.live:
            self._journal.stand(outcome=outcome)
        state.hold = self._why_back_at_gate(outcome)
        if state.standing.dry_run:
            state.step = Step.GATE
        elif outcome.pushed and outcome.has_forge:
            state.step = Step.PULL_REQUEST
        else:
            self._order_receipt(outcome)
        await self._journal.record("patched", _describe(outcome, dry_run=state.standing.dry_run))

    async def open_pull_request(self) -> None:
        state = self._state
        assert state.standing.outcome
        order = PullRequestOrder(id=state.id, outcome=state.standing.outcome)
        outcome = await self._journal.call(open_pull_request, order)
        state.fault, state.unannounced = None, state.announces
        self._journal.stand(outcome=outcome)
        self._order_receipt(outcome)
        await self._journal.record("pull_request", "Opened the pull request.")

    async def write_receipt(self) -> None:
        state = self._state
        order = ReceiptOrder(id=state.id, status=state.receipt_status)
        self._journal.stand(receipt=await self._journal.call(write_receipt, order))
        state.step, state.fault, state.quiet_polls = state.after_receipt, None, 0
        await self._journal.record("receipt", f"Wrote the receipt ({order.status}) and read it back.")

    def _holds(self, approved: Verdict, fresh: Verdict) -> bool:
        """A migration's approval is all or nothing. A price fix's holds edit by edit."""
        if fresh.approvals_needed > len(self._state.approvals):
            return False
        if self._state.standing.phase is not Phase.FIX:
            return fresh.plan == approved.plan
        return fresh.posture is Posture.READY

    async def _leave_finished_branch(self) -> None:
        """A branch that was merged or closed while the rest of its plan waited is not pushed to again."""
        state = self._state
        if state.live:
            inquiry = Inquiry(id=state.id, phase=state.standing.phase, outcome=state.standing.outcome)
            if (await self._journal.ask(gather_news, inquiry)).merge is not MergeState.OPEN:
                state.leave_branch()
                self._journal.stand(round=state.standing.round + 1)

    def _why_back_at_gate(self, outcome: Outcome) -> str | None:
        if self._state.standing.dry_run:
            result = outcome.blocked or "The plan applies."
            return (
                f"Dry run, nothing was pushed or written. {result} An approver with `mutate` makes it real."
            )
        if outcome.blocked:
            return outcome.blocked
        return (
            f"{LAPSED}, for {count(outcome.lapsed, 'edit')}; they wait for a new one."
            if outcome.lapsed
            else None
        )

    def _order_receipt(self, outcome: Outcome) -> None:
        state = self._state
        status = "not_applied" if outcome.blocked else "proposed" if outcome.pushed else "approved"
        state.wait_anew()
        if outcome.blocked or outcome.lapsed:
            state.waiting_since = workflow.now()
            state.leave_receipt(status if outcome.pushed or outcome.blocked else "lapsed", then=Step.GATE)
            return
        assert state.approved
        if state.standing.phase is Phase.EXPAND:
            state.contract_due = state.approved.has_contract
        state.following = True
        state.leave_receipt(status, then=Step.WATCH)


def _describe(outcome: Outcome, *, dry_run: bool) -> str:
    if outcome.blocked:
        return f"Nothing was pushed. {outcome.blocked}"
    if dry_run:
        return "Dry run: patched and tested in a throw-away checkout."
    if not outcome.pushed:
        return "No approved edit was left to make."
    return "Patched and pushed the branch." + (
        "" if outcome.has_forge else " No forge is configured, so there is no pull request."
    )
