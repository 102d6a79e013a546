"""What has happened to a change outside its workflow: newer changes, merges and closures."""

from changegate.errors import Refused
from changegate.model.base import sha256
from changegate.model.change import Change, CommerceChange, SchemaChange
from changegate.model.orders import Inquiry, News
from changegate.model.outcome import MergeState, Proposal
from changegate.model.review import Phase
from changegate.model.shapes import PLAN, PROPOSALS
from changegate.model.state import Outcome
from changegate.runtime import Runtime
from changegate.store import blobs, changes, ledger


def news(runtime: Runtime, inquiry: Inquiry) -> News:
    with runtime.db.read() as session:
        change = changes.change_of(session, inquiry.id)
    merge = _merge_state(runtime, change, inquiry.phase, inquiry.outcome) if inquiry.outcome else None
    return News(
        # Asked last: a newer fix first supersedes this change, and only then is its pull request closed.
        superseded=why_superseded(runtime, inquiry.id),
        look_again=isinstance(change, CommerceChange) and change.whole_shop,
        merge=merge,
    )


def why_superseded(runtime: Runtime, change_id: str) -> str | None:
    with runtime.db.read() as session:
        record = changes.record_of(session, change_id)
        if record.superseded_by:
            return f"Superseded by {record.superseded_by}."
        newer = ledger.taken_over(session, change_id) if record.shop else {}
        if not newer or ledger.scope(session, change_id):
            return None
        change = changes.change_of(session, change_id)
    if isinstance(change, CommerceChange) and change.whole_shop:
        return None
    return f"All its items were taken over by {', '.join(sorted(newer)[:5])}."


def state_of(runtime: Runtime, proposal: Proposal) -> MergeState:
    forge = runtime.forge(proposal.repo)
    if forge and proposal.number:
        return forge.pull_state(proposal.number)
    repo = runtime.repo(proposal.repo)
    # The branch is read first, since merging often deletes it.
    exists = repo.tip(proposal.branch) is not None
    if proposal.commit and repo.merged(proposal.commit, proposal.base):
        return MergeState.MERGED
    return MergeState.OPEN if exists else MergeState.CLOSED


def _merge_state(runtime: Runtime, change: Change, phase: Phase, outcome: Outcome) -> MergeState:
    with runtime.db.read() as session:
        proposals = blobs.get(session, outcome.proposals, PROPOSALS)
    states = {state_of(runtime, proposal) for proposal in proposals if proposal.commit}
    if states == {MergeState.MERGED} and isinstance(change, SchemaChange):
        forge = runtime.forge(change.repo) if change.repo else None
        if forge and change.pull_request and phase is Phase.EXPAND:
            states = {forge.pull_state(change.pull_request.number)}
        if states == {MergeState.MERGED}:
            _require_on_base(runtime, outcome)
    return next((s for s in (MergeState.CLOSED, MergeState.OPEN) if s in states), MergeState.MERGED)


def _require_on_base(runtime: Runtime, outcome: Outcome) -> None:
    """A contract step after a reverted expand step would drop the only copy of a column."""
    with runtime.db.read() as session:
        files = blobs.get(session, outcome.applied_plan, PLAN).files
    for repo in {file.repo for file in files}:
        base = runtime.repo(repo).tree()
        for file in files:
            content = base.read(file.path) if file.repo == repo and file.after else b""
            if content is None or (file.before and sha256(content) == file.before):
                raise Refused(
                    f"The fix was merged, but {file.path} is not on the base branch as it was approved",
                    "Restore it and recheck, or reject the change.",
                )
