"""From a look at the change to a person's decision."""

from datetime import datetime

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from activities.v1 import trace_assess_draft
from changegate.model.orders import Occasion, ReviewRequest
from changegate.model.process import Stage
from changegate.model.review import Phase, Posture
from changegate.model.signals import OUTAGE
from changegate.model.state import Verdict
from changegate.review.words import count
from workflows.v1.journal import Journal
from workflows.v1.state import Step
from workflows.v1.waiting import OUTAGE_RETRY_AT_MOST, Waiting


class Reviewing:
    def __init__(self, journal: Journal, waiting: Waiting) -> None:
        self._journal = journal
        self._waiting = waiting
        self._state = journal.state

    async def trace_assess_draft(self) -> None:
        state, shown = self._state, self._state.standing.verdict
        routine = shown is not None and not state.asked and not state.fault
        verdict = await self.look(unless=shown.outline if shown and routine else None)
        if state.ending:
            return
        if not verdict:
            state.quiet_polls += 1
            state.step = Step.GATE if state.standing.stage is Stage.WAITING else Step.WATCH
            return
        if state.following:
            self.require_whole(verdict)
        state.quiet_polls, state.asked, state.fault = 0, False, None
        await self.route(verdict)
        if state.step is Step.GATE and verdict.records_posture:
            state.leave_receipt(verdict.posture.lower(), then=Step.GATE)

    async def look(self, unless: str | None = None) -> Verdict | None:
        state = self._state
        order = ReviewRequest(
            id=state.id,
            phase=state.standing.phase,
            attestations=tuple(state.attestations),
            patched=tuple(state.patched),
            unless=unless,
        )
        looked = await self._journal.call(trace_assess_draft, order)
        if looked.superseded:
            state.end(Stage.SUPERSEDED, looked.superseded)
        return looked.verdict

    def require_whole(self, verdict: Verdict) -> None:
        """An outage is a reason to try again, not a verdict that sends a change back to a person."""
        if verdict.transient and verdict.posture is Posture.NEEDS_EVIDENCE:
            raise ApplicationError(verdict.reason, type=OUTAGE)

    async def route(self, verdict: Verdict, hold: str | None = None) -> None:
        """Shows a verdict, and sends the change where that verdict puts it."""
        state = self._state
        self.show(verdict)
        state.hold = hold
        if self._is_done(verdict):
            ending = Stage.RESOLVED if state.troubled else Stage.CLEAR
            state.end(ending, "Looked again, and nothing is wrong." if state.troubled else verdict.reason)
            return
        if verdict.holdouts and not state.merged:
            state.step, state.following = Step.WATCH, True
            state.wait_anew()
            state.hold = f"The old shape is still read by {count(verdict.holdouts, 'consumer')}."
        elif verdict.settle and not hold and (not state.settles_at or workflow.now() < state.settles_at):
            state.step, state.settles_at = Step.SETTLE, state.settles_at or workflow.now() + verdict.settle
            state.hold = f"Giving the surfaces until {state.settles_at:%H:%M:%S} UTC to heal by themselves."
        elif self._only_awaits_others(verdict):
            state.step = Step.WATCH
            state.hold = "What is left can only be fixed elsewhere; looking again until it is."
        else:
            self._send_to_gate(verdict)
        await self._journal.record("assessed", f"{verdict.posture}: {verdict.reason}")

    def show(self, verdict: Verdict) -> None:
        state, shown = self._state, self._state.standing.verdict
        if not shown or shown.plan != verdict.plan:
            state.approvals = [] if state.step is Step.LOOK else state.approvals
            self._journal.stand(narrative=None)
            self._waiting.narrate(verdict if state.step is not Step.PATCH else None)
        self._journal.stand(verdict=verdict)
        state.unannounced = state.announces

    async def let_surfaces_settle(self) -> None:
        state = self._state
        assert state.settles_at
        if (
            await self._waiting.pause(state.settles_at - workflow.now())
            and workflow.now() >= state.settles_at
        ):
            state.look_again()

    async def wait_for_signal(self) -> None:
        state, timers = self._state, self._state.timers
        verdict = state.standing.verdict
        assert verdict and state.waiting_since
        since = state.waiting_since
        due: dict[Occasion, datetime] = {
            "new": since,
            "remind": since + timers.remind,
            "escalate": since + timers.escalate,
        }
        if not state.troubled and verdict.transient:
            del due["new"]
        upcoming = {occasion: at for occasion, at in due.items() if occasion not in state.notices}
        expires = since + timers.expire
        now = workflow.now()
        if now >= expires and not state.inbox:
            state.end(Stage.EXPIRED, "Nobody decided in time.")
        elif overdue := [occasion for occasion, at in upcoming.items() if at <= now and not state.inbox]:
            await self._waiting.tell_owners(overdue[0])
        else:
            wake = min([expires, *upcoming.values()]) - now
            polls = verdict.transient or verdict.report_only or verdict.holdouts or state.live
            poll = self._waiting.next_poll(OUTAGE_RETRY_AT_MOST if verdict.transient else None)
            if await self._waiting.pause(min(wake, poll) if polls else wake) and polls:
                state.step = Step.LOOK

    def _is_done(self, verdict: Verdict) -> bool:
        """A migration is done when nobody reads the old shape and no contract step is left to make."""
        state = self._state
        if state.standing.phase is Phase.CONTRACT and verdict.posture is Posture.READY:
            return not (verdict.holdouts or verdict.gaps or state.contract_due)
        return verdict.posture is Posture.CLEAR

    def _only_awaits_others(self, verdict: Verdict) -> bool:
        state = self._state
        approved_without_files = state.following and not state.merged and state.standing.phase is Phase.FIX
        return approved_without_files and verdict.posture is Posture.READY and not verdict.has_files

    def _send_to_gate(self, verdict: Verdict) -> None:
        state = self._state
        if state.merged:
            left = "not everything is right yet" if verdict.severity else "gaps remain: close or attest them"
            state.hold = f"The fix was merged, but {left}."
            self._journal.stand(round=state.standing.round + 1)
        elif verdict.transient and not state.hold:
            state.hold = verdict.outage
        state.troubled = state.troubled or verdict.severity is not None
        state.step, state.merged, state.following = Step.GATE, False, False
        if state.troubled:
            state.settles_at = state.settles_at or workflow.now()
        state.waiting_since = state.waiting_since or workflow.now()
