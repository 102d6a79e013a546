"""A storefront's products.json, which comes in pages."""

import json
import time
from collections.abc import Callable

import httpx

from changegate.errors import Refused
from changegate.pages.fetch import PAUSE_SECONDS, Pages, shown

PAGE_SIZE = 250
MOST_PAGES = 100  # Shopify gives no more than 25,000 products this way


def is_product_list(url: str) -> bool:
    return url.partition("?")[0].endswith("/products.json")


def fetch_products(pages: Pages, url: str, told: Callable[[str], None] = lambda _: None) -> bytes:
    """All pages, one JSON value a line. What is no list of products comes back as it is, to be refused."""
    bodies: list[bytes] = []
    seen: set[str] = set()
    for number in range(1, MOST_PAGES + 1):
        body = pages.fetch(str(httpx.URL(url).copy_merge_params({"limit": PAGE_SIZE, "page": number})))
        ids = _ids_in(body)
        if ids is None and bodies:
            raise Refused(f"Page {number} of {shown(url)} is no list of products", "Try again later.")
        # A saved file on a plain web server is the same on every page.
        if not ids or ids <= seen:
            return b"\n".join(bodies) or body
        seen |= ids
        bodies.append(body)
        told(f"Read {len(seen):,} products")
        time.sleep(PAUSE_SECONDS)
    raise Refused(f"{shown(url)} has more than {MOST_PAGES} pages", "Give the product export instead.")


def _ids_in(body: bytes) -> set[str] | None:
    try:
        return {str(product.get("id") or product.get("handle")) for product in json.loads(body)["products"]}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
