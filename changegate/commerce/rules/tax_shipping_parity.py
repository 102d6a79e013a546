"""The shipping cost and tax rate advertised for a country are the ones that the shop has set for it."""

from collections.abc import Iterator
from decimal import Decimal

from changegate.commerce.amounts import shown
from changegate.commerce.claims import Entry
from changegate.commerce.rules.base import Case, Check, Fault, NotConfigured, Rule
from changegate.commerce.rules.pricing import comparable, market_named, rewritten
from changegate.commerce.values import read_rate, respell_rate
from changegate.model.commerce import Aspect, Market
from changegate.model.review import Severity

_SEVERAL = "several rates are listed for the country, and none is known to be the standard one"


def _by_country(case: Case, claim: str) -> Iterator[tuple[str, Market, Decimal, list[Entry]]]:
    markets = case.context.terms.markets
    home = case.context.surface.market or (next(iter(markets)) if len(markets) == 1 else "")
    rates: dict[str, list[Entry]] = {}
    for rate in case.entry.holding(claim):
        rates.setdefault(rate.claims.get("country", home).upper(), []).append(rate)
    unset = []
    for country, listed in rates.items():
        market = market_named(case, country)
        if market is None or getattr(market, claim) is None:
            unset.append(country or "a rate that names no country")
        else:
            yield country, market, getattr(market, claim), listed
    if unset:
        raise NotConfigured(f"no {claim} is set under markets for {', '.join(unset)}")


def _check_shipping(case: Case) -> Iterator[Fault]:
    for country, market, due, rates in _by_country(case, "shipping"):
        currency = market.currency or case.currency
        said = [comparable(case, rate, "shipping", currency) for rate in rates]
        # Express and regional rates stand beside the standard one, which is all that the config gives.
        if all(case.differ(due, amount) for amount in said):
            seen, cost = " or ".join(shown(amount, currency) for amount in said), shown(due, currency)
            harm = f"Shoppers in {country} expect shipping of {seen} and pay {cost}."
            fix = (
                _SEVERAL if rates[1:] else {"shipping": rewritten(case, rates[0], "shipping", due, currency)}
            )
            yield Fault(
                f"{country} shipping {cost}", f"{country} shipping {seen}", harm, rates[0], "shipping", fix
            )


def _check_tax(case: Case) -> Iterator[Fault]:
    for country, _, rate_due, rates in _by_country(case, "tax_rate"):
        due = Decimal(0) if case.fact.taxable is False else rate_due
        said = [read_rate(rate.claims["tax_rate"]) for rate in rates]
        if all(case.differ(due, rate) for rate in said):
            seen = " or ".join(f"{rate}%" for rate in said)
            harm = f"Shoppers in {country} expect tax of {seen} and pay {due}%."
            fix = _SEVERAL if rates[1:] else {"tax_rate": respell_rate(rates[0].claims["tax_rate"], due)}
            yield Fault(f"{country} tax {due}%", f"{country} tax {seen}", harm, rates[0], "tax_rate", fix)


RULE = Rule(
    "tax_shipping_parity",
    Severity.MEDIUM,
    (Check(Aspect.PRICE, ("shipping",), _check_shipping), Check(Aspect.PRICE, ("tax_rate",), _check_tax)),
    shop_wide=True,
    unset=lambda terms: None if terms.markets else "no markets are set",
)
