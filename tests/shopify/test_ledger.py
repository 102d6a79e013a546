import json

import pytest

from changegate.errors import BadInput
from changegate.kinds.commerce import intake as shopify
from changegate.model.commerce import Aspect
from changegate.model.process import Stage
from changegate.store.database import now
from tests.fixtures.shopify import SHOP, level, product, stamp, variant
from tests.shopify.conftest import OTHER_SHOP, on_both_stores

LEVELS = "inventory_levels/update"
BOTH = (Aspect.PRICE, Aspect.STOCK)
EXPORT = (
    b"Handle,Title,Option1 Value,Variant SKU,Variant Price,Variant Inventory Tracker,Variant Inventory Qty\n"
    b"product-1,Product 1,Size 1,SKU-1,10.00,shopify,100\n"
    b"product-2,Product 2,Size 2,,20.00,,7\n"
)


@pytest.fixture
def seeded(install, tmp_path):
    (tmp_path / "export.csv").write_bytes(EXPORT)
    return install(baseline=str(tmp_path / "export.csv"))


@on_both_stores
def test_a_later_price_that_is_delivered_first_stays(intake):
    assert intake.deliver(product(1, "109.00", at=20))
    assert intake.deliver(product(1, "89.00", at=10)) is None
    assert intake.prices() == {"1": "109.00"}


def test_within_one_second_the_trigger_time_gives_the_order(intake):
    intake.deliver(product(1, "109.00"), triggered="2026-01-01T00:00:00.900000000Z")
    intake.deliver(product(1, "89.00"), triggered="2026-01-01T00:00:00.100000000Z")
    assert intake.prices() == {"1": "109.00"}


@on_both_stores
@pytest.mark.parametrize("times", [(10, 20, 30), (0, 0, 0)])
def test_stock_is_summed_over_locations(intake, times):
    intake.deliver(product(1, quantity=12))
    for (location, available), at in zip([(1, 5), (2, 7), (1, 2)], times, strict=True):
        last = intake.deliver(level(1, location, available, at=at), LEVELS)
    assert intake.facts()["1"].quantity == 9
    assert intake.change(last).gaps == ()
    assert intake.deliver(level(1, 1, 50, at=-5), LEVELS) is None


def test_a_location_never_seen_is_not_taken_for_the_only_one(intake):
    intake.deliver(product(1, quantity=12))
    unsure = intake.deliver(level(1, 1, 0, at=10), LEVELS)
    assert intake.facts()["1"].quantity is None
    assert "others may hold more" in intake.change(unsure).gaps[0].reason

    sure = intake.deliver(product(1, quantity=7, at=10))
    assert (intake.scope(unsure), intake.change(sure).gaps) == ({}, ())
    intake.deliver(level(1, 1, 4, at=60), LEVELS)
    assert intake.facts()["1"].quantity == 11


def test_the_number_of_locations_makes_one_level_enough(install):
    intake = install(locations=1)
    intake.deliver(product(1, quantity=12))
    opened = intake.deliver(level(1, 1, 3, at=10), LEVELS)
    assert (intake.facts()["1"].quantity, intake.change(opened).gaps) == (3, ())


@pytest.mark.parametrize("total_first", [True, False])
@pytest.mark.parametrize("lag", [-1, 0, 1])
@pytest.mark.parametrize("first_holds", [1, 30])
def test_the_total_and_the_level_of_one_movement_count_once(intake, total_first, lag, first_holds):
    intake.deliver(product(1, quantity=12))
    intake.deliver(level(1, 1, 5, at=1), LEVELS)
    intake.deliver(level(1, 2, 7, at=1), LEVELS)
    pair = [(product(1, quantity=first_holds + 7, at=50),), (level(1, 1, first_holds, at=50 + lag), LEVELS)]
    for delivery in pair if total_first else reversed(pair):
        intake.deliver(*delivery)
    assert intake.facts()["1"].quantity == first_holds + 7


