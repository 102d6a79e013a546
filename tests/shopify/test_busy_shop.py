import pytest

from tests.shopify.busy_shop import FEED, SOURCE, burst, fix_during_sales, write_shop

ITEMS = 270


@pytest.fixture
def client(stack, tmp_path):
    write_shop(tmp_path, ITEMS)
    running = stack()
    running.runtime.catalog.register_surfaces(SOURCE, {FEED: "feed"})
    running.runtime.catalog.assign_owner(FEED, "urn:li:corpGroup:growth")
    running.http.headers["Authorization"] = f"Bearer {running.token}"
    return running.http


def test_a_burst_with_repeats_has_each_item_checked_once_in_few_reviews(client):
    _, checked, waiting = burst(client, range(1, ITEMS + 1))
    assert checked == ITEMS
    assert waiting <= 10


def test_a_price_fix_is_approved_and_applied_while_its_item_keeps_selling(client):
    # Long enough for the stock to leave its tolerance, which opens reviews of its own.
    view, sales = fix_during_sales(client, 1, pause=3, each=4)
    assert sales >= 4
    assert "+SKU-1,Product 1,15.00 USD" in view["applied_diff"]
    assert not view["refusals"]
