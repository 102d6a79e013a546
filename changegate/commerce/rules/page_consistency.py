"""A page's Open Graph tags and microdata say what its JSON-LD should: the shop's price and availability."""

import re
from collections.abc import Iterator
from dataclasses import replace

from changegate.commerce.amounts import read_amount, respell, shown
from changegate.commerce.claims import Unreadable
from changegate.commerce.offer import availability_in
from changegate.commerce.rules.base import Case, Check, Fault, Rule
from changegate.commerce.rules.pricing import agrees, charged, market_price, shop_price
from changegate.commerce.stock import can_be_bought, withdrawn
from changegate.commerce.values import respell_availability
from changegate.model.commerce import Aspect
from changegate.model.review import Severity

# Themes write 1,299 for a price without cents.
_GROUPED = re.compile(r"(\D*[1-9][0-9]{0,2})[.,]([0-9]{3}\D*)")


def _check_price(case: Case) -> Iterator[Fault]:
    if withdrawn(case.fact):
        return
    owed = market_price(case) or shop_price(case)
    stated = case.entry.claims.get("currency", owed.currency)
    for tags in case.entry.holding("tag_price"):
        currency = tags.claims.get("tag_currency", stated)
        if currency and stated and currency.upper() != stated.upper():
            harm = f"The page's tags give the price in {currency}, and its offer in {stated}."
            yield Fault(stated, currency, harm, tags, "tag_currency", "a person must say which is meant")
        elif (currency or "").upper() == (owed.currency or currency or "").upper():
            written = tags.claims["tag_price"]
            try:
                said = read_amount(written, owed.currency).value
            except Unreadable as error:
                if not (grouped := _GROUPED.fullmatch(written)):
                    raise Unreadable(f"a price tag: {error.reason}") from None
                written = grouped[1] + grouped[2]
                said = read_amount(written, owed.currency).value
            # The tags speak for the whole product, so any variant's price is right.
            variants = (replace(case, fact=fact) for fact in case.context.matcher.siblings(case.fact))
            prices = ((market_price(each) or shop_price(each)).amount for each in variants)
            if not any(price is not None and agrees(case, price, said) for price in prices):
                due = charged(case, owed)
                expected, seen = shown(due, owed.currency), shown(said, owed.currency)
                harm = f"The page's Open Graph tags or microdata say {seen}, and the price is {expected}."
                fix = {"tag_price": respell(written, due, owed.currency)}
                yield Fault(expected, seen, harm, tags, "tag_price", fix, charged=due, advertised=said)


def _check_availability(case: Case) -> Iterator[Fault]:
    truths = {can_be_bought(fact) for fact in case.context.matcher.siblings(case.fact)}
    for tags in case.entry.holding("tag_availability"):
        said = availability_in(tags, "tag_availability")
        truth = said == "out_of_stock"
        if truths == {truth}:
            harm = f"The page's Open Graph tags or microdata say {said.replace('_', ' ')}."
            fix = {"tag_availability": respell_availability(tags.claims["tag_availability"], truth, " ")}
            yield Fault("in_stock" if truth else "out_of_stock", said, harm, tags, "tag_availability", fix)


RULE = Rule(
    "page_consistency",
    Severity.HIGH,
    (
        Check(Aspect.PRICE, ("tag_price",), _check_price),
        Check(Aspect.STOCK, ("tag_availability",), _check_availability),
    ),
    part_of=("price_parity", "currency_parity", "availability_parity", "ai_freshness"),
)
