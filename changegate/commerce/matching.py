"""Which variant an entry speaks of."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from changegate.commerce.claims import Entry
from changegate.model.commerce import Fact

_OFFER_ID = re.compile(r"(?:shopify_[a-z]{2}_[0-9]+_|gid://shopify/ProductVariant/)([0-9]+)", re.I)
_VARIANT = re.compile(r"[?&;]variant=([0-9]+)(?![^&#])")
_HANDLE = re.compile(r"/products/([^/?#]+)")

Index = dict[str, list[Fact]]


class Match(NamedTuple):
    facts: Sequence[Fact]  # none: unmatched; several: ambiguous
    by_product: bool = False  # the entry names a product, and no variant of it


class Matcher:
    """Indexes are built when first needed: most feeds use one kind of key throughout."""

    def __init__(self, facts: Sequence[Fact]) -> None:
        self._facts = facts
        self._by_id = {fact.id: fact for fact in facts}

    def _index(self, key: Callable[[Fact], Iterable[str | None]]) -> Index:
        index: Index = {}
        for fact in self._facts:
            for name in filter(None, key(fact)):
                index.setdefault(name, []).append(fact)
        return index

    @cached_property
    def _by_sku(self) -> Index:
        return self._index(lambda fact: (fact.sku,))

    @cached_property
    def _by_folded_sku(self) -> Index:
        return self._index(lambda fact: (fact.sku and fact.sku.casefold(),))

    @cached_property
    def _by_barcode(self) -> Index:
        return self._index(lambda fact: {_barcode(code) for code in re.split("[,;]", fact.barcode or "")})

    @cached_property
    def _by_product(self) -> Index:
        return self._index(lambda fact: {fact.product_id, fact.handle and fact.handle.casefold()})

    def match(self, entry: Entry) -> Match:
        claims = entry.claims
        variant = variant_named(entry)
        if not variant and len(facts := self._by_sku.get(claims.get("sku") or claims.get("id", ""), ())) == 1:
            return Match(facts)
        if variant and (fact := self._by_id.get(variant)) and has_variant_id(fact):
            return Match((fact,))
        found: Sequence[Fact] = ()
        by_product = False
        for candidates, is_product in self._candidates(claims):
            if candidates and (variant or "sku" in claims):
                candidates = [fact for fact in candidates if not rules_out(entry, fact)]
            if found:
                # A weaker key only chooses among those that a stronger one gave.
                among = set(map(id, candidates))
                found = [fact for fact in found if id(fact) in among] or found
            else:
                found, by_product = candidates, is_product
            if len(found) == 1:
                break
        if len(found) > 1 and (said := {claims[c].casefold() for c in ("color", "size") if c in claims}):
            found = [
                fact for fact in found if said <= {option.casefold() for option in fact.options}
            ] or found
        # A deleted variant's SKU is often given to its successor.
        if len(found) > 1:
            found = [fact for fact in found if fact.status not in ("deleted", "archived")] or found
        return Match(found, by_product)

    def _candidates(self, claims: dict[str, str]) -> Iterator[tuple[Sequence[Fact], bool]]:
        """From the strongest key to the weakest."""
        names = [claims[claim] for claim in ("sku", "id") if claim in claims]
        for name in names:
            fact = self._by_id.get(name)
            yield ((fact,) if fact and fact.sku != name else self._by_sku.get(name, ())), False
        for name in names:
            yield self._by_folded_sku.get(name.casefold().lstrip("'"), ()), False
        if code := _barcode(claims.get("barcode", "")):
            yield self._by_barcode.get(code, ()), False
        handle = _HANDLE.search(claims.get("link", ""))
        for name in filter(None, (handle and unquote(handle[1]), claims.get("id"))):
            yield self._by_product.get(name.casefold(), ()), True


def has_variant_id(fact: Fact) -> bool:
    """An export has none, and names its variants by SKU or handle."""
    return fact.id != fact.sku and fact.id.isdecimal()


def variant_named(entry: Entry) -> str | None:
    link = entry.claims.get("link", "")
    found = _OFFER_ID.fullmatch(entry.claims.get("id", "")) or ("variant=" in link and _VARIANT.search(link))
    return found[1] if found else None


def rules_out(entry: Entry, fact: Fact) -> bool:
    """Whether the entry is surely another item. Hand-made ids and renamed handles prove nothing."""
    variant = variant_named(entry)
    if variant and has_variant_id(fact):
        return variant != fact.id
    sku = entry.claims.get("sku")
    return bool(sku and fact.sku and sku != fact.id and sku.casefold().lstrip("'") != fact.sku.casefold())


def _barcode(text: str) -> str | None:
    """GTIN-12, -13 and -14 of one item differ in leading zeros. A spreadsheet's 8.8E+12 is no barcode."""
    digits = text.replace("-", "").strip("' ")
    return digits.lstrip("0") if digits.isdecimal() and len(digits) >= 8 else None
