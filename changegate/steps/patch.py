"""Applies what was approved, and nothing else: patch, test, push."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from sqlmodel import Session, col, select

from changegate.errors import Refused, Unavailable
from changegate.model.change import Change, CommerceChange
from changegate.model.evidence import CommerceEvidence, Evidence
from changegate.model.orders import Patch
from changegate.model.outcome import MergeState, Proposal, SuiteRuns
from changegate.model.plan import Draft, Edit, Plan
from changegate.model.review import Phase
from changegate.model.shapes import PLAN
from changegate.model.state import Outcome
from changegate.repo.propose import propose
from changegate.review.names import branch_name, subject_of
from changegate.review.plan import make_plan
from changegate.runtime import Runtime
from changegate.shopify.items import moved_aspects
from changegate.steps import commerce_evidence
from changegate.steps.judge import assess, draft
from changegate.steps.news import state_of
from changegate.steps.trace import authors_pull_request
from changegate.store import blobs, changes, ledger
from changegate.store.approved import PushRow, remember_file
from changegate.store.changes import IS_OPEN, ChangeRecord
from changegate.store.evidence import get_evidence
from changegate.store.leases import lease


@dataclass(frozen=True)
class EarlierFix:
    """Another change's approved fix to the same files, still unmerged."""

    change_id: str
    proposal: Proposal
    plan: Plan


def patch(runtime: Runtime, order: Patch) -> Outcome:
    assert order.approved.stored_plan and order.rechecked.stored_plan
    with runtime.db.read() as session:
        change = changes.change_of(session, order.id)
        evidence = get_evidence(session, order.rechecked.evidence_hash)
        approved = blobs.get(session, order.approved.stored_plan, PLAN)
        current = blobs.get(session, order.rechecked.stored_plan, PLAN)
    if not isinstance(change, CommerceChange):
        with lease(runtime.db, f"patch {order.id}"):
            return _apply(runtime, order, change, evidence, _redrafted(change, evidence, approved))

    assert isinstance(evidence, CommerceEvidence)
    now_due = {edit.key for edit in current.edits}
    holding = now_due & {edit.key for edit in approved.edits}
    # One at a time for a shop, so that each fix sees the ones before it.
    with lease(runtime.db, f"patch {change.shop}"):
        _require_current(runtime, order.id, change, evidence, [e for e in current.edits if e.key in holding])
        touched = {(edit.repo, edit.path) for edit in current.edits if edit.key in holding}
        earlier = _earlier_fixes(runtime, order.id, change.shop, touched)
        widened = _widened(runtime, evidence, earlier)
        keep = holding.union(*({edit.key for edit in fix.plan.edits} for fix in earlier))
        assessment = assess(change, widened)
        drafted = draft(change, widened, assessment, frozenset(keep))
        applied = drafted, make_plan(evidence.phase, drafted, assessment)
        outcome = _apply(runtime, order, change, evidence, applied, earlier)
    return outcome.model_copy(update={"lapsed": len(now_due - keep)})


def _require_current(
    runtime: Runtime,
    change_id: str,
    change: CommerceChange,
    evidence: CommerceEvidence,
    edits: Sequence[Edit],
) -> None:
    """The wait for the lease, or a retry, may have let a newer change past."""
    then = {fact.id: fact for fact in evidence.facts}
    now = {fact.id: fact for fact in commerce_evidence.known(runtime, change_id, change)[0]}
    for edit in edits:
        was, is_now = then.get(edit.item or ""), now.get(edit.item or "")
        if was and (not is_now or edit.aspect in moved_aspects(was, is_now, Decimal(0))):
            raise Unavailable(
                "The shop's values moved while the fix waited for its turn", "It is checked again."
            )


def _redrafted(change: Change, evidence: Evidence, approved: Plan) -> tuple[Draft, Plan]:
    assessment = assess(change, evidence)
    drafted = draft(change, evidence, assessment)
    plan = make_plan(evidence.phase, drafted, assessment)
    if plan.files != approved.files:
        raise Refused("Drafting again gives other bytes than were approved", "Recheck the change.")
    return drafted, plan


def _earlier_fixes(
    runtime: Runtime, change_id: str, shop: str, touched: set[tuple[str, str]]
) -> list[EarlierFix]:
    with runtime.db.read() as session:
        others = select(PushRow, ChangeRecord).join(ChangeRecord, col(ChangeRecord.id) == PushRow.change_id)
        # Those that this change has already superseded are included, so that a retry makes the same commit.
        rows = session.exec(
            others.where(ChangeRecord.shop == shop, ChangeRecord.id != change_id)
            .where(IS_OPEN | (col(ChangeRecord.superseded_by) == change_id))
            .order_by(col(PushRow.change_id), col(PushRow.repo))
        ).all()
        fixes = [
            (
                EarlierFix(
                    push.change_id,
                    Proposal.model_validate_json(push.proposal),
                    blobs.get(session, push.plan, PLAN),
                ),
                record,
            )
            for push, record in rows
        ]
    return [
        fix
        for fix, record in fixes
        if touched & {(file.repo, file.path) for file in fix.plan.files}
        and _still_counts(state_of(runtime, fix.proposal), carried=record.superseded_by == change_id)
    ]


