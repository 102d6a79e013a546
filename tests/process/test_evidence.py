"""No false green, and real input."""

import json
import shutil

import pytest

from changegate.setup.examples import write_example
from tests.support.running import eventually
from tests.support.shop import FEED, only_the_feed, shop_of


def without(folder, aspect, mentioning=""):
    file = folder / "catalog.json"
    kept = [
        p
        for p in json.loads(file.read_text())
        if not (p["aspectName"] == aspect and mentioning in json.dumps(p))
    ]
    file.write_text(json.dumps(kept))


@pytest.mark.parametrize("stripped", [("upstreamLineage",), ("structuredProperties", "source_of_truth")])
def test_without_lineage_or_authority_nothing_is_guessed(stack, tmp_path, stripped):
    write_example("shop", tmp_path)
    without(tmp_path, *stripped)
    shop = stack()

    change = shop.at_gate()

    assert (change.posture, change.findings, change.diff, change.plan) == ("NEEDS_EVIDENCE", (), None, None)
    assert shop.signal(change.id, "approve", plan="0" * 8).result == "refused"


def test_attesting_that_a_table_has_no_consumers_is_on_the_record(stack, tmp_path):
    write_example("warehouse", tmp_path)
    for aspect in ("upstreamLineage", "mlFeatureProperties", "dashboardInfo"):
        without(tmp_path, aspect)
    warehouse = stack()
    change = warehouse.at_gate()
    assert change.posture == "NEEDS_EVIDENCE"

    warehouse.signal(change.id, "attest", subject=change.gaps[0].subject, note="nothing reads it yet")

    after = warehouse.until(change.id, holds=lambda view: view.posture != "NEEDS_EVIDENCE")
    assert [given.note for given in after.attested] == ["nothing reads it yet"]


def feed_shop(stack, folder, feed, currency):
    write_example("shop", folder)

    def edit(settings):
        only_the_feed(settings)
        del shop_of(settings)["baseline"]
        shop_of(settings)["currency"] = currency

    shop = stack(edit=edit)
    shop.commit({FEED: feed})
    return shop


def test_shopifys_captured_payload_fixes_an_older_price(stack, tmp_path, samples):
    items = "".join(
        f"<item><g:id>example-shirt-{size}</g:id><g:price>24.99 USD</g:price>\n"
        f"<g:sale_price>{price} USD</g:sale_price></item>\n"
        for size, price in (("s", "17.99"), ("m", "19.99"))
    )
    feed = f'<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0"><channel>\n{items}</channel></rss>\n'
    shop = feed_shop(stack, tmp_path, feed, "USD")
    captured = json.loads((samples / "commerce/shopify-webhook-products-update.json").read_text())

    shop.webhook(json.dumps(captured["body"]).encode())

    change = shop.until(eventually(shop.queue)[0].id, "waiting")
    assert change.posture == "READY"
    assert [line for line in change.diff.splitlines()[2:] if line[0] in "+-"] == [
        "-<g:sale_price>17.99 USD</g:sale_price></item>",
        "+<g:sale_price>19.99 USD</g:sale_price></item>",
    ]


def test_the_bike_shops_feed_is_patched_in_one_value(stack, tmp_path, samples):
    feed = (samples / "commerce/bikeshop-merchant-rss.xml").read_bytes()
    shop = feed_shop(stack, tmp_path, feed, "SEK")
    variant = {"id": 2, "sku": "LT-ABUS-Set", "price": "379.00", "compare_at_price": "500.00"}

    shop.webhook(
        json.dumps(
            {"id": 1, "handle": "abus-gemini-lights", "status": "active", "variants": [variant]}
        ).encode()
    )
    done = shop.approve(shop.until(eventually(shop.queue)[0].id, "waiting").id)

    shop.merge(done.branch)
    before, item, after = feed.partition(b">LT-ABUS-Set<")
    patched = before + item + after.replace(b">349.00 SEK<", b">379.00 SEK<", 1)
    assert patched != feed
    assert (shop.repo / FEED).read_bytes() == patched


def test_the_showcase_rename_reaches_its_gate_with_every_dashboard(stack, tmp_path, samples):
    write_example("warehouse", tmp_path)
    shutil.copyfile(samples / "catalogs/showcase_ecommerce_subset.json", tmp_path / "catalog.json")
    warehouse = stack(edit=lambda settings: settings["repos"]["warehouse"].update(dialect="snowflake"))

    change = warehouse.at_gate(
        ("rename.sql", b"ALTER TABLE order_items RENAME COLUMN unit_price TO price_each;")
    )

    kinds = [asset.kind for asset in change.impacted]
    assert "snowflake" in change.graph.sources[0]
    assert (kinds.count("chart"), kinds.count("dashboard")) == (12, 3)
    assert change.plan
    assert change.diff