def test_one_inventory_item_feeds_several_variants(install):
    intake = install(locations=1)
    intake.deliver(product(1))
    intake.deliver(product(2, variants=[variant(2, inventory_item_id=900_001)]))
    opened = intake.deliver(level(1, 1, 3, at=10), LEVELS)
    assert [item.after.quantity for item in intake.change(opened).items] == [3, 3]


def test_a_level_of_an_unknown_item_is_a_gap_until_its_product_arrives(install):
    intake = install(locations=1)
    unknown = intake.deliver(level(1, 1, 3, at=10), LEVELS)
    assert "no known variant" in intake.change(unknown).gaps[0].reason
    known = intake.deliver(product(1, quantity=50, at=5))
    assert intake.facts()["1"].quantity == 3
    assert (intake.scope(unknown), list(intake.taken_over(unknown))) == ({}, [known])
    assert (intake.scope(known), intake.change(known).gaps) == ({"1": BOTH}, ())


def test_no_level_means_untracked_and_not_sold_out(intake):
    intake.deliver(product(1, quantity=12))
    intake.deliver(level(1, 1, None, at=10), LEVELS)
    assert (intake.facts()["1"].tracked, intake.facts()["1"].quantity) == (False, 12)
    intake.deliver({"id": 900_001, "tracked": True, "updated_at": stamp(5)}, "inventory_items/update")
    assert intake.facts()["1"].tracked is False
    assert intake.deliver({"id": 900_001, "tracked": True, "updated_at": stamp(20)}, "inventory_items/update")


@on_both_stores
def test_shops_never_see_each_others_values(intake):
    ours = intake.deliver(product(1, "10.00", at=20))
    intake.deliver(product(1, "99.00", at=10), shop=OTHER_SHOP, secret="another-secret")
    assert (intake.prices(), intake.prices(OTHER_SHOP)) == ({"1": "10.00"}, {"1": "99.00"})
    assert intake.scope(ours) == {"1": BOTH}


def test_an_update_that_changes_nothing_checked_opens_no_review(intake):
    assert intake.deliver(product(1))
    assert intake.deliver(product(1, "10.0", at=5, title="A new name", tags="sale")) is None
    assert intake.deliver(product(1, at=6, variants=[variant(1, compare_at_price="0.00")])) is None
    assert intake.deliver(product(1, at=7, status="draft"))


def test_a_deleted_product_is_not_brought_back_by_a_late_update(intake):
    intake.deliver(product(1))
    opened = intake.deliver({"id": 1}, "products/delete")
    assert intake.change(opened).items[0].after.status == "deleted"
    assert intake.deliver(product(1, "11.00", at=5, variants=[variant(1), variant(2)])) is None
    assert [fact.status for fact in intake.facts().values()] == ["deleted"]


def test_only_a_variant_that_is_no_longer_listed_is_deleted(intake):
    intake.deliver(product(1, variants=[variant(1), variant(2)]))
    intake.deliver(product(1, at=1, variant_gids=None))
    assert intake.facts()["2"].status == "active"
    intake.deliver(product(1, at=2))
    assert intake.facts()["2"].status == "deleted"


def test_variants_past_the_hundredth_are_a_gap_once_per_change_to_them(intake):
    variants = [variant(number) for number in range(1, 104)]
    opened = intake.deliver(product(1, variants=variants))
    assert "3 of the variants" in intake.change(opened).gaps[0].reason
    assert intake.deliver(product(1, at=5, variants=variants)) is None
    variants[-1]["updated_at"] = stamp(9)
    assert intake.deliver(product(1, at=9, variants=variants))


def test_a_currency_that_nobody_gave_is_a_gap(install):
    intake = install(currency=None)
    opened = intake.deliver(product(1, quantity=0))
    assert {gap.subject for gap in intake.change(opened).gaps} == {"currency"}


