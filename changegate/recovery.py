"""Reconciles the store with Temporal. The store is the record, so workflows are started again from it."""

import asyncio
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from sqlmodel import Session, col, select
from temporalio.client import WorkflowExecution, WorkflowExecutionStatus

from changegate.client import RESUMED, Workflows, is_running
from changegate.errors import NotFound
from changegate.kinds.registry import first_standing
from changegate.model import signals
from changegate.model.process import OPEN_STAGES, Stage
from changegate.model.review import Attestation, Phase
from changegate.model.shapes import REPORT
from changegate.model.state import Ending, Progress, Resumption, Standing, Step, Transition
from changegate.runtime import Runtime
from changegate.store import blobs, runs, transitions, unconfirmed_effects
from changegate.store.changes import ChangeRecord
from changegate.store.database import now
from changegate.store.leases import lease

# A workflow sends its last notices after it has recorded the ending.
LAST_NOTICES = timedelta(hours=1)
# A resumed run that fails this soon would fail again, so it is left for a while, where `doctor` shows it.
FAILS_AT_ONCE = timedelta(minutes=1)

_ENDED_BY_SOMEBODY = (WorkflowExecutionStatus.TERMINATED, WorkflowExecutionStatus.CANCELED)


class Mismatch(StrEnum):
    LOST = "lost"
    CUT_SHORT = "cut_short"
    LATE_EFFECT = "late_effect"
    OUTLIVED = "outlived"
    UNKNOWN = "unknown"


_IN_WORDS = {
    Mismatch.LOST: "open, and no workflow carries it on",
    Mismatch.CUT_SHORT: "open, and somebody ended its workflow",
    Mismatch.LATE_EFFECT: "a step went on after it was given up",
    Mismatch.OUTLIVED: "ended, and its workflow still runs",
    Mismatch.UNKNOWN: "running in Temporal, and not in the store",
}


@dataclass(frozen=True)
class Difference:
    change_id: str
    mismatch: Mismatch
    run: WorkflowExecution | None

    def __str__(self) -> str:
        return f"{self.change_id} ({_IN_WORDS[self.mismatch]})"


async def differences(runtime: Runtime, workflows: Workflows) -> list[Difference]:
    running = await workflows.running()
    expected, unconfirmed = await asyncio.to_thread(_expected, runtime)
    found = []
    for change_id in sorted(running.symmetric_difference(expected) | unconfirmed):
        # Temporal is asked first: a workflow records its ending before it completes.
        run = await workflows.describe(change_id)
        if mismatch := await asyncio.to_thread(_mismatch, runtime, change_id, run):
            found.append(Difference(change_id, mismatch, run))
    return found


async def recover(runtime: Runtime, workflows: Workflows) -> list[Difference]:
    """Gives what it found. An unknown workflow can do nothing and is left alone: the store may be wrong."""
    with ExitStack() as held:
        await asyncio.to_thread(held.enter_context, lease(runtime.db, "recovery"))
        found = await differences(runtime, workflows)
        for difference in found:
            if difference.mismatch is Mismatch.OUTLIVED:
                await workflows.terminate(difference.change_id, "The change has ended in changegate's store.")
            elif difference.mismatch is Mismatch.LATE_EFFECT and is_running(difference.run):
                with suppress(NotFound):
                    await workflows.signal(difference.change_id, signals.NUDGE)
            elif difference.mismatch is not Mismatch.UNKNOWN and not _failed_at_once(difference.run):
                began = now()
                record, progress = await asyncio.to_thread(_from_the_store, runtime, difference)
                await workflows.start(progress, record.kind, record.title)
                if progress.standing.ending:
                    await asyncio.to_thread(unconfirmed_effects.forget_all, runtime.db, record.id, began)
    return found


def _expected(runtime: Runtime) -> tuple[set[str], set[str]]:
    started = select(col(ChangeRecord.id)).where(col(ChangeRecord.started))
    with runtime.db.read() as session:
        return (
            set(session.exec(started.where(col(ChangeRecord.stage).in_(OPEN_STAGES)))),
            unconfirmed_effects.changes_with_one(session),
        )


