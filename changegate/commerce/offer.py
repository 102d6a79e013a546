"""What an entry offers a shopper now: its price and whether it can be had."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from changegate.commerce.amounts import Amount, currency_code, read_amount
from changegate.commerce.claims import Entry, Style, Unreadable, quoted
from changegate.commerce.values import read_availability, read_moment, read_period

_OFFERED = ("price", "sale_price", "availability", "available", "quantity")


class Offer(NamedTuple):
    now: Amount
    regular: Decimal
    claim: str  # the one that holds the price of now


def amount_in(entry: Entry, claim: str, style: Style, currency: str | None) -> Amount:
    """`currency` is the one to expect. The amount names only a currency that the file states."""
    claims = entry.claims
    stated = currency_code(claims["currency"]) if "currency" in claims else None
    try:
        amount = read_amount(claims[claim], stated or currency, style.minor_units)
    except Unreadable as error:
        raise Unreadable(f"{claim} {error.reason}", claim) from None
    if stated is None:
        return amount
    if amount.currency not in (None, stated):
        raise Unreadable(f"{claim} {quoted(claims[claim])} is not in the entry's currency, {stated}", claim)
    return Amount(amount.value, stated)


def offer_of(entry: Entry, style: Style, currency: str | None, now: datetime) -> Offer:
    claims = entry.claims
    price = amount_in(entry, "price", style, currency)
    if "sale_price" in claims:
        sale = amount_in(entry, "sale_price", style, price.currency or currency)
        if sale.currency and price.currency and sale.currency != price.currency:
            raise Unreadable(f"price is in {price.currency} and sale_price in {sale.currency}", "sale_price")
        # Platforms ignore a sale price of nothing, or one that is no saving.
        if 0 < sale.value < price.value and in_period(entry, now):
            return Offer(
                Amount(sale.value, sale.currency or price.currency, sale.one_of), price.value, "sale_price"
            )
    elif "compare_at_price" in claims:
        struck = amount_in(entry, "compare_at_price", style, price.currency or currency)
        return Offer(price, max(struck.value, price.value), "price")
    return Offer(price, price.value, "price")


def in_period(entry: Entry, now: datetime) -> bool:
    """Whether the entry's sale or promotion runs now. With no dates it always does."""
    claims = entry.claims
    if "sale_dates" in claims:
        start, end = read_period(claims["sale_dates"])
        return start <= now <= end
    started = "starts" not in claims or read_moment(claims["starts"]) <= now
    return started and ("ends" not in claims or now <= read_moment(claims["ends"], end=True))


def lacking(entry: Entry, style: Style) -> list[str]:
    """The claims that the entry must make and does not. A supplemental feed's entry has no title or link."""
    claims, required = entry.claims, style.required
    if style.channel and not style.by_store and ("title" in claims or "link" in claims):
        required = (*required, "price", "availability")
    elif style.channel and claims.keys().isdisjoint(_OFFERED):
        required = (*required, "price")
    excused = {"price": "low_price" in claims or entry.shop_wide, "availability": "available" in claims}
    return [claim for claim in dict.fromkeys(required) if claim not in claims and not excused.get(claim)]


def availability_in(entry: Entry, claim: str) -> str:
    try:
        return read_availability(entry.claims[claim])
    except Unreadable as error:
        raise Unreadable(error.reason, claim) from None
