"""Step 4: checks who sent a signal, whether they may, and that what it names is in the evidence."""

from datetime import timedelta

from activities.definition import UNTIL_THE_STORE_ANSWERS, attempts, defn
from changegate.approval import signing
from changegate.approval.gate import attestable
from changegate.approval.permissions import why_not_allowed
from changegate.config import people
from changegate.model import signals
from changegate.model.access import Capability
from changegate.model.orders import Assignment, Authorization, SignalRequest
from changegate.runtime import Runtime
from changegate.service.view import view_of
from changegate.store import changes, transitions


@defn(timedelta(minutes=2), UNTIL_THE_STORE_ANSWERS)
def authorize_signal(runtime: Runtime, request: SignalRequest) -> Authorization:
    config, payload = runtime.config, request.payload
    signature, nonce = payload.get("signature"), payload.get("nonce")
    with runtime.db.read() as session:
        record = changes.record_of(session, request.id)
        seen_before = nonce and transitions.answer_to(session, request.id, nonce)
    statement = signing.decision_statement(request.id, request.name, payload)
    if signature and not signing.is_signed(
        runtime.signing_key.public_key(), signing.DECISION, statement, signature
    ):
        return Authorization(refusal="The signature is not for this change, signal and payload.")
    if seen_before:
        return Authorization(refusal="This very signal was received before.")
    if request.name == signals.RECHECK:
        return Authorization(signed=bool(signature))
    if not signature and people.demands_signatures(config):
        return Authorization(refusal="Decisions must be signed. Use the desk, or paste what `--print` gives.")

    sender = people.user(config, payload["by"])
    if config.users and signature and not sender:
        return Authorization(refusal=f"{payload['by']} is not a user.")
    if refusal := why_not_allowed(config, sender, payload["by"], request.name, record.shop, record.repo):
        return Authorization(refusal=refusal)
    granted = Authorization(
        signed=bool(signature),
        authenticated=bool(signature and sender),
        may_mutate=not sender or sender.can(Capability.MUTATE),
    )
    if request.name not in (signals.ASSIGN_OWNER, signals.ATTEST):
        return granted
    view = view_of(runtime, request.id)
    if request.name == signals.ASSIGN_OWNER:
        return _naming(
            granted, payload["asset"], [(node.urn, node.name) for node in view.graph.nodes], "asset"
        )
    named = _naming(granted, payload["subject"], attestable(view), "gap or unknown consumer")
    return named.model_copy(
        update={"gaps": tuple(gap.key for gap in view.gaps if gap.subject == named.subject)}
    )


@defn(timedelta(minutes=5), attempts(2))
def assign_owner(runtime: Runtime, order: Assignment) -> None:
    runtime.catalog.assign_owner(order.asset, order.owner)


def _naming(granted: Authorization, given: str, known: list[tuple[str, str]], kind: str) -> Authorization:
    exact = [key for key, _ in known if key == given]
    found = exact or [key for key, name in known if given.casefold() in (key.casefold(), name.casefold())]
    if len(found) == 1:
        return granted.model_copy(update={"subject": found[0]})
    choices = ", ".join((found or [key for key, _ in known])[:5]) or "there is none"
    problem = f"more than one {kind}" if found else f"no {kind}"
    return Authorization(refusal=f"{given[:200]!r} names {problem} of this change. Choose from: {choices}.")
