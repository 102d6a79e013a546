"""From the items that moved to a change."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from changegate.model.change import CommerceChange, ItemChange
from changegate.model.commerce import Aspect, Fact
from changegate.model.review import Gap
from changegate.shopify.book import Move
from changegate.shopify.items import BOTH, DELETED, Item


def in_currency(fact: Fact, currency: str | None) -> Fact:
    """The shop's currency as it is known today, which a config or the Admin API may have given late."""
    return fact.model_copy(update={"currency": currency}) if currency and fact.currency != currency else fact


def change_from(
    shop: str,
    origin: str,
    now: datetime,
    *,
    moves: Mapping[tuple[str, Aspect], Move],
    items: Mapping[str, Item],
    gaps: Sequence[Gap],
    currency: str | None,
) -> CommerceChange:
    by_item: dict[str, dict[Aspect, Move]] = defaultdict(dict)
    for (key, aspect), move in moves.items():
        by_item[key][aspect] = move
    changed = sorted(
        (_item_change(in_currency(items[key].reviewed, currency), moved) for key, moved in by_item.items()),
        key=lambda item: item.after.id,
    )
    said = {*gaps, *(gap for move in moves.values() for gap in move.gaps), *_unsaid(changed)}
    in_order = tuple(sorted(said, key=lambda gap: (gap.subject, gap.reason)))
    return CommerceChange(opened_at=now, origin=origin, shop=shop, items=tuple(changed), gaps=in_order)


def _item_change(after: Fact, moved: dict[Aspect, Move]) -> ItemChange:
    aspects = tuple(aspect for aspect in BOTH if aspect in moved)
    before = moved[aspects[0]].before
    # The stock may have moved first, and the price's record then has the new quantity.
    if before and Aspect.STOCK in moved and (stock_before := moved[Aspect.STOCK].before):
        before = before.model_copy(update={"quantity": stock_before.quantity})
    return ItemChange(before=before, after=after, aspects=aspects)


def _unsaid(changed: Sequence[ItemChange]) -> list[Gap]:
    """What payloads never state, where a verdict hangs on it."""
    gaps = []
    for item in changed:
        fact, name = item.after, item.after.sku or item.after.id
        if fact.status == DELETED:
            continue
        if Aspect.PRICE in item.aspects and fact.currency is None:
            reason = "Shopify's payloads and exports name no currency. Set the shop's `currency` or `admin`."
            gaps.append(Gap(reason=reason, subject="currency"))
        sold_out = fact.quantity is not None and fact.quantity <= 0 and not fact.keep_selling
        if Aspect.STOCK in item.aspects and sold_out and fact.tracked is None:
            reason = (
                f"{name} has no stock, but the payload does not say whether its stock is tracked, "
                "so it may still be for sale. Set the shop's `admin`, or give an export as its `baseline`."
            )
            gaps.append(Gap(reason=reason, subject=name, item=name))
    return gaps
