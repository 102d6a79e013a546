"""`compare` and `read`, on the public samples and on small files."""

import json
from decimal import Decimal

import pytest

from changegate.commerce.compare import compare
from changegate.commerce.describe import describe
from changegate.commerce.truth import read_truth
from changegate.errors import BadInput
from changegate.model.review import Posture
from tests.commerce.reviewing import BOTH, NOW, review, rss

EXPORT = ("export.csv", b"Handle,Variant SKU,Variant Price\nmug,MUG,20.00\nlid,LID,5.00\n")


def feed(price, name="feed.xml"):
    return name, rss({"id": "MUG", "price": price}).encode()


def changed_lines(diff):
    return [line for line in diff.splitlines()[2:] if line[0] in "+-"]


def test_a_mismatch_comes_with_its_diff():
    report = compare(EXPORT, [feed("18.00 SEK")], None, NOW)
    assert changed_lines(report.diff) == [
        "-  <g:price>18.00 SEK</g:price>",
        "+  <g:price>20.00 SEK</g:price>",
    ]
    assert "taken to be SEK" in report.skipped[0]


def test_a_feed_may_list_only_some_of_the_shop():
    assert compare(EXPORT, [feed("20 USD")], "usd", NOW).posture == Posture.CLEAR


def test_the_shops_currency_is_not_guessed_among_several():
    report = compare(EXPORT, [feed("20 USD"), feed("18 EUR", "de.xml")], None, NOW)
    assert (report.posture, report.findings) == (Posture.NEEDS_EVIDENCE, ())


def test_the_evidence_hash_follows_the_inputs():
    dearer = (EXPORT[0], EXPORT[1].replace(b"5.00", b"6.00"))
    pairs = [(EXPORT, "20"), (EXPORT, "20"), (EXPORT, "21"), (dearer, "20")]
    assert len({compare(truth, [feed(price)], "USD", NOW).evidence_hash for truth, price in pairs}) == 3


def test_gaps_past_the_listed_ones_are_counted():
    rows = "".join(f"X{n},1 USD\n" for n in range(1200))
    report = compare(EXPORT, [("feed.csv", f"id,price\nMUG,20 USD\n{rows}".encode())], "USD", NOW)
    assert (len(report.gaps), "200 more gaps" in report.gaps[-1].reason) == (1001, True)


@pytest.mark.parametrize(
    ("truth", "surface", "currency", "cause"),
    [
        (feed("1"), EXPORT, None, "neither a Shopify product export"),
        (EXPORT, ("feed.xml", b"<rss><item>"), None, "feed.xml, line 1"),
        (EXPORT, feed("1"), "dollars", "no currency code"),
    ],
)
def test_bad_input_is_refused(truth, surface, currency, cause):
    with pytest.raises(BadInput, match=cause):
        compare(truth, [surface], currency, NOW)


def as_labelled(item, label):
    """`read`'s item under the names of expected.json, where a feed's `price` is the regular one."""
    struck = item["regular_price"] if item["regular_price"] != item["price"] else None
    policy = {True: "continue", False: "deny"}.get(item.get("keep_selling"))
    return item | {
        "price": item["regular_price" if "sale_price" in label else "price"],
        "compare_at_price": struck,
        "option1": next(iter(item.get("options", ())), None),
        "inventory_policy": policy,
        "sale_price_effective_date": item.get("sale_dates"),
        "price_as_written": label.get("price_as_written"),
    }


def test_every_sample_reads_as_labelled(samples):
    folder = samples / "commerce"
    for name, expected in json.loads((folder / "expected.json").read_text())["files"].items():
        items = describe(name, (folder / name).read_bytes(), NOW)["items"]
        assert len(items) == expected["item_count"], name
        for label in expected["items"]:
            assert any(label.items() <= as_labelled(item, label).items() for item in items), (name, label)


def bike_shop(samples):
    names = ("bikeshop-shopify-export.csv", "bikeshop-merchant-rss.xml")
    return [(name, (samples / "commerce" / name).read_bytes()) for name in names]


def test_the_bike_shop_has_no_price_finding_and_its_unmatched_items_are_listed(samples):
    export, its_feed = bike_shop(samples)
    report = compare(export, [its_feed], None, NOW)
    assert not report.findings
    unmatched = {gap.item for gap in report.gaps if "matches no item" in gap.reason}
    assert unmatched == {"ABUS-VAREDO-47-230MM", "HB-KEN-MID-72", "RACK-PIZZA-FRONT", "WH-VF-700C-SILVER"}


def test_one_changed_price_patches_one_value_of_the_bike_shops_feed(samples):
    export, (_, content) = bike_shop(samples)
    dearer = {"price": Decimal(379), "quantity": 4}
    facts = [f.model_copy(update=dearer) if f.id == "LT-ABUS-Set" else f for f in read_truth(*export)[0]]
    result = review(facts, content, terms={"currency": "SEK"}, scope={"LT-ABUS-Set": BOTH})
    assert result.draft.files[0].after == content.replace(b"sale_price>349.00", b"sale_price>379.00")
    assert not result.gaps


def test_shopifys_captured_payload_corrects_an_older_price(samples):
    payload = (samples / "commerce" / "shopify-webhook-products-update.json").read_bytes()
    small = {"id": "shopify_US_788032119674292922_642667041472713922", "price": "24.99 USD"}
    old = rss(small | {"sale_price": "21.99 USD"}, {"id": "example-shirt-m", "price": "19.99 USD"})
    report = compare(("payload.json", payload), [("feed.xml", old.encode())], "USD", NOW)
    assert (report.posture, report.gaps) == (Posture.READY, ())
    assert [line.split(">")[1][:5] for line in changed_lines(report.diff)] == ["21.99", "19.99"]
