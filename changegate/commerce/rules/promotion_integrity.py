"""An active promotion discounts from the current price. A fix keeps the percentage."""

from decimal import Decimal

from changegate.commerce.amounts import decimals_of, rounded, shown
from changegate.commerce.claims import Unreadable
from changegate.commerce.offer import in_period
from changegate.commerce.rules.base import Case, Check, Fault, Rule
from changegate.commerce.rules.pricing import charged, comparable, market_price, rewritten, shop_price
from changegate.commerce.stock import withdrawn
from changegate.commerce.values import read_flag, read_rate
from changegate.model.commerce import Aspect
from changegate.model.review import Severity

_STATES = {
    "active": True,
    "inactive": False,
    "paused": False,
    "draft": False,
    "expired": False,
    "ended": False,
}
_WORDS = {"basis": "basis", "promo_price": "shows"}


def _runs(case: Case) -> bool:
    state = case.entry.claims.get("active", "active")
    switched_on = _STATES[state.lower()] if state.lower() in _STATES else read_flag(state)
    return switched_on and in_period(case.entry, case.context.now)


def _share_paid(case: Case, said: dict[str, Decimal]) -> Decimal:
    if "percent" in case.entry.claims:
        percent = read_rate(case.entry.claims["percent"])
        if percent > 100:
            raise Unreadable(f"a discount of {percent} percent is more than the price", "percent")
        return 1 - percent / 100
    if not said.get("basis"):
        raise Unreadable("the promotion gives neither its percentage nor its basis", "promo_price")
    return said["promo_price"] / said["basis"]


def _check(case: Case) -> list[Fault]:
    entry, owed = case.entry, market_price(case) or shop_price(case)
    claims, currency = [claim for claim in _WORDS if claim in entry.claims], owed.currency
    if not claims or withdrawn(case.fact) or not _runs(case):
        return []
    said = {claim: comparable(case, entry, claim, currency) for claim in claims}
    due = {"basis": charged(case, owed)}
    stale = "basis" in said and case.differ(due["basis"], said["basis"])
    if "promo_price" in said:
        exact = due["basis"] * _share_paid(case, said)
        due["promo_price"] = rounded(exact, currency)
        # Whether a shop rounds up or down is its own affair.
        off = abs(exact - said["promo_price"]) >= Decimal(1).scaleb(-decimals_of(currency))
        stale = stale or (off and case.differ(due["promo_price"], said["promo_price"]))
    if not stale:
        return []

    def told(amounts: dict[str, Decimal]) -> str:
        return ", ".join(f"{_WORDS[claim]} {shown(amounts[claim], currency)}" for claim in claims)

    harm = f"The discount that shoppers see is not taken from the price of {shown(due['basis'], currency)}."
    fix = {claim: rewritten(case, entry, claim, due[claim], currency) for claim in claims}
    return [Fault(told(due), told(said), harm, entry, claims[0], fix, due["basis"], said.get("basis"))]


RULE = Rule("promotion_integrity", Severity.HIGH, (Check(Aspect.PRICE, tuple(_WORDS), _check),))