@on_both_stores
def test_a_payload_meets_the_baselines_row_by_sku_or_by_options(seeded):
    assert seeded.deliver(product(1)) is None
    opened = seeded.deliver(product(2, variants=[variant(2, "25.00", 7, sku="")]))
    [item] = seeded.change(opened).items
    assert (str(item.before.price), str(item.after.price), item.aspects) == (
        "20.00",
        "25.00",
        (Aspect.PRICE,),
    )
    assert {name: fact.tracked for name, fact in seeded.facts().items()} == {"1": True, "2": False}


def test_an_export_meets_items_that_payloads_have_named(seeded):
    seeded.deliver(product(1))
    opened = seeded.submit(EXPORT.replace(b"10.00", b"12.00"))
    assert seeded.prices() == {"1": "12.00", "product-2/Size 2": "20.00"}
    assert seeded.scope(opened) == dict.fromkeys(seeded.prices(), BOTH)
    assert seeded.deliver(product(1, "13.00", at=1))


def test_two_variants_with_one_sku_stay_two(intake):
    intake.deliver(product(1, variants=[variant(1, sku="SAME")]))
    intake.deliver(product(2, variants=[variant(2, "20.00", sku="SAME")]))
    assert intake.prices() == {"1": "10.00", "2": "20.00"}


def test_a_missing_baseline_is_said_and_holds_nothing_up(install, tmp_path):
    intake = install(baseline=str(tmp_path / "gone.csv"))
    change = intake.change(intake.deliver(product(1)))
    assert len(change.items) == 1
    assert "gone.csv cannot be read" in change.gaps[0].reason

    (tmp_path / "gone.csv").write_bytes(EXPORT)
    healed = intake.change(intake.deliver(product(3)))
    assert ([item.after.id for item in healed.items], healed.gaps) == (["1", "3"], ())


def test_the_same_file_gives_the_same_change_while_that_is_open(intake):
    first = intake.submit(product(1))
    assert intake.submit(product(1)) == first
    assert intake.submit(product(1, "11.00")) != first
    again = intake.submit(product(1))
    assert (again != first, intake.prices()) == (True, {"1": "10.00"})
    intake.set_stage(again, Stage.REJECTED)
    assert intake.submit(product(1)) not in (first, again)


def test_submitting_an_older_payload_says_that_it_was_not_used(intake):
    intake.deliver(product(1, "109.00", at=20))
    change = intake.change(intake.submit(product(1, "89.00", at=10)))
    assert str(change.items[0].after.price) == "109.00"
    assert "older" in change.gaps[0].reason


def test_shopifys_captures_can_be_submitted(intake, samples):
    folder = samples / "commerce"
    change = intake.change(intake.submit((folder / "shopify-webhook-products-update.json").read_bytes()))
    assert ([item.after.id for item in change.items], change.gaps) == (
        ["642667041472713922", "757650484644203962"],
        (),
    )
    stock = intake.change(
        intake.submit((folder / "shopify-webhook-inventory-levels-update.json").read_bytes())
    )
    assert stock.gaps[0].subject == "inventory_item:271878346596884015"


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b'{"variants": []}', b"\xff\xfe\x00", b"a,b\n1,2\n"])
def test_a_file_that_is_no_payload_or_export_is_refused(intake, content):
    with pytest.raises(BadInput) as refused:
        intake.submit(content)
    assert refused.value.remedy
    assert not intake.ids()


def test_the_shop_is_picked_only_when_there_is_one(intake):
    config = intake.runtime.config
    with pytest.raises(BadInput, match="several shops"):
        shopify.pick_shop(config, None)
    assert shopify.pick_shop(config.model_copy(update={"shops": {SHOP: config.shops[SHOP]}}), None) == SHOP


def test_a_preview_reads_the_baseline_and_writes_nothing(seeded, tmp_path):
    content = json.dumps(product(1, "12.00")).encode()
    change, facts = shopify.preview(seeded.runtime.config, SHOP, "change.json", content, now())
    assert [(str(item.before.price), str(item.after.price)) for item in change.items] == [("10.00", "12.00")]
    assert [fact.id for fact in facts] == ["1", "product-2/Size 2"]
    assert not (tmp_path / "store.db").exists()
