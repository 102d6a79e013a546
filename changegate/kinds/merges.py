"""Whether a branch of ours was merged."""

from changegate.model.outcome import MergeState, Proposal
from changegate.runtime import Runtime


def merge_state(runtime: Runtime, proposal: Proposal) -> MergeState:
    forge = runtime.forge(proposal.repo)
    if forge and proposal.number:
        return forge.pull_state(proposal.number)
    repo = runtime.repo(proposal.repo)
    # The branch is read first, since merging often deletes it.
    exists = repo.tip(proposal.branch) is not None
    if proposal.commit and repo.merged(proposal.commit, proposal.base):
        return MergeState.MERGED
    return MergeState.OPEN if exists else MergeState.CLOSED
