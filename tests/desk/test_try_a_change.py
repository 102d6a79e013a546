import pytest

from changegate.web.desk import try_page
from tests.desk.stored import text_of

EXPORT = b"Handle,Title,Variant SKU,Variant Price\nmug,Mug,MUG-1,12.00\n"
FEED = b"id\ttitle\tprice\tavailability\nMUG-1\tMug\t9.00 USD\tin_stock\n"
BOTH = [("truth", ("export.csv", EXPORT)), ("surfaces", ("../../feed.tsv", FEED))]


def test_an_export_and_a_feed_give_a_report_and_its_whole_diff(desk):
    visitor = desk.visitor("operator")
    text = text_of(visitor.post_form("/try?mode=compare", BOTH, currency="USD"))
    assert "Expected 12.00 Observed 9.00" in text
    assert "--- a/feed.tsv" in visitor.post_form("/try?mode=compare&want=diff", BOTH, currency="USD").text
    assert visitor.post_form("/try?mode=compare&want=json", BOTH, currency="USD").json()["posture"] == "READY"
    assert "No change has arrived yet" in visitor.get("/?stage=all").text


@pytest.mark.parametrize(
    ("path", "files", "fields", "said"),
    [
        ("/try", None, {"pasted": " "}, "nothing to check"),
        ("/try", [("files", ("a.sql", b"select 1"))], {"pasted": "select 2"}, "both pasted text and a file"),
        ("/try?mode=compare", BOTH[:1], {}, "at least one feed"),
        ("/try?mode=compare", [*BOTH, BOTH[1]], {}, "Two of the files are named feed.tsv"),
        ("/try?mode=compare", [("truth", ("x.csv", b"\0\1")), BOTH[1]], {}, "x.csv"),
        ("/try?mode=compare", [("truth", ("x.csv", b"x" * 1_100_000))], {}, "limit of 1 MB"),
    ],
)
def test_bad_input_is_explained(desk, monkeypatch, path, files, fields, said):
    monkeypatch.setattr(try_page, "UPLOAD_MEGABYTES", 1)
    answer = desk.visitor("operator").post_form(path, files, **fields)
    assert (answer.status_code, said in text_of(answer)) == (400, True)