def _mismatch(runtime: Runtime, change_id: str, run: WorkflowExecution | None) -> Mismatch | None:
    with runtime.db.read() as session:
        record = session.get(ChangeRecord, change_id)
        unconfirmed = change_id in unconfirmed_effects.changes_with_one(session)
        late = unconfirmed_effects.is_noted(session, change_id, unconfirmed_effects.LATE)
    if not record:
        return Mismatch.UNKNOWN if is_running(run) else None
    ended = Stage(record.stage).ended
    if is_running(run) and not ended:
        return Mismatch.LATE_EFFECT if late else None
    if is_running(run):
        assert run
        return Mismatch.OUTLIVED if max(record.updated_at, run.start_time) < now() - LAST_NOTICES else None
    if ended:
        return Mismatch.LATE_EFFECT if unconfirmed else None
    if run and run.status is WorkflowExecutionStatus.CONTINUED_AS_NEW:
        return None
    return Mismatch.CUT_SHORT if run and run.status in _ENDED_BY_SOMEBODY else Mismatch.LOST


def _failed_at_once(run: WorkflowExecution | None) -> bool:
    if not (run and run.close_time and run.status is WorkflowExecutionStatus.FAILED):
        return False
    lately = run.close_time > now() - LAST_NOTICES
    return lately and RESUMED in run.raw_info.memo.fields and run.close_time - run.start_time < FAILS_AT_ONCE


def _from_the_store(runtime: Runtime, difference: Difference) -> tuple[ChangeRecord, Progress]:
    with runtime.db.write() as session:
        if difference.run:
            runs.closing(session, difference.change_id, difference.run.run_id)
    with runtime.db.read() as session:
        record = session.get_one(ChangeRecord, difference.change_id)
        history = [row.transition for row in transitions.rows_of(session, record.id)]
        attestations = _attestations(session, history)
    last = history[-1].standing.completed() if history else first_standing(record.kind)
    standing, resumed = _resumed(difference, last, history)
    approvals = {
        given.by: given
        for given in (step.decision for step in history)
        if given
        and given.signal == signals.APPROVE
        and given.by in standing.approved_by
        and not given.dry_run
    }
    return record, Progress(
        id=record.id,
        timers=runtime.config.timers,
        standing=standing,
        announces=record.pull_number is not None and standing.phase is not Phase.CONTRACT,
        seq=history[-1].seq if history else 0,
        attestations=attestations,
        approvals=list(approvals.values()),
        resumed=resumed,
    )


def _resumed(
    difference: Difference, last: Standing, history: list[Transition]
) -> tuple[Standing, Resumption]:
    decided = [step.decision for step in history if step.decision]
    ending = last.ending or (Ending(stage=last.stage, reason=history[-1].text) if last.stage.ended else None)
    if rejection := next((made for made in decided if made.signal == signals.REJECT), None):
        ending = ending or Ending(stage=Stage.REJECTED, reason=f"Rejected by {rejection.by}.")
    if difference.mismatch is Mismatch.CUT_SHORT:
        assert difference.run and difference.run.status
        text = f"Its workflow was {difference.run.status.name.lower()} in Temporal."
        ending = ending or Ending(stage=Stage.EXPIRED, reason=text)
    elif difference.mismatch is Mismatch.LATE_EFFECT:
        text = "A step was still under way when the change ended, so whatever it did is withdrawn."
    else:
        text = "Temporal no longer had this change's workflow, so it was started again from the store."

    # The record does not show a push whose reply never came.
    unsure = last.step is Step.APPLY or (
        ending is not None and any(d.signal == signals.APPROVE for d in decided)
    )
    delivery = last.delivery.model_copy(update={"may_have_pushed": last.delivery.may_have_pushed or unsure})
    changed: dict[str, object] = {
        "ending": ending,
        "delivery": delivery,
        "faulted": False,
        "cause": None if last.faulted else last.cause,
    }
    if ending:
        changed |= {"step": Step.CLOSE}
    elif last.step is Step.APPLY:
        # A rejection may have been lost with the workflow.
        cause = "Temporal lost the workflow while the plan was being applied, so it needs a new approval."
        changed |= {"step": Step.APPROVAL, "approved_by": (), "cause": cause}
    what = "restored" if difference.mismatch is Mismatch.LOST else difference.mismatch.value
    return last.model_copy(update=changed), Resumption(what=what, text=text)


def _attestations(session: Session, history: list[Transition]) -> list[Attestation]:
    found = []
    for step in history:
        made, verdict = step.decision, step.standing.verdict
        if made and made.signal == signals.ATTEST and made.subject and verdict:
            gaps = tuple(
                g.key for g in blobs.get(session, verdict.report, REPORT).gaps if g.subject == made.subject
            )
            found.append(
                Attestation(
                    by=made.by,
                    subject=made.subject,
                    note=made.note or "",
                    gaps=gaps,
                    phase=step.standing.phase,
                )
            )
    return found
