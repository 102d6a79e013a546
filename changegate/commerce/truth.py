"""The source of truth: a Shopify export or payload, as facts."""

from typing import Any

from changegate.commerce.shopify_export import Export, find_export
from changegate.commerce.shopify_payload import inventory_level, is_shopify_product, products_in, read_product
from changegate.commerce.syntax.json_tree import looks_like_json, read_json
from changegate.commerce.syntax.source import Source
from changegate.errors import BadInput
from changegate.model.commerce import Fact
from changegate.model.review import Gap

Truth = tuple[tuple[Fact, ...], tuple[Gap, ...]]


def read_truth(name: str, content: bytes, currency: str | None = None) -> Truth:
    source = Source(name, content)
    found = find_truth(source, currency)
    if found is None:
        if looks_like_json(source) and any(inventory_level(tree.data) for tree in read_json(source)):
            raise BadInput(
                f"{name} is an inventory level, which names no product",
                "Deliver it as a webhook, or give a product payload or export.",
            )
        raise BadInput(
            f"{name} is neither a Shopify product export nor a product payload",
            "Give the CSV from Products > Export, or the JSON of a products/update webhook.",
        )
    facts, gaps = found[1]
    if not facts:
        cause = f": {gaps[0].reason}" if gaps else ""
        raise BadInput(f"{name} holds no variant{cause}", "Export the products again.")
    return facts, gaps


def facts_from_product(payload: dict[str, Any], currency: str | None) -> Truth:
    facts, gaps = read_product(payload, currency)
    return tuple(facts), tuple(gaps)


def find_truth(source: Source, currency: str | None) -> tuple[str, Truth] | None:
    """The format's name and the facts, if the file is Shopify's."""
    if not looks_like_json(source):
        table = find_export(source)
        if table is None:
            return None
        export = Export(table, currency)
        return "shopify-csv", (tuple(export.facts()), tuple(export.gaps))
    values = [tree.data for tree in read_json(source)]
    products = [product for value in values for product in products_in(value)]
    if not any(map(is_shopify_product, products)):
        return None
    facts: dict[str, Fact] = {}
    gaps: list[Gap] = []
    for product in products:
        read, unread = read_product(product, currency)
        gaps += (gap.model_copy(update={"file": source.name}) for gap in unread)
        for fact in read:
            if facts.setdefault(fact.id, fact) != fact:
                reason = f"{source.name} gives variant {fact.id} twice, with different values."
                gaps.append(Gap(reason=reason, subject=fact.id, file=source.name, item=fact.id))
    rest = isinstance(values[0], dict) and not {"product", "products"}.isdisjoint(values[0])
    return "shopify-rest-product" if rest else "shopify-webhook", (tuple(facts.values()), tuple(gaps))
