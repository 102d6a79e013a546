"""A change as `show`, the API and the desk present it, from the store alone."""

from urllib.parse import quote

from sqlmodel import Session

from changegate.config.settings import Config
from changegate.config.state import ADDRESSES, embedded_addresses, read_json
from changegate.kinds.registry import first_standing
from changegate.model.process import Stage
from changegate.model.report import ChangeView, Event, Report
from changegate.model.review import Phase
from changegate.model.shapes import NARRATIVE, PLAN, PROPOSALS, READ_BACK, REPORT
from changegate.model.signals import APPROVE
from changegate.model.state import Standing, Transition
from changegate.runtime import Runtime
from changegate.store import blobs, changes, ledger, transitions


def view_of(runtime: Runtime, change_id: str) -> ChangeView:
    with runtime.db.read() as session:
        record = changes.record_of(session, change_id)
        history = [row.transition for row in transitions.rows_of(session, change_id)]
        standing = history[-1].standing.completed() if history else first_standing(record.kind)
        verdict, outcome, receipt = standing.verdict, standing.outcome, standing.receipt
        proposals = blobs.get(session, outcome.proposals, PROPOSALS) if outcome else ()
        pushed = [proposal for proposal in proposals if proposal.commit and outcome and outcome.pushed]
        tested = next(
            (proposal for proposal in proposals if proposal.blocked), proposals[0] if proposals else None
        )
        return ChangeView(
            **dict(_report(session, standing)),
            **record.model_dump(include={"id", "kind", "title", "shop", "repo", "opened_at", "updated_at"}),
            stage=standing.stage,
            phase=standing.phase,
            step=standing.step,
            faulted=standing.faulted,
            awaits_merge=standing.delivery.awaits_merge,
            approved_by=standing.approved_by,
            cause=standing.cause if history else record.cause,
            plan=verdict.plan if verdict else None,
            approved_plan=_approved_plan(history, standing.phase),
            approvals_needed=verdict.approvals_needed if verdict else 1,
            decisions=tuple(step.decision for step in history if step.decision),
            refusals=tuple(step.refusal for step in history if step.refusal),
            dry_run=standing.dry_run,
            taken_over=ledger.taken_over(session, change_id) if standing.stage is not Stage.CLEAR else {},
            applied_diff=blobs.get(session, outcome.applied_plan, PLAN).diff if outcome and pushed else None,
            tests=tested.tests if tested else None,
            branch=pushed[0].branch if pushed else None,
            pull_request=pushed[0].pull_request if pushed else None,
            proposals=proposals,
            receipt=receipt.urn if receipt else None,
            read_back=blobs.get(session, receipt.read_back, READ_BACK) if receipt else (),
            timeline=tuple(map(_event, history)),
            links=links_of(runtime.config, change_id),
        )


def links_of(config: Config, change_id: str) -> dict[str, str]:
    desk = config.web.public_url or read_json(config, ADDRESSES).get("web")
    temporal = config.temporal.ui_url or embedded_addresses(config).get("temporal_ui")
    name = quote(change_id, safe="")
    links = {
        "desk": desk and f"{desk.rstrip('/')}/changes/{name}",
        "temporal": temporal
        and f"{temporal.rstrip('/')}/namespaces/{config.temporal.namespace}/workflows/{name}",
        "catalog": config.catalog.ui_url and config.catalog.ui_url.rstrip("/"),
    }
    return {where: link for where, link in links.items() if link}


def _approved_plan(history: list[Transition], phase: Phase) -> str | None:
    decisions = (step.decision for step in reversed(history) if step.standing.phase is phase)
    return next(
        (made.plan for made in decisions if made and made.signal == APPROVE and not made.dry_run), None
    )


def _report(session: Session, standing: Standing) -> Report:
    if not standing.verdict:
        return Report()
    report = blobs.get(session, standing.verdict.report, REPORT)
    if standing.narrative:
        return report.model_copy(update={"narrative": blobs.get(session, standing.narrative, NARRATIVE)})
    return report


def _event(transition: Transition) -> Event:
    signal = transition.decision or transition.refusal
    return Event(
        seq=transition.seq,
        at=transition.at,
        what=transition.what,
        stage=transition.standing.stage,
        text=transition.text,
        by=signal.by if signal else None,
    )
