"""The return window that is advertised is the shop's, neither shorter nor longer."""

from collections.abc import Iterator

from changegate.commerce.rules.base import Case, Check, Fault, NotConfigured, Rule, Unknown
from changegate.commerce.values import read_count, respell_count
from changegate.model.commerce import Aspect
from changegate.model.review import Severity
from changegate.review.words import count


def _check(case: Case) -> Iterator[Fault]:
    days = case.context.terms.return_days
    for policy in case.entry.holding("return_days"):
        if days is None:
            # A feed mentions returns in passing. A policy page is there for nothing else.
            lack = Unknown if case.context.role == "policy" else NotConfigured
            raise lack("the shop's return_days is not set")
        written, due = policy.claims["return_days"], count(days, "day")
        said = None if written == "unlimited" else read_count(written)
        if said is None or case.differ(days, said):
            seen = written if said is None else count(said, "day")
            harm = f"Shoppers are told {seen} for returns, and have {due}."
            fix = {"return_days": respell_count(written, days)}
            yield Fault(due, seen, harm, policy, "return_days", fix)


RULE = Rule(
    "policy_consistency", Severity.MEDIUM, (Check(Aspect.PRICE, ("return_days",), _check),), shop_wide=True
)
