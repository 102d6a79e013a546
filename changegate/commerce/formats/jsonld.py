"""schema.org offers in JSON-LD, alone or in the script blocks of a page, with what the page's tags add."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from changegate.commerce.claims import Entry, Reading, Style, gap_at
from changegate.commerce.formats.base import Format, Given
from changegate.commerce.formats.page_markup import STATES_A_PRICE, add_offers_in_tags, address_of
from changegate.commerce.links import handle_in
from changegate.commerce.syntax.json_tree import JsonTree, read_json
from changegate.commerce.syntax.markup import Markup, is_html
from changegate.commerce.syntax.source import Source
from changegate.commerce.syntax.tree import MAX_DEPTH, Path, TreePlaces, as_text, at
from changegate.errors import BadInput
from changegate.model.review import Gap

_STYLE = Style(sale_beside_price=False, required=("price",), amounts="number", page=True)
_SCRIPT = re.compile(r"<!--.*?(?:-->|\Z)|<script\b([^<>]*+)>(.*?)(?:</script|\Z)", re.S | re.I)
_PRODUCTS = {"Product", "ProductGroup", "IndividualProduct", "ProductModel", "Book", "Vehicle", "Car"}
_OFFERS = {"Offer", "AggregateOffer"}
_STRUCK = ("StrikethroughPrice", "ListPrice")
_NOT_THE_PRICE = ("validForMemberTier", "billingDuration", "priceComponentType", "referenceQuantity")
_BARCODES = ("gtin", "gtin13", "gtin14", "gtin12", "gtin8", "isbn")


@dataclass(frozen=True)
class Node:
    tree: JsonTree
    path: Path

    @property
    def data(self) -> dict[str, Any]:
        data: dict[str, Any] = at(self.tree.data, self.path)
        return data

    @property
    def types(self) -> set[str]:
        types = self.data.get("@type")
        return {_term(name) for name in (types if isinstance(types, list) else [types])}

    def places(self, **keys: str) -> TreePlaces:
        return TreePlaces(self.tree, self.path, {claim: (*self.path, key) for claim, key in keys.items()})


class Page:
    """The nodes of all blocks, which may refer to each other by @id."""

    def __init__(self, source: Source, trees: list[JsonTree]) -> None:
        self.source = source
        self.nodes = [node for tree in trees for node in self._walk(tree, tree.data, ())]
        self._by_id = {as_text(n.data["@id"]): n for n in self.nodes if "@id" in n.data and len(n.data) > 2}
        self._claimed: set[Node] = set()

    def _walk(self, tree: JsonTree, value: Any, path: Path) -> Iterator[Node]:
        if len(path) > MAX_DEPTH:
            raise self.source.broken(tree.line(()), f"it is nested more than {MAX_DEPTH} levels deep")
        if isinstance(value, dict):
            yield Node(tree, path)
        for step, inner in (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        ):
            if isinstance(inner, dict | list):
                yield from self._walk(tree, inner, (*path, step))

    def below(self, node: Node, key: str) -> list[Node]:
        value = node.data.get(key)
        steps = [(key, index) for index in range(len(value))] if isinstance(value, list) else [(key,)]
        found = []
        for step in steps:
            inner = at(node.data, step)
            if isinstance(inner, dict):
                refers = self._by_id.get(as_text(inner.get("@id"))) if len(inner) <= 2 else None
                found.append(refers or Node(node.tree, node.path + step))
            elif isinstance(inner, str) and inner in self._by_id:
                found.append(self._by_id[inner])
        return found

    def entries(self) -> list[Entry]:
        entries = []
        for product in self.nodes:
            for offer in self.below(product, "offers") if product.types & _PRODUCTS else ():
                for each in self.below(offer, "offers") or [offer]:
                    entries.append(self._entry(each, product))
                if self.below(offer, "offers") and "lowPrice" in offer.data:
                    entries.append(self._entry(offer, product))
                self._claimed.add(offer)
        for node in self.nodes:
            if node.types & _OFFERS and node not in self._claimed:
                entries.append(self._entry(node, next(iter(self.below(node, "itemOffered")), node)))
        for node in self.nodes:
            if "merchantReturnDays" in node.data and node not in self._claimed:
                policy = self._policy(node)
                policy.shop_wide = True
                entries.append(policy)
        return entries

    def _entry(self, offer: Node, product: Node) -> Entry:
        self._claimed.add(offer)
        paths = dict(
            offer.places(
                price="price", currency="priceCurrency", low_price="lowPrice", high_price="highPrice",
                availability="availability",
            ).paths
        )  # fmt: skip
        paths["quantity"] = (*offer.path, "inventoryLevel", "value")
        if isinstance(offer.data.get("availability"), dict):
            paths["availability"] += ("@id",)
        wholes = self._specifications(offer, paths)
        places = TreePlaces(offer.tree, offer.path, paths, wholes)
        claims = places.claims()
        for claim, keys in (
            ("sku", ("sku",)),
            ("barcode", _BARCODES),
            ("mpn", ("mpn",)),
            ("link", ("url",)),
            ("title", ("name",)),
            ("id", ("productID",)),
            ("color", ("color",)),
            ("size", ("size",)),
        ):
            said = (holder.data.get(key) for holder in (offer, product) for key in keys)
            if text := next(
                (as_text(value) for value in said if isinstance(value, str) and value.strip()), None
            ):
                claims[claim] = text
        policies = self.below(offer, "hasMerchantReturnPolicy") or self.below(
            product, "hasMerchantReturnPolicy"
        )
        parts = [*map(self._policy, policies), *map(self._shipping, self.below(offer, "shippingDetails"))]
        return Entry(claims, places, parts)

    def _specifications(self, offer: Node, paths: dict[str, Path]) -> dict[str, Path]:
        """Points `paths` at the charged and struck-out prices. Gives what goes when a sale ends."""
        wholes: dict[str, Path] = {}
        specifications = [each for each in self.below(offer, "priceSpecification") if each.tree is offer.tree]
        charged = []
        for each in specifications:
            kind = _term(each.data.get("priceType"))
            if kind in _STRUCK:
                paths["compare_at_price"], wholes["compare_at_price"] = (*each.path, "price"), each.path
                paths["compare_at_currency"] = (*each.path, "priceCurrency")
            elif kind in ("", "SalePrice") and not any(key in each.data for key in _NOT_THE_PRICE):
                charged.append(each)
        for each in charged[:1]:
            stated = "price" in offer.data
            paths["price_again" if stated else "price"] = (*each.path, "price")
            paths["currency_again" if "priceCurrency" in offer.data else "currency"] = (
                *each.path,
                "priceCurrency",
            )
            paths["taxes_included"] = (*each.path, "valueAddedTaxIncluded")
        return wholes

    def _policy(self, node: Node) -> Entry:
        self._claimed.add(node)
        places = node.places(return_days="merchantReturnDays")
        claims = places.claims()
        category = _term(node.data.get("returnPolicyCategory"))
        if window := {"MerchantReturnNotPermitted": "0", "MerchantReturnUnlimitedWindow": "unlimited"}.get(
            category
        ):
            # The category overrules any number, and changing it is more than a number's edit.
            return Entry({"return_days": window}, node.places())
        return Entry(claims, places)

    def _shipping(self, node: Node) -> Entry:
        rate = (*node.path, "shippingRate")
        places = TreePlaces(
            node.tree, node.path, {"shipping": (*rate, "value"), "currency": (*rate, "currency")}
        )
        claims = places.claims()
        for region in self.below(node, "shippingDestination")[:1]:
            if isinstance(country := region.data.get("addressCountry"), str):
                claims["country"] = country
        return Entry(claims, places)


def _term(name: Any) -> str:
    """`https://schema.org/Offer` and `schema:Offer` as `Offer`."""
    return re.split("[/:]", name)[-1] if isinstance(name, str) else ""


def _blocks(source: Source, gaps: list[Gap]) -> list[JsonTree]:
    trees = []
    for script in _SCRIPT.finditer(source.text):
        if "ld+json" in (script[1] or "").lower():
            try:
                trees += read_json(source, *script.span(2))
            except BadInput as error:
                place = gap_at(source.name, source.line_at(script.start()), "")
                gaps.append(place.model_copy(update={"reason": error.cause}))
    return trees


def _read(given: Given) -> Reading | None:
    source = given.source
    gaps: list[Gap] = []
    if given.json:
        if '"@type"' not in source.text:
            return None
        entries = Page(source, given.json).entries()
        return Reading("jsonld", "feed", _STYLE, entries) if entries else None
    if not re.match(r"\s*(?:<|---|\{[%{])", source.head):
        return None
    entries = Page(source, _blocks(source, gaps)).entries()
    format, style = "jsonld-html", _STYLE
    if not gaps and all(entry.shop_wide for entry in entries) and STATES_A_PRICE.search(source.text):
        format, style = "html", replace(_STYLE, amounts=None)  # these tags hold prices as they are shown
    if is_html(source):
        markup = Markup(source)
        add_offers_in_tags(markup, entries)
        _name_by_address(entries, address_of(markup) or source.name)
    return Reading(format, "feed", style, entries, gaps) if entries or gaps else None


def _name_by_address(entries: list[Entry], address: str) -> None:
    """Offers with no link belong to the page's own product, unless the page shows several products."""
    offers = [entry for entry in entries if not entry.shop_wide and "link" not in entry.claims]
    if handle_in(address) and len({entry.claims.get("title") for entry in offers}) == 1:
        for entry in offers:
            entry.claims["link"] = address.partition("?")[0]


FORMAT = Format("JSON-LD offers, and pages with JSON-LD, microdata or Open Graph prices", 30, _read)
