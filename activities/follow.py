"""Step 8: finds what has happened to a change outside its workflow: newer changes, merges and closures."""

from datetime import timedelta

from activities.definition import attempts, defn
from changegate.kinds.merges import merge_state
from changegate.kinds.registry import kind_of
from changegate.model.change import Change
from changegate.model.orders import Inquiry, News
from changegate.model.outcome import MergeState
from changegate.model.review import Phase
from changegate.model.shapes import PLAN, PROPOSALS
from changegate.model.state import Outcome
from changegate.runtime import Runtime
from changegate.store import blobs, changes, unconfirmed_effects


@defn(timedelta(minutes=2), attempts(2), local=True)
def gather_news(runtime: Runtime, inquiry: Inquiry) -> News:
    with runtime.db.read() as session:
        change = changes.change_of(session, inquiry.id)
        late_effect = unconfirmed_effects.is_noted(session, inquiry.id, unconfirmed_effects.LATE)
    merge = _merge_state(runtime, change, inquiry.phase, inquiry.outcome) if inquiry.outcome else None
    return News(
        # Asked last: a newer fix first supersedes this change, and only then is its pull request closed.
        superseded=why_superseded(runtime, inquiry.id),
        review_again=kind_of(change).reviews_again_when_nudged(change),
        merge=merge,
        outdated=_why_outdated(runtime, change, inquiry.outcome) if merge is MergeState.OPEN else None,
        late_effect=late_effect,
    )


def why_superseded(runtime: Runtime, change_id: str) -> str | None:
    with runtime.db.read() as session:
        if newer := changes.record_of(session, change_id).superseded_by:
            return f"Superseded by {newer}."
        change = changes.change_of(session, change_id)
    return kind_of(change).why_superseded(runtime, change_id, change)


def _merge_state(runtime: Runtime, change: Change, phase: Phase, outcome: Outcome) -> MergeState:
    with runtime.db.read() as session:
        proposals = blobs.get(session, outcome.proposals, PROPOSALS)
        applied = blobs.get(session, outcome.applied_plan, PLAN)
    states = {merge_state(runtime, proposal) for proposal in proposals if proposal.commit}
    unmerged = next((state for state in (MergeState.CLOSED, MergeState.OPEN) if state in states), None)
    return unmerged or kind_of(change).after_merge(runtime, change, phase, applied)


def _why_outdated(runtime: Runtime, change: Change, outcome: Outcome | None) -> str | None:
    assert outcome
    with runtime.db.read() as session:
        applied = blobs.get(session, outcome.applied_plan, PLAN)
    return kind_of(change).why_outdated(runtime, change, applied)
