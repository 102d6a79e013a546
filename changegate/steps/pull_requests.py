"""Opens and withdraws our own pull requests."""

from changegate.model.orders import Withdrawal
from changegate.model.outcome import MergeState
from changegate.model.shapes import PROPOSALS
from changegate.model.state import Outcome
from changegate.review.markdown import pull_request_body
from changegate.review.names import subject_of
from changegate.runtime import Runtime
from changegate.steps.view import view_of
from changegate.store import blobs
from changegate.store.approved import PushRow
from changegate.store.leases import lease


def open_pull_requests(runtime: Runtime, change_id: str, outcome: Outcome) -> Outcome:
    view = view_of(runtime, change_id)
    owners = sorted({finding.owner for finding in view.findings if finding.owner})
    proposals = []
    # An attempt that Temporal has given up on may still be running.
    with lease(runtime.db, f"pull request {change_id}"):
        for proposal in view.proposals:
            if forge := runtime.forge(proposal.repo):
                title = subject_of(change_id, view.phase)
                number, url = forge.open_pull(proposal.branch, proposal.base, title, pull_request_body(view))
                unasked = tuple(forge.request_reviewers(number, owners))
                opened = {"number": number, "pull_request": url, "unasked": unasked}
                proposal = proposal.model_copy(update=opened)
            proposals.append(proposal)
    with runtime.db.write() as session:
        for proposal in proposals:
            written = proposal.model_dump_json()
            session.merge(
                PushRow(change_id=change_id, repo=proposal.repo, proposal=written, plan=outcome.applied_plan)
            )
        return outcome.model_copy(update={"proposals": blobs.put(session, change_id, proposals)})


def withdraw(runtime: Runtime, order: Withdrawal) -> None:
    with runtime.db.read() as session:
        proposals = blobs.get(session, order.outcome.proposals, PROPOSALS)
    for proposal in proposals:
        forge = runtime.forge(proposal.repo)
        if forge and proposal.number and forge.pull_state(proposal.number) is MergeState.OPEN:
            forge.close_pull(proposal.number, order.why)
