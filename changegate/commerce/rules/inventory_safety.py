"""No more is promised than the scarcest component allows. A fix lowers a promise and never raises one."""

from collections.abc import Iterator

from changegate.commerce.claims import Entry, Unreadable
from changegate.commerce.rules.base import FOR_SHOPPERS, Case, Check, Fault, Rule, Unknown
from changegate.commerce.stock import is_endless, sellable, why_unknown
from changegate.commerce.values import read_count, respell_count
from changegate.model.commerce import Aspect
from changegate.model.review import Severity
from changegate.review.words import count


def _units_each(part: Entry) -> int:
    units = read_count(part.claims.get("units", "1"))
    if units < 1:
        raise Unreadable(f"a bundle cannot hold {units} units of {part.label}", "units")
    return units


def _check(case: Case) -> Iterator[Fault]:
    entry = case.entry
    claim = "promised" if "promised" in entry.claims else "quantity"
    if claim not in entry.claims:
        return
    promised = read_count(entry.claims[claim])
    if promised <= 0:
        return
    allowed: list[tuple[int, bool]] = []
    unknown = None
    for part, fact, answered_for in case.components or [(entry, case.fact, True)]:
        if fact is not None and not is_endless(fact):
            units = sellable(fact, case.context.terms)
            if units is not None:
                allowed.append((units // _units_each(part), answered_for))
            elif answered_for:
                unknown = why_unknown(fact)
    if any(
        answered_for and most < promised and case.differ(most, promised) for most, answered_for in allowed
    ):
        most = min(allowed)[0]
        harm = f"{count(promised - most, 'order')} can be placed that cannot be filled."
        yield Fault(
            str(most), str(promised), harm, entry, claim, {claim: respell_count(entry.claims[claim], most)}
        )
    if unknown:
        raise Unknown(unknown)


RULE = Rule(
    "inventory_safety",
    Severity.CRITICAL,
    (Check(Aspect.STOCK, ("promised", "quantity"), _check),),
    roles=FOR_SHOPPERS,
)