def _still_counts(state: MergeState, *, carried: bool) -> bool:
    return state is MergeState.OPEN or (carried and state is MergeState.CLOSED)


def _widened(runtime: Runtime, evidence: CommerceEvidence, earlier: list[EarlierFix]) -> CommerceEvidence:
    """The same surfaces, judged for the earlier fixes' items too."""
    facts, scope = {fact.id: fact for fact in evidence.facts}, dict(evidence.scope)
    for change_id in {fix.change_id for fix in earlier}:
        with runtime.db.read() as session:
            change = changes.change_of(session, change_id)
        assert isinstance(change, CommerceChange)
        their_facts, their_scope, _ = commerce_evidence.known(runtime, change_id, change)
        facts = {fact.id: fact for fact in their_facts} | facts
        for item, aspects in their_scope.items():
            scope[item] = tuple(sorted({*scope.get(item, ()), *aspects}))
    if not earlier:
        return evidence
    return evidence.model_copy(update={"facts": tuple(facts.values()), "scope": scope, "ceded": {}})


def _apply(
    runtime: Runtime,
    order: Patch,
    change: Change,
    evidence: Evidence,
    applied: tuple[Draft, Plan],
    earlier: Sequence[EarlierFix] = (),
) -> Outcome:
    drafted, plan = applied
    repos, for_real = sorted({file.repo for file in drafted.files}), not order.standing.dry_run

    def propose_in(repo: str, *, push: bool, tested: SuiteRuns | None = None) -> Proposal:
        return propose(
            runtime.repo(repo),
            commit=evidence.commits[repo],
            base=_base_of(runtime, change, repo, evidence.phase),
            branch=branch_name(order.id, order.standing),
            files=[file for file in drafted.files if file.repo == repo],
            message=_message(order, earlier),
            at=order.approvals[-1].at,
            stack_on=[f.proposal.commit for f in earlier if f.proposal.repo == repo and f.proposal.commit],
            push=push,
            tested=tested,
        )

    # Of several repos, none is pushed to until all have passed.
    proposals = [propose_in(repo, push=for_real and len(repos) == 1) for repo in repos]
    if for_real and len(repos) > 1 and not any(proposal.blocked for proposal in proposals):
        proposals = [propose_in(passed.repo, push=True, tested=passed.tests) for passed in proposals]
    blocked = next((proposal.blocked for proposal in proposals if proposal.blocked), None)
    pushed = bool(proposals) and not blocked and for_real
    with runtime.db.write(
        lock=ledger.lock_of(change.shop) if isinstance(change, CommerceChange) else None
    ) as session:
        stored_plan = blobs.put(session, order.id, plan)
        if pushed:
            _remember(session, order.id, proposals, plan, stored_plan, earlier)
        return Outcome(
            proposals=blobs.put(session, order.id, proposals),
            evidence_hash=order.rechecked.evidence_hash,
            applied_plan=stored_plan,
            pushed=pushed,
            has_forge=any(runtime.config.repo(proposal.repo).forge for proposal in proposals),
            blocked=blocked and blocked[:1000],
        )


def _remember(
    session: Session,
    change_id: str,
    proposals: list[Proposal],
    plan: Plan,
    stored_plan: str,
    earlier: Sequence[EarlierFix],
) -> None:
    for proposal in proposals:
        session.merge(
            PushRow(
                change_id=change_id, repo=proposal.repo, proposal=proposal.model_dump_json(), plan=stored_plan
            )
        )
    for file in plan.files:
        if file.after:
            remember_file(session, file.repo, file.after, change_id)
    for older in {fix.change_id for fix in earlier}:
        ledger.inherit(session, older, change_id)
        changes.supersede(session, older, change_id)


def _base_of(runtime: Runtime, change: Change, repo: str, phase: Phase) -> str:
    from_here = not isinstance(change, CommerceChange) and change.repo == repo
    pull = authors_pull_request(runtime, change, phase) if from_here else None
    if not pull:
        return runtime.config.repo(repo).base
    if runtime.repo(repo).tip(pull.head_ref) != pull.head_sha:
        raise Refused(
            f"The branch {pull.head_ref} has moved since this review",
            "Redeliver the pull request's latest webhook, which opens a new review.",
        )
    return pull.head_ref


def _message(order: Patch, earlier: Sequence[EarlierFix]) -> str:
    trailers = [
        f"Change: {order.id}",
        f"Plan: {order.approved.plan}",
        *(f"Carries: {older}" for older in sorted({fix.change_id for fix in earlier})),
    ]
    return f"{subject_of(order.id, order.standing.phase)}\n\n" + "\n".join(trailers) + "\n"
