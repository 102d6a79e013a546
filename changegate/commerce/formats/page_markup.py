"""Offers in a page's microdata and Open Graph tags."""

import re
from collections.abc import Iterator
from typing import Any

from changegate.commerce.claims import Entry, by_alias
from changegate.commerce.links import handle_in
from changegate.commerce.syntax.markup import Markup, MarkupPlaces, value_of

STATES_A_PRICE = re.compile(r""":price:amount|itemprop\s*=\s*["']?(?:low)?price\b""", re.I)
# Where a page has JSON-LD, the other tags repeat it, and their claims go by these names.
REPEATED = {"price": "tag_price", "currency": "tag_currency", "availability": "tag_availability"}

_OPEN_GRAPH = by_alias(
    {
        "price": "product:sale_price:amount product:price:amount og:price:amount",
        "currency": "product:price:currency og:price:currency",
        "availability": "product:availability og:availability",
        "sku": "product:retailer_item_id",
        "title": "og:title",
    }
)
_OF_AN_OFFER = {
    **{"price": "price", "lowPrice": "low_price", "highPrice": "high_price", "priceCurrency": "currency"},
    **{"availability": "availability", "sku": "sku", "url": "link"},
}
_OF_A_PRODUCT = {"sku": "sku", "mpn": "mpn", "gtin13": "barcode", "url": "link", "name": "title"}
_PRODUCT_SCOPE = "ancestor::*[@itemscope][contains(@itemtype, 'Product')][1]"


def address_of(markup: Markup) -> str | None:
    """What the page calls itself."""
    found = markup.root.xpath("//link[@rel='canonical']/@href | //meta[@property='og:url']/@content")
    return str(found[0]).strip() if found else None


def open_graph(markup: Markup) -> Iterator[dict[str, Any]]:
    """The tags by claim. A page may give its price under both of the usual names."""
    tags: dict[str, Any] = {}
    for tag in markup.root.iter("meta"):
        if value_of(tag):
            tags.setdefault(tag.get("property") or tag.get("name"), tag)
    elements = {claim: tags[name] for name, claim in reversed(_OPEN_GRAPH.items()) if name in tags}
    if "price" in elements:
        yield elements
        if "product:sale_price:amount" not in tags and tags.get("og:price:amount") not in (
            None,
            elements["price"],
        ):
            yield {"price": tags["og:price:amount"]}


def microdata(markup: Markup) -> Iterator[dict[str, Any]]:
    """Each offer's tags by claim, with those that name its product."""
    for offer in markup.root.xpath("//*[@itemscope][contains(@itemtype, 'Offer')]"):
        elements = _properties(offer, _OF_AN_OFFER)
        for specification in offer.xpath(
            "*[@itemprop='priceSpecification'][not(.//*[@itemprop='priceType'])]"
        ):
            elements = _properties(specification, _OF_AN_OFFER) | elements
        for product in offer.xpath(_PRODUCT_SCOPE):
            elements = _properties(product, _OF_A_PRODUCT) | elements
        if "price" in elements or "low_price" in elements:
            yield elements
    # Older themes put the price on the product itself, or in no scope at all.
    for price in markup.root.xpath("//*[@itemprop='price'][not(ancestor::*[contains(@itemtype, 'Offer')])]"):
        products = price.xpath(_PRODUCT_SCOPE)
        named = _properties(products[0], _OF_A_PRODUCT | _OF_AN_OFFER) if products else {}
        yield named | {"price": price}


def _properties(scope: Any, claims: dict[str, str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for element in scope.iterfind(".//*[@itemprop]"):
        claim = claims.get(element.get("itemprop"))
        if claim and element.xpath("ancestor::*[@itemscope][1]")[0] is scope and value_of(element):
            found.setdefault(claim, element)
    return found


def add_offers_in_tags(markup: Markup, entries: list[Entry]) -> None:
    """An offer that repeats one of `entries` becomes a part of it. Any other is an entry of its own."""
    from_json_ld = [entry for entry in entries if not entry.shop_wide]
    own: list[Entry] = []
    first_scope = None
    for elements in microdata(markup):
        entry = _entry(markup, elements)
        scope = elements["price" if "price" in elements else "low_price"].xpath(_PRODUCT_SCOPE)
        first_scope = scope if first_scope is None else first_scope
        # Further products that have no SKU or link of their own are recommendations.
        if scope != first_scope and entry.claims.keys().isdisjoint(("sku", "link")):
            continue
        same = [other for other in from_json_ld if _may_be_one(entry, other)]
        if same:
            _repeat(markup, elements, same)
        else:
            own.append(entry)
    for elements in open_graph(markup):
        if from_json_ld or own:
            _repeat(markup, elements, from_json_ld or own)
        else:
            own.append(_entry(markup, elements))
    entries += own


def _entry(markup: Markup, elements: dict[str, Any]) -> Entry:
    places = MarkupPlaces(markup, elements)
    return Entry(places.claims(), places)


def _may_be_one(entry: Entry, other: Entry) -> bool:
    ours, theirs = entry.claims, other.claims
    if "sku" in ours and "sku" in theirs:
        return ours["sku"] == theirs["sku"]
    return "link" not in ours or "link" not in theirs or handle_in(ours["link"]) == handle_in(theirs["link"])


def _repeat(markup: Markup, elements: dict[str, Any], entries: list[Entry]) -> None:
    """It goes to the offer that shows the same digits, so that one stale price is one finding."""
    part = _entry(markup, {name: elements[claim] for claim, name in REPEATED.items() if claim in elements})
    digits = _digits(part.claims.get("tag_price", ""))
    entry = next((each for each in entries if _digits(each.claims.get("price", "")) == digits), entries[0])
    if part.claims:
        entry.parts = [*entry.parts, part]


def _digits(amount: str) -> str:
    return re.sub(r"\D", "", amount).rstrip("0")
