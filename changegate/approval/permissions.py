"""Who may send which signal, and how many approvals a plan needs, under today's config."""

from changegate.config.settings import Config
from changegate.model import signals
from changegate.model.access import Capability, Principal
from changegate.model.review import Severity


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


def approvals_needed(config: Config, severity: Severity | None) -> int:
    threshold = config.approval.two_approvers_from
    return 2 if threshold and severity and severity.rank >= threshold.rank else 1
