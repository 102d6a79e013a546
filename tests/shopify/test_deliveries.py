import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlmodel import update

from changegate.kinds.commerce import deliveries as shop_deliveries
from changegate.kinds.commerce import intake as shopify
from changegate.kinds.commerce.evidence import known
from changegate.model.commerce import Aspect
from changegate.model.process import Stage
from changegate.store.database import now
from changegate.store.deliveries import DeliveryRow
from changegate.store.shop_rows import LEDGER_TABLES, PendingRow
from tests.fixtures.shopify import SHOP, level, product, signed, variant
from tests.shopify.conftest import OTHER_SHOP, on_both_stores

PRICE, STOCK = Aspect.PRICE, Aspect.STOCK


def age_pending(intake, **columns):
    with intake.runtime.db.write() as session:
        ago = {name: now() - timedelta(minutes=minutes) for name, minutes in columns.items()}
        session.exec(update(PendingRow).values(**ago))


def owners(intake):
    return {change_id: scope for change_id in intake.ids() if (scope := intake.scope(change_id))}


@pytest.mark.parametrize("aged", [{"latest": 11}, {"since": 61}])
def test_changes_collect_until_the_shop_is_quiet_or_the_longest_wait_is_over(install, aged):
    intake = install(batch={"quiet": "10m", "longest": "1h"})
    for delivery in (product(1), product(2), product(1, "11.00", at=1)):
        assert intake.deliver(delivery) is None
    age_pending(intake, **aged)
    opened = intake.process_deliveries()
    assert re.fullmatch("price-[0-9a-f]{12}", opened)
    assert [(item.before, str(item.after.price)) for item in intake.change(opened).items] == [
        (None, "11.00"),
        (None, "10.00"),
    ]
    assert intake.process_deliveries() is None


@on_both_stores
def test_a_newer_change_takes_over_only_its_own_aspect_of_its_own_items(intake):
    older = intake.deliver(product(1, variants=[variant(1), variant(2)]))
    newer = intake.deliver(product(1, at=1, variants=[variant(1, quantity=3), variant(2)]))
    assert intake.scope(older) == {"1": (PRICE,), "2": (PRICE, STOCK)}
    assert intake.scope(newer) == {"1": (STOCK,)}
    assert (intake.taken_over(older), intake.record(older).nudges) == ({newer: 1}, 1)


def test_what_a_change_has_patched_is_looked_at_unless_another_open_change_has_it(intake):
    older = intake.deliver(product(1))
    newer = intake.deliver(product(1, quantity=3, at=1))

    def scope():
        return known(intake.runtime, older, intake.change(older), {("1", STOCK)})[1]

    assert scope() == {"1": (PRICE,)}
    intake.set_stage(newer, Stage.CLEAR)
    assert scope() == {"1": (PRICE, STOCK)}


def test_sales_inside_the_tolerance_open_nothing_and_do_not_show_in_the_facts(intake):
    intake.deliver(product(1, quantity=100))
    for sold in range(1, 11):
        assert intake.deliver(product(1, quantity=100 - sold, at=sold)) is None
    repriced = intake.deliver(product(1, "12.00", 90, at=11))
    assert (intake.scope(repriced), intake.facts()["1"].quantity) == ({"1": (PRICE,)}, 100)
    [item] = intake.change(intake.deliver(product(1, "12.00", 89, at=12))).items
    assert (item.before.quantity, item.after.quantity, item.aspects) == (100, 89, (STOCK,))


def test_back_orders_of_a_sold_out_item_open_nothing(intake):
    intake.deliver(product(1, quantity=0))
    assert intake.deliver(product(1, quantity=-1, at=1)) is None


@pytest.mark.parametrize("quantity", [0, 6])
def test_selling_out_and_restocking_are_always_reviewed(install, quantity):
    intake = install(stock_tolerance=100)
    intake.deliver(product(1, quantity=5))
    assert intake.deliver(product(1, quantity=quantity, at=1))


@on_both_stores
def test_a_trickle_of_changes_leaves_at_most_nine_reviews_and_loses_no_item(intake):
    opened = [intake.deliver(product(number)) for number in range(1, 11)]
    for number in range(1, 11):
        intake.deliver(product(number, quantity=1, at=1))
    waiting = owners(intake)
    assert len(waiting) == 9
    assert set(opened[:5]) | {opened[-1]} <= set(waiting)
    pairs = [
        (item, aspect) for scope in waiting.values() for item, aspects in scope.items() for aspect in aspects
    ]
    assert sorted(pairs) == sorted((str(number), aspect) for number in range(1, 11) for aspect in Aspect)
    assert [item.after.id for item in intake.change(opened[-1]).items] == ["10", "6", "7", "8", "9"]


