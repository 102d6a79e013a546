"""Changes to the example shop."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

FEED = "feeds/google-merchant.xml"

_ticks = count(1)


def shop_of(settings):
    return next(iter(settings["shops"].values()))


def only_the_feed(settings):
    """One surface and no tests, for changes that the example's own suite does not expect."""
    shop = shop_of(settings)
    shop["ignore"] = [surface["asset"] for surface in shop["surfaces"][1:]]
    shop["surfaces"] = shop["surfaces"][:1]
    del settings["repos"]["shop"]["test"]


def payload(folder, sku, **values):
    """A products/update body for one of the baseline's items, stamped later than all before it."""
    products = json.loads((folder / "baseline.json").read_text())["products"]
    product = next(product for product in products if product["variants"][0]["sku"] == sku)
    stamp = (datetime.now(UTC) + timedelta(days=3650, seconds=next(_ticks))).isoformat()
    product["updated_at"] = stamp
    product["variants"][0].update(values, updated_at=stamp)
    return json.dumps(product).encode()


def priced(running, sku, price):
    return running.at_gate(("change.json", payload(running.folder, sku, price=price)))


def edit_feed(running, old, new):
    text = (running.repo / FEED).read_text()
    assert old in text
    running.commit({FEED: text.replace(old, new)})
