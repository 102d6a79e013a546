"""What the shop advertises agrees with what it charges and holds."""

import json
import re
import unittest
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

from promotions.banners import banners

ROOT = Path(__file__).parents[1]
SHOP = json.loads((ROOT / "tests/shop_today.json").read_text())
PRICES = {sku: Decimal(product["price"]) for sku, product in SHOP["products"].items()}
STOCK = {sku: product["stock"] for sku, product in SHOP["products"].items()}
GOOGLE = "{http://base.google.com/ns/1.0}"


def amount(price):
    return Decimal(price.removesuffix(" USD"))


def feed_prices():
    items = ElementTree.parse(ROOT / "feeds/google-merchant.xml").iter("item")
    return {item.findtext(GOOGLE + "id"): amount(item.findtext(GOOGLE + "price")) for item in items}


def manifest():
    return [json.loads(line) for line in (ROOT / "ai/products.jsonl").read_text().splitlines()]


class Surfaces(unittest.TestCase):
    def test_feed_lists_every_product(self):
        self.assertEqual(set(feed_prices()), set(PRICES))

    def test_feed_has_the_prices_that_are_charged(self):
        self.assertEqual(feed_prices(), PRICES)

    def test_bundles_promise_no_more_than_is_in_stock(self):
        for bundle in json.loads((ROOT / "bundles/bundles.json").read_text())["bundles"]:
            possible = min(STOCK[part["sku"]] // part["quantity"] for part in bundle["contains"])
            self.assertLessEqual(bundle["max_available"], possible, bundle["title"])

    def test_banners_discount_from_the_current_price(self):
        for banner in banners():
            due = PRICES[banner["sku"]] * (100 - banner["percent_off"]) / 100
            self.assertAlmostEqual(Decimal(banner["now"]), due, delta=Decimal("0.005"))

    def test_agents_see_current_prices(self):
        self.assertEqual({item["item_id"]: amount(item["price"]) for item in manifest()}, PRICES)

    def test_agents_see_current_stock(self):
        self.assertEqual({item["item_id"]: item["inventory_quantity"] for item in manifest()}, STOCK)

    def test_policy_page_states_the_return_window(self):
        days = re.search(r"within (\d+) days", (ROOT / "policies/returns.md").read_text())[1]
        self.assertEqual(int(days), SHOP["return_days"])
