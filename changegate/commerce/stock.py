"""What a variant's stock allows."""

from changegate.model.commerce import Fact, ShopTerms

_WITHDRAWN = frozenset(("draft", "archived", "deleted"))


def withdrawn(fact: Fact) -> str | None:
    """Why the shop does not offer it at all."""
    if fact.status in _WITHDRAWN:
        return fact.status
    # An unlisted product is still sold to whoever has its link.
    return "unpublished" if fact.published is False and fact.status != "unlisted" else None


def is_endless(fact: Fact) -> bool:
    """It cannot be oversold."""
    return (fact.tracked is False or fact.keep_selling is True) and not withdrawn(fact)


def can_be_bought(fact: Fact) -> bool | None:
    if withdrawn(fact):
        return False
    if fact.available is not None and (fact.quantity is None or fact.tracked is None):
        return fact.available
    if (fact.quantity or 0) > 0 or is_endless(fact):
        return True
    # An untracked variant also shows 0, so 0 means sold out only where tracking is known.
    return False if fact.quantity is not None and fact.tracked else None


def sellable(fact: Fact, terms: ShopTerms) -> int | None:
    """The units that may be promised, for a variant that is not endless. None: unknown."""
    if withdrawn(fact) or (fact.available is False and fact.quantity is None):
        return 0
    if fact.quantity is None or can_be_bought(fact) is None:
        return None
    reserve = terms.reserve.get(fact.id, terms.reserve.get(fact.sku or "", 0))
    return max(0, fact.quantity - reserve - terms.safety_stock)


def why_unknown(fact: Fact) -> str:
    if fact.quantity is None:
        return "the source of truth gives no quantity"
    return "the quantity is 0, and the source of truth does not say whether stock is tracked"
