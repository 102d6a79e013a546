"""An advertised plan has the interval and the price of the shop's selling plan."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from changegate.commerce.amounts import rounded, shown
from changegate.commerce.claims import Entry, Unreadable, quoted
from changegate.commerce.rules.base import Case, Check, Fault, Rule, Unknown
from changegate.commerce.rules.pricing import charged, comparable, market_price, rewritten, shop_price
from changegate.commerce.stock import withdrawn
from changegate.commerce.values import read_count, respell_count
from changegate.model.commerce import Aspect, SellingPlan
from changegate.model.review import Severity
from changegate.review.words import count

_ADVERBS = {"day": "daily", "week": "weekly", "month": "monthly", "year": "yearly"}
_UNITS = {adverb: unit for unit, adverb in _ADVERBS.items()} | {"annual": "year", "annually": "year"}
_INTERVAL = re.compile(r"(?:every )?(?:([0-9]{1,4}) ?)?(day|week|month|year)s?", re.I)

Interval = tuple[int, str]


def _interval(offer: Entry) -> Interval | None:
    written = offer.claims.get("interval")
    if written is None:
        return None
    found = _INTERVAL.fullmatch(_UNITS.get(written.lower(), written))
    if not found:
        raise Unreadable(f"{quoted(written)} is no interval; write day, week, month or year", "interval")
    return read_count(found[1] or offer.claims.get("interval_count", "1")), found[2].lower()


def _same(one: Interval, other: Interval) -> bool:
    lengths = {"day": (1, "day"), "week": (7, "day"), "month": (1, "month"), "year": (12, "month")}
    (size, base), (other_size, other_base) = lengths[one[1]], lengths[other[1]]
    return base == other_base and one[0] * size == other[0] * other_size


def _plans_meant(
    offer: Entry, interval: Interval | None, plans: Sequence[SellingPlan]
) -> Sequence[SellingPlan]:
    named = [plan for plan in plans if plan.name.casefold() == offer.claims.get("plan", "").casefold()]
    timed = [plan for plan in plans if interval and _same(interval, (plan.interval_count, plan.interval))]
    return named or timed or plans


def _price_of(case: Case, plan: SellingPlan, currency: str | None) -> Decimal:
    if plan.price is not None:
        if currency != case.currency:
            raise Unknown(f"the selling plan's price is not known in {currency}")
        return plan.price
    price = charged(case, market_price(case) or shop_price(case))
    return rounded(price * (1 - (plan.percent_off or Decimal(0)) / 100), currency)


def _told(price: Decimal | None, interval: Interval | None, currency: str | None) -> str:
    every = interval and f"every {count(*interval).removeprefix('1 ')}"
    return " ".join(filter(None, (None if price is None else shown(price, currency), every)))


def _new_interval(offer: Entry, plan: SellingPlan) -> dict[str, str | None] | None:
    written, number, unit = offer.claims["interval"], plan.interval_count, plan.interval
    found = _INTERVAL.fullmatch(written)
    if found and found[1]:
        return {"interval": written[: found.start(1)] + count(number, unit)}
    word = unit if found else _ADVERBS[unit]
    word = word.upper() if written.isupper() else word.capitalize() if written.istitle() else word
    fix: dict[str, str | None] = {"interval": written[: found.start(2)] + word if found else word}
    if "interval_count" in offer.claims:
        return fix | {"interval_count": respell_count(offer.claims["interval_count"], number)}
    return fix if number == 1 else None


def _check(case: Case) -> Iterator[Fault]:
    fact, configured = case.fact, case.context.terms.selling_plans
    currency = (market_price(case) or shop_price(case)).currency
    for offer in (case.entry, *case.entry.parts):
        if offer.claims.keys().isdisjoint(("subscription_price", "interval")) or withdrawn(fact):
            continue
        plans = fact.selling_plans or configured.get(fact.id) or configured.get(fact.sku or "")
        if not plans:
            raise Unknown("no selling plan is known; list it under the shop's selling_plans")
        interval = _interval(offer)
        said = (
            comparable(case, offer, "subscription_price", currency)
            if "subscription_price" in offer.claims
            else None
        )
        meant = _plans_meant(offer, interval, plans)
        faults = [_against(case, offer, plan, said, interval, currency) for plan in meant]
        if faults[0] and all(faults):
            yield (
                faults[0] if len(meant) == 1 else faults[0]._replace(fix="several selling plans may be meant")
            )


def _against(
    case: Case,
    offer: Entry,
    plan: SellingPlan,
    said: Decimal | None,
    interval: Interval | None,
    currency: str | None,
) -> Fault | None:
    due, due_interval = None, (plan.interval_count, plan.interval)
    fix: dict[str, str | None] | None = {}
    if interval and not _same(interval, due_interval):
        fix = _new_interval(offer, plan)
    if said is not None:
        due = _price_of(case, plan, currency)
        if fix is not None and case.differ(due, said):
            fix["subscription_price"] = rewritten(case, offer, "subscription_price", due, currency)
    if fix == {}:
        return None
    expected, seen = _told(due, interval and due_interval, currency), _told(said, interval, currency)
    harm = f"Subscribers sign up for {seen} and are billed {expected}."
    claim = "interval" if said is None else "subscription_price"
    why = "the file has no place for the plan's interval"
    return Fault(expected, seen, harm, offer, claim, fix or why, charged=due or None)


RULE = Rule(
    "subscription_drift", Severity.HIGH, (Check(Aspect.PRICE, ("subscription_price", "interval"), _check),)
)
