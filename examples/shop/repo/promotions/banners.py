"""Prints the storefront's promotion banners, made from campaigns.json."""

import json
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path


def banner(campaign):
    was = Decimal(campaign["base_price"])
    now = was * (100 - campaign["percent_off"]) / 100
    return {
        "headline": f"{campaign['name']}: {campaign['percent_off']}% off",
        "sku": campaign["sku"],
        "percent_off": campaign["percent_off"],
        "was": str(was),
        "now": str(now.quantize(Decimal("0.01"), ROUND_HALF_UP)),
    }


def banners():
    campaigns = json.loads(Path(__file__).with_name("campaigns.json").read_text())["campaigns"]
    return [banner(campaign) for campaign in campaigns if campaign["running"]]


if __name__ == "__main__":
    print(json.dumps(banners(), indent=2))
