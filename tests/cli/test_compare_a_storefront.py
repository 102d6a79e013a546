"""`compare` with addresses, against a storefront on loopback."""

import csv
import io

import pytest

from changegate.pages import landings
from changegate.pages import storefront as paging
from tests.fixtures.storefront import PRICES, feed, page, storefront

LOGIN = b'<!doctype html><title>Sign in</title><form><input type="password"></form>'


@pytest.fixture
def site(monkeypatch):
    for module in (landings, paging):
        monkeypatch.setattr(module, "PAUSE_SECONDS", 0)
    with storefront() as site:
        yield site


@pytest.fixture
def compare(cli, site):
    addresses = f"{site.url}/products.json", f"{site.url}/feed.xml"
    return lambda *flags: cli("compare", *addresses, "--currency", "USD", *flags)


def test_one_command_finds_a_stale_feed_and_a_stale_page_and_writes_the_feed(site, compare, tmp_path):
    assert compare("--follow-links", site.url).code == 0
    site.answers["/feed.xml"] = feed(site.url, PRICES | {"lid": "4.00"})
    site.answers["/products/jug"] = page("39.00")
    ran = compare("--follow-links", site.url, "--write", "out")
    assert ran.code == 1
    assert f"1 item with a wrong price in {site.url}/feed.xml" in ran.out
    assert "Shoppers see 39.00 and are charged 42.00." in ran.out
    assert (tmp_path / "out" / "feed.xml").read_bytes() == feed(site.url, PRICES)


def test_links_and_redirects_to_another_origin_are_not_followed(site, compare):
    with storefront() as other:
        site.answers["/feed.xml"] = feed(site.url, PRICES).replace(
            f"{site.url}/products/lid".encode(), f"{other.url}/products/lid".encode()
        )
        site.answers["/products/jug"] = (302, {"Location": f"{other.url}/products/jug"}, b"")
        ran = compare("--follow-links", site.url, "--json")
    assert (ran.code, other.asked) == (3, [])
    assert "redirects to another host" in ran.json["gaps"][0]["reason"]
    assert "1 link to other sites" in ran.json["not_examined"]


def test_a_page_that_robots_txt_bars_is_not_fetched_and_is_a_gap(site, compare):
    site.answers["/robots.txt"] = b"User-agent: *\nDisallow: /products/jug\n"
    ran = compare("--follow-links", site.url, "--json")
    assert (ran.code, "/products/jug" in site.asked) == (3, False)


def test_a_link_to_no_page_is_a_finding(site, compare):
    del site.answers["/products/lid"]
    (finding,) = compare("--follow-links", site.url, "--json").json["findings"]
    assert (finding["rule"], finding["item"]) == ("link_integrity", "LID")


@pytest.mark.parametrize("path", ["/feed.xml", "/products.json"])
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (LOGIN, "asks for a login"),
        (b"<html><title>Something went wrong</title></html>", "may be an error page"),
        (b'{"errors": "Unavailable Shop"}', "is an error message"),
        ((429, {"Retry-After": 600}, b""), "too many requests"),
        ((200, {"Content-Length": 9000}, b"<rss><channel>"), "cut short"),
    ],
)
def test_what_comes_in_place_of_a_file_is_named_and_is_no_empty_shop(site, compare, path, answer, cause):
    site.answers[path] = answer
    ran = compare()
    assert (ran.code in (2, 3), ran.out) == (True, "")
    assert cause in " ".join(ran.err.split())


def test_a_short_429_is_waited_out(site, compare):
    site.answers["/feed.xml"] = [(429, {"Retry-After": 0}, b""), site.answers["/feed.xml"]]
    assert compare().code == 0


def test_a_source_is_never_written_over(cli, site, tmp_path):
    stale = feed(site.url, PRICES | {"mug": "15.00"})
    (tmp_path / "feed.xml").write_bytes(stale)
    ran = cli("compare", f"{site.url}/products.json", "feed.xml", "--currency", "USD", "--write", ".")
    assert (ran.code, (tmp_path / "feed.xml").read_bytes()) == (2, stale)


def test_a_formula_stays_text_in_the_list_for_a_spreadsheet(cli, tmp_path):
    (tmp_path / "export.csv").write_text("Handle,Title,Variant SKU,Variant Price\nmug,=1+1,@MUG,20.00\n")
    (tmp_path / "feed.csv").write_text("id,price,availability\n@MUG,18.50 USD,in_stock\n")
    ran = cli("compare", "export.csv", "feed.csv", "--currency", "USD", "--format", "csv")
    row = next(csv.DictReader(io.StringIO(ran.out.lstrip("\ufeff"))))
    assert (row["item"], row["title"], row["should be"]) == ("'@MUG", "'=1+1", "20.00")
