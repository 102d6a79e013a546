"""Trace, assess and draft: one look at a change, stored whole."""

from datetime import timedelta

from changegate.config.settings import Config
from changegate.model.base import digest
from changegate.model.catalog import ToolCall
from changegate.model.change import Change, CommerceChange, SchemaChange
from changegate.model.evidence import CommerceEvidence, Evidence
from changegate.model.orders import Look, Looked
from changegate.model.plan import Plan
from changegate.model.review import Assessment, Posture
from changegate.model.state import Verdict
from changegate.review.narrative import by_rules
from changegate.review.posture import MISSING_OWNER, RULES_VERSION
from changegate.review.report import make_report
from changegate.runtime import Runtime
from changegate.steps.judge import judge
from changegate.steps.news import why_superseded
from changegate.steps.trace import trace
from changegate.store import blobs, changes
from changegate.store.evidence import put_evidence


def look(runtime: Runtime, order: Look) -> Looked:
    with runtime.db.read() as session:
        change = changes.change_of(session, order.id)
    calls: list[ToolCall] = []
    evidence = trace(runtime, order, change, calls)
    # Asked after tracing: with its items taken over meanwhile, the evidence would look clean.
    if superseded := why_superseded(runtime, order.id):
        return Looked(superseded=superseded)
    assessment, plan = judge(change, evidence)
    outline = _outline(assessment, plan)
    if outline == order.unless:
        return Looked()

    from_fork = isinstance(change, SchemaChange) and bool(change.pull_request and change.pull_request.fork)
    approvable = plan is not None and assessment.posture is Posture.READY and not from_fork
    with runtime.db.write() as session:
        evidence_hash = put_evidence(session, order.id, evidence)
        report = make_report(assessment, plan, evidence, calls, evidence_hash=evidence_hash)
        report = report.model_copy(update={"narrative": by_rules(report) if plan else None})
        stored_report = blobs.put(session, order.id, report)
        stored_plan = blobs.put(session, order.id, plan) if plan else None
    verdict = Verdict(
        posture=assessment.posture,
        reason=assessment.reason[:1000] + (" A fork's pull request is report-only." if from_fork else ""),
        severity=assessment.severity,
        rules_version=RULES_VERSION,
        evidence_hash=evidence_hash,
        report=stored_report,
        plan=plan.digest if plan and approvable else None,
        stored_plan=stored_plan,
        approvals_needed=_approvals_needed(runtime.config, assessment),
        has_files=bool(plan and plan.files),
        has_contract=bool(plan and plan.has_contract),
        holdouts=len(assessment.holdouts),
        gaps=len(assessment.gaps),
        outage=next((gap.reason[:1000] for gap in assessment.gaps if gap.transient), None),
        records_posture=runtime.config.catalog.record_postures,
        report_only=_is_report_only(change, assessment),
        settle=_settling_time(evidence, assessment),
        wants_narrative=approvable and runtime.config.model is not None,
        outline=outline,
    )
    return Looked(verdict=verdict)


def _outline(assessment: Assessment, plan: Plan | None) -> str:
    # An outage's wording differs from one try to the next.
    return digest(
        [
            assessment.posture,
            plan and plan.digest,
            sorted((finding.key, finding.owner or "", finding.severity) for finding in assessment.findings),
            sorted(gap.subject for gap in assessment.gaps),
            sorted(assessment.holdouts),
        ]
    )


def _approvals_needed(config: Config, assessment: Assessment) -> int:
    threshold, severity = config.approval.two_approvers_from, assessment.severity
    return 2 if threshold and severity and severity.rank >= threshold.rank else 1


def _is_report_only(change: Change, assessment: Assessment) -> bool:
    fixed_elsewhere = (not f.patchable and f.rule != MISSING_OWNER for f in assessment.findings)
    return isinstance(change, CommerceChange) and any(fixed_elsewhere)


def _settling_time(evidence: Evidence, assessment: Assessment) -> timedelta:
    if not isinstance(evidence, CommerceEvidence):
        return timedelta(0)
    # A new item that a feed does not list yet is a gap, and heals like a stale price.
    stale = {finding.asset for finding in assessment.findings} | {gap.asset for gap in assessment.gaps}
    if evidence.lineage:
        stale.update(*(asset.twins for urn, asset in evidence.lineage.assets.items() if urn in stale))
    times = (reading.surface.settle for reading in evidence.surfaces if reading.surface.asset in stale)
    return max(times, default=timedelta(0))
