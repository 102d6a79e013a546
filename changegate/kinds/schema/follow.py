"""Where a migration's fix goes, and whether it has arrived on the base branch."""

from changegate.errors import Refused
from changegate.model.base import sha256
from changegate.model.change import PullRequest, SchemaChange
from changegate.model.outcome import MergeState
from changegate.model.plan import Plan
from changegate.model.review import Phase
from changegate.runtime import Runtime


def authors_pull_request(runtime: Runtime, change: SchemaChange, phase: Phase) -> PullRequest | None:
    """The author's pull request, for as long as it is where the migration is."""
    if not (change.repo and change.pull_request and phase is Phase.EXPAND):
        return None
    forge = runtime.forge(change.repo)
    merged = forge and forge.pull_state(change.pull_request.number) is MergeState.MERGED
    return None if merged else change.pull_request


def bases_of(runtime: Runtime, change: SchemaChange, phase: Phase, plan: Plan) -> dict[str, str]:
    """A fix to somebody's pull request goes on top of their branch."""
    edits_it = any(file.repo == change.repo for file in plan.files)
    pull = authors_pull_request(runtime, change, phase) if edits_it else None
    if not (pull and change.repo):
        return {}
    if runtime.repo(change.repo).tip(pull.head_ref) != pull.head_sha:
        raise Refused(
            f"The branch {pull.head_ref} has moved since this review",
            "Redeliver the pull request's latest webhook, which opens a new review.",
        )
    return {change.repo: pull.head_ref}


def after_merge(runtime: Runtime, change: SchemaChange, phase: Phase, applied: Plan) -> MergeState:
    forge = runtime.forge(change.repo) if change.repo else None
    if forge and change.pull_request and phase is Phase.EXPAND:
        state = forge.pull_state(change.pull_request.number)
        if state is not MergeState.MERGED:
            return state
    _require_on_base(runtime, applied)
    return MergeState.MERGED


def _require_on_base(runtime: Runtime, applied: Plan) -> None:
    """A contract step after a reverted expand step would drop the only copy of a column."""
    files = applied.files
    for repo in {file.repo for file in files}:
        base = runtime.repo(repo).tree()
        for file in files:
            content = base.read(file.path) if file.repo == repo and file.after else b""
            if content is None or (file.before and sha256(content) == file.before):
                raise Refused(
                    f"The fix was merged, but {file.path} is not on the base branch as it was approved",
                    "Restore it and recheck, or reject the change.",
                )
