"""The webhook topics that are accepted, and what the body of each must look like."""

import json
from collections.abc import Callable
from typing import Any

from changegate.errors import BadInput

Payload = dict[str, Any]

UNINSTALLED = "app/uninstalled"
SHOP_REDACT = "shop/redact"
CUSTOMER_TOPICS = ("customers/data_request", "customers/redact")
# The privacy topics are missing here: Shopify takes them only from the app's own settings.
SUBSCRIBED = (
    "products/create",
    "products/update",
    "products/delete",
    "inventory_levels/update",
    "inventory_levels/connect",
    "inventory_levels/disconnect",
    "inventory_items/update",
    UNINSTALLED,
)

# The topic is a header, and headers are not signed. So a body has to fit its topic,
# or a captured update could be posted again as a deletion or an erasure.
_FITS: dict[str, Callable[[Payload, str], bool]] = {
    "products/create": lambda body, _: isinstance(body.get("variants"), list),
    "products/update": lambda body, _: isinstance(body.get("variants"), list),
    "products/delete": lambda body, _: bool(body) and body.keys() <= {"id", "admin_graphql_api_id"},
    "inventory_levels/update": lambda body, _: body.keys() >= {"location_id", "available"},
    "inventory_levels/connect": lambda body, _: body.keys() >= {"location_id", "available"},
    "inventory_levels/disconnect": lambda body, _: "location_id" in body and "available" not in body,
    "inventory_items/update": lambda body, _: isinstance(body.get("tracked"), bool),
    UNINSTALLED: lambda body, shop: body.get("myshopify_domain", "") in (shop, None),
    SHOP_REDACT: lambda body, shop: body.get("shop_domain") == shop and "customer" not in body,
    "customers/data_request": lambda body, _: "customer" in body,
    "customers/redact": lambda body, _: "customer" in body,
}


def read_body(topic: str, shop: str, body: bytes) -> Payload:
    if topic not in _FITS:
        raise BadInput(f"The topic {topic[:60]!r} is not accepted", f"Subscribe only to {', '.join(_FITS)}.")
    remedy = "Send the body as Shopify does, with the subscription's format set to JSON."
    try:
        # Amounts stay as they were written, and never pass through a float.
        payload = json.loads(body, parse_float=str)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise BadInput(f"The body is not JSON: {cause}", remedy) from error
    if not isinstance(payload, dict) or not _FITS[topic](payload, shop):
        raise BadInput(f"The body is not what {topic} sends for {shop}", remedy)
    return payload


def worth_keeping(topic: str) -> bool:
    """False where the body holds a person's details and the topic alone says what to do."""
    return topic not in (*CUSTOMER_TOPICS, UNINSTALLED, SHOP_REDACT)
