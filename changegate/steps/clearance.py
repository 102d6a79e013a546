"""Checks who sent a signal, whether they may, and that what it names is in the evidence."""

from changegate.config import people
from changegate.config.settings import Config
from changegate.model import signals
from changegate.model.access import Capability, Principal
from changegate.model.orders import Clearance, Heard
from changegate.model.report import ChangeView
from changegate.model.review import Effect
from changegate.review import signing
from changegate.runtime import Runtime
from changegate.steps.view import view_of
from changegate.store import changes, transitions


def clear(runtime: Runtime, heard: Heard) -> Clearance:
    config, payload = runtime.config, heard.payload
    signature, nonce = payload.get("signature"), payload.get("nonce")
    with runtime.db.read() as session:
        record = changes.record_of(session, heard.id)
        seen_before = nonce and transitions.answer_to(session, heard.id, nonce)
    statement = signing.decision_statement(heard.id, heard.name, payload)
    if signature and not signing.is_signed(
        runtime.signing_key.public_key(), signing.DECISION, statement, signature
    ):
        return Clearance(refusal="The signature is not for this change, signal and payload.")
    if seen_before:
        return Clearance(refusal="This very signal was received before.")
    if heard.name == signals.RECHECK:
        return Clearance(signed=bool(signature))
    if not signature and people.demands_signatures(config):
        return Clearance(refusal="Decisions must be signed. Use the desk, or paste what `--print` gives.")

    sender = people.user(config, payload["by"])
    if config.users and signature and not sender:
        return Clearance(refusal=f"{payload['by']} is not a user.")
    if refusal := why_not_allowed(config, sender, payload["by"], heard.name, record.shop, record.repo):
        return Clearance(refusal=refusal)
    granted = Clearance(
        signed=bool(signature),
        authenticated=bool(signature and sender),
        may_mutate=not sender or sender.can(Capability.MUTATE),
    )
    if heard.name not in (signals.ASSIGN_OWNER, signals.ATTEST):
        return granted
    view = view_of(runtime, heard.id)
    if heard.name == signals.ASSIGN_OWNER:
        return _naming(
            granted, payload["asset"], [(node.urn, node.name) for node in view.graph.nodes], "asset"
        )
    named = _naming(granted, payload["subject"], attestable(view), "gap or unknown consumer")
    return named.model_copy(
        update={"gaps": tuple(gap.key for gap in view.gaps if gap.subject == named.subject)}
    )


def why_not_allowed(
    config: Config, sender: Principal | None, name: str, signal: str, shop: str | None, repo: str | None
) -> str | None:
    if sender and not sender.reaches(shop, repo):
        return f"{name} is limited to other shops or repos."
    if signal == signals.RECHECK:
        may = not sender or sender.can(Capability.SUBMIT) or sender.can(Capability.APPROVE)
        return None if may else f"{name} lacks the `submit` capability."
    if sender and not sender.can(Capability.APPROVE):
        return f"{name} lacks the `approve` capability."
    if sender and signal == signals.ASSIGN_OWNER and not sender.can(Capability.MUTATE):
        return f"Assigning writes to the catalog, and {name} lacks the `mutate` capability."
    listed = config.approval.approvers
    return None if listed is None or name in listed else f"{name} is not on the list of approvers."


def attestable(view: ChangeView) -> list[tuple[str, str]]:
    """What `attest` can settle: each subject, with another name for it."""
    names = {node.urn: node.name for node in view.graph.nodes}
    subjects = [
        *(gap.subject for gap in view.gaps if gap.attestable),
        *(asset.urn for asset in view.impacted if asset.effect is Effect.UNKNOWN),
        *view.holdouts,
    ]
    return [(subject, names.get(subject, subject)) for subject in dict.fromkeys(subjects)]


def _naming(granted: Clearance, given: str, known: list[tuple[str, str]], kind: str) -> Clearance:
    exact = [key for key, _ in known if key == given]
    found = exact or [key for key, name in known if given.casefold() in (key.casefold(), name.casefold())]
    if len(found) == 1:
        return granted.model_copy(update={"subject": found[0]})
    choices = ", ".join((found or [key for key, _ in known])[:5]) or "there is none"
    problem = f"more than one {kind}" if found else f"no {kind}"
    return Clearance(refusal=f"{given[:200]!r} names {problem} of this change. Choose from: {choices}.")
