"""What a link to a Shopify product page names."""

import re
from urllib.parse import unquote

_HANDLE = re.compile(r"/products/([^/?#]+)")
_VARIANT = re.compile(r"[?&;]variant=([0-9]+)(?![^&#])")


def handle_in(link: str) -> str | None:
    found = _HANDLE.search(link)
    return unquote(found[1]).casefold() if found else None


def variant_in(link: str) -> str | None:
    found = "variant=" in link and _VARIANT.search(link)
    return found[1] if found else None