def test_a_fix_that_is_being_applied_is_never_crowded_out(intake):
    opened = [intake.deliver(product(number)) for number in range(1, 7)]
    intake.set_stage(opened[-1], Stage.APPLYING)
    for number in (7, 8):
        intake.deliver(product(number))
    assert list(intake.scope(opened[-1])) == ["6"]


@on_both_stores
def test_several_starters_apply_each_delivery_once_and_in_order(install, monkeypatch):
    monkeypatch.setattr(shop_deliveries, "BATCH", 20)
    starters = [install() for _ in range(3)]
    first = starters[0]
    # With equal stamps, only the order of arrival says which price is the last.
    first.store(*(signed(product(number, price)) for price in ("1.00", "2.00") for number in range(1, 61)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda starter: starter.process_deliveries(), starters))
    assert first.prices() == {str(number): "2.00" for number in range(1, 61)}
    assert sum(PRICE in aspects for scope in owners(first).values() for aspects in scope.values()) == 60


@on_both_stores
def test_processing_gives_way_to_a_flood_but_not_for_ever(intake, monkeypatch):
    monkeypatch.setattr(shop_deliveries, "FLOOD_LULL", timedelta(hours=1))
    monkeypatch.setattr(shop_deliveries, "FLOOD_LONGEST", timedelta(hours=1))
    intake.store(*(signed(product(number)) for number in range(1, 31)))
    shopify.process_deliveries(intake.runtime)
    assert not intake.facts()
    monkeypatch.setattr(shop_deliveries, "FLOOD_LONGEST", timedelta(0))
    shopify.process_deliveries(intake.runtime)
    assert len(intake.facts()) == 30


KILLED_BEFORE_COMMIT = """
import json, os, signal, sys
from sqlalchemy import event
from changegate.config.settings import Config
from changegate.kinds.commerce import intake as shopify
from changegate.runtime import Runtime

runtime = Runtime(Config.model_validate(json.loads(sys.argv[1])))
commits = iter(range(1, 100))
kill = lambda _: next(commits) == int(sys.argv[2]) and os.kill(os.getpid(), signal.SIGKILL)
event.listen(runtime.db.engine, "commit", kill)
shopify.process_deliveries(runtime)
"""


@pytest.mark.parametrize("commit", ["1", "2"], ids=["applying", "opening"])
def test_a_pump_that_is_killed_loses_nothing_and_repeats_nothing(intake, commit):
    intake.store(signed(product(1)), signed(product(2)))
    killed = subprocess.run([sys.executable, "-c", KILLED_BEFORE_COMMIT, json.dumps(intake.written), commit])
    assert killed.returncode == -9
    intake.process_deliveries()
    [opened] = intake.ids()
    assert list(intake.scope(opened)) == ["1", "2"]


@on_both_stores
def test_a_bad_delivery_is_a_gap_and_holds_up_no_other(intake):
    unreadable = product(3, variants=[variant(3, "ten"), variant(4, sku="\0" + "long" * 5000)])
    intake.store(
        signed(product(1)),
        signed(level(1, 1, "many", at=1), "inventory_levels/update"),
        signed(unreadable),
        signed(product(5, title="\ud800")),
        signed(product(2)),
    )
    change = intake.change(intake.process_deliveries())
    assert {"1", "2", "3", "4"} <= {item.after.id for item in change.items}
    assert intake.facts()["3"].price is None
    reasons = " ".join(gap.reason for gap in change.gaps)
    assert "`available` is not a whole number" in reasons
    assert "price of SKU-3" in reasons
    assert "5" in intake.facts() or "products/update delivery could not be used" in reasons
    assert all(row.body for row in intake.rows(DeliveryRow) if row.cause)


def test_a_gap_outlives_the_items_that_it_came_with(intake):
    intake.store(signed(product(1)), signed(level(1, 1, "many", at=1), "inventory_levels/update"))
    older = intake.process_deliveries()
    intake.deliver(product(1, "11.00", 1, at=2))
    assert list(intake.scope(older)) == ["delivery:2"]


def test_no_customer_data_is_stored(intake):
    request = {"shop_domain": SHOP, "customer": {"email": "a.person@example.com"}}
    intake.store(signed(request, "customers/data_request"), signed(request, "customers/redact"))
    assert [row.body for row in intake.rows(DeliveryRow)] == [b"", b""]
    assert intake.process_deliveries() is None


@on_both_stores
def test_redacting_a_shop_erases_its_values_and_no_other_shops(intake):
    opened = intake.deliver(product(1))
    intake.deliver(product(1), shop=OTHER_SHOP, secret="another-secret")
    intake.store(signed(product(2)), signed({"shop_id": 1, "shop_domain": SHOP}, "shop/redact"))
    shopify.process_deliveries(intake.runtime)
    intake.process_deliveries()
    assert {row.shop for table in LEDGER_TABLES for row in intake.rows(table)} == {OTHER_SHOP}
    assert not any(row.body for row in intake.rows(DeliveryRow))
    assert intake.record(opened).superseded_by == "shop/redact"
