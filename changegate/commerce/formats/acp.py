"""Agentic Commerce Protocol feeds, and saved answers of the Universal Commerce Protocol."""

from collections.abc import Iterator
from typing import Any

from changegate.commerce.claims import Entry, Reading, Style, gap_at
from changegate.commerce.formats.base import Format, Given
from changegate.commerce.syntax.json_tree import JsonTree
from changegate.commerce.syntax.tree import Path, TreePlaces, as_text, at

_STYLE = Style(sale_beside_price=False, minor_units=True, channel=True)
_PATHS: dict[str, Path] = {
    "id": ("id",),
    "sku": ("sku",),
    "link": ("url",),
    "barcode": ("barcodes", 0, "value"),
    "price": ("price", "amount"),
    "currency": ("price", "currency"),
    "compare_at_price": ("list_price", "amount"),
    "compare_at_currency": ("list_price", "currency"),
    "availability": ("availability", "status"),
    "available": ("availability", "available"),
}
_WRAPPERS = 4  # requests and answers wrap the products in a few levels at most


def _products(value: Any, path: Path) -> Iterator[Path]:
    if isinstance(value, dict) and isinstance(value.get("variants"), list):
        yield path
    elif isinstance(value, dict | list) and len(path) < _WRAPPERS:
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _products(inner, (*path, step))


def _entry(tree: JsonTree, product: Path, base: Path) -> Entry:
    paths = {claim: base + path for claim, path in _PATHS.items()}
    for claim, key in (("price", "price"), ("availability", "availability")):
        # A bare value where the protocol wants an object is still a claim, and must not pass unseen.
        if not isinstance(at(tree.data, (*base, key)), dict):
            paths[claim] = (*base, key)
    places = TreePlaces(tree, base, paths, {"compare_at_price": (*base, "list_price")})
    claims = places.claims()
    if "price" not in claims and isinstance(at(tree.data, (*base, "price")), dict):
        claims["price"] = "{...}"
    if "link" not in claims and (link := as_text(at(tree.data, (*product, "url")))):
        claims["link"] = link
    return Entry(claims, places)


def _read(given: Given) -> Reading | None:
    products = [(tree, path) for tree in given.json for path in _products(tree.data, ())]
    variants = [
        (tree, path, (*path, "variants", index), variant)
        for tree, path in products
        for index, variant in enumerate(at(tree.data, path)["variants"])
    ]
    prices = [variant.get("price") for *_, variant in variants if isinstance(variant, dict)]
    if not products or (any(prices) and not any(isinstance(price, dict) for price in prices)):
        return None
    reading = Reading("acp", "ai", _STYLE, [])
    for tree, product, base, variant in variants:
        if isinstance(variant, dict):
            reading.entries.append(_entry(tree, product, base))
        else:
            reading.gaps.append(gap_at(given.source.name, tree.line(base), "this is no variant"))
    return reading


FORMAT = Format("ACP feeds", 40, _read)
