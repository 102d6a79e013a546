"""Which signals a change can take where it stands."""

from typing import Any

from pydantic import ValidationError

from changegate.model import signals
from changegate.model.report import ChangeView
from changegate.model.review import Effect, Posture
from changegate.model.signals import PAYLOADS, Approve, Payload, Recheck, Reject
from workflows.v1.state import Incoming, State, Step

_REMEDIES = {
    Posture.BLOCKED_BY_GOVERNANCE: "Nothing overrides a removal rule.",
    Posture.NEEDS_EVIDENCE: "Close the gaps and recheck, or attest them.",
    Posture.NEEDS_OWNER: "Assign an owner first.",
}


def parse(signal: Incoming) -> Payload | str:
    """The payload, or what is wrong with it."""
    shape = PAYLOADS.get(signal.name)
    if not shape:
        return f"There is no such signal. The signals are: {', '.join(PAYLOADS)}."
    required = ", ".join(name for name, field in shape.model_fields.items() if field.is_required())
    arguments = [argument for argument in signal.arguments if argument is not None]
    if signal.name == signals.RECHECK and not arguments:
        return Recheck()
    if len(arguments) != 1 or not isinstance(arguments[0], dict):
        sent = "was empty" if not arguments else "was not one JSON object"
        return f"The payload {sent}. Send one JSON object" + (f" with: {required}." if required else ".")
    try:
        return shape.model_validate(arguments[0])
    except ValidationError as error:
        return "The payload is malformed: " + "; ".join(map(_explained, error.errors()[:5])) + "."


def _explained(problem: Any) -> str:
    field = str(problem["loc"][0])[:40] if problem["loc"] else "payload"
    if problem["type"] == "string_pattern_mismatch":
        wanted = "the plan's digest, or its first 8 or more characters" if field == "plan" else "plain text"
        return f"`{field}` must be {wanted}"
    return f"`{field}`: {problem['msg'].lower()}"


def objection(payload: Payload, state: State) -> str | None:
    if state.step is Step.DONE or (state.ending and not isinstance(payload, Recheck)):
        return f"The change has ended as {state.ending}."
    if isinstance(payload, Approve):
        return _to_approval(payload, state)
    if isinstance(payload, Recheck) or state.step in (Step.GATE, Step.LOOK, Step.SETTLE):
        return None
    if isinstance(payload, Reject) and state.fault:
        return None
    if state.step is not Step.WATCH:
        return "An approved plan is being applied. Send this again once that is done."
    if isinstance(payload, Reject) and state.live:
        return "The plan was approved and proposed. Close its pull request or delete its branch to reject it."
    return None


def why_not_approvable(posture: Posture, reason: str) -> str:
    if posture in _REMEDIES:
        return f"{posture} cannot be approved. {reason} {_REMEDIES[posture]}"
    return f"There is no plan to approve. {reason}"


def _to_approval(approval: Approve, state: State) -> str | None:
    verdict = state.standing.verdict
    if not verdict or state.step in (Step.LOOK, Step.SETTLE):
        return "The change is not at its gate yet."
    if not verdict.plan:
        return why_not_approvable(verdict.posture, verdict.reason)
    if state.step is not Step.GATE:
        return "The plan is already approved."
    if not verdict.plan.startswith(approval.plan.lower()):
        return f"The approval names plan {approval.plan[:12]}, but the plan is {verdict.plan[:12]}."
    if any(given.by.casefold() == approval.by.casefold() for given in state.approvals):
        return f"{approval.by} has approved this plan already; it needs a different approver."
    return None


def attestable(view: ChangeView) -> list[tuple[str, str]]:
    """What `attest` can settle: each subject, with another name for it."""
    names = {node.urn: node.name for node in view.graph.nodes}
    subjects = [
        *(gap.subject for gap in view.gaps if gap.attestable),
        *(asset.urn for asset in view.impacted if asset.effect is Effect.UNKNOWN),
        *view.holdouts,
    ]
    return [(subject, names.get(subject, subject)) for subject in dict.fromkeys(subjects)]
