"""For each format: after a fix the rules pass, and the file is what its own writer would have made."""

import codecs
import gzip
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from changegate.model.review import Posture
from tests.commerce.reviewing import fact, review, rss

NOTE = "Größe 18.00 &amp; <![CDATA[<item><g:price>18.00</g:price>]]>"
MAPPING = {"items": "shop.items", "fields": {"sku": "code", "price": "cost", "availability": "state"}}
MAPPED_CSV = {"fields": {"sku": "Code", "price": "Cost", "availability": "State"}}
SCHEMA = "https:\\/\\/schema.org\\/"
OFFER = (
    '{{"@type": "Product", "sku": "{sku}", "name": "Größe", '
    '"offers": {{"price" : {point}, "availability": "{url}"}}}}'
)

# Head, row, what stands between rows, tail, and the surface's settings.
FORMATS = {
    "rss": (
        '<?xml version="1.0"?>\n<rss xmlns:m="http://base.google.com/ns/1.0"><channel><!-- <item> -->\n',
        "<item a='>'><title>"
        + NOTE
        + "</title><m:id>{sku}</m:id>\n <m:shipping><m:price>18.00 EUR</m:price></m:shipping>"
        "<m:price>\n {comma} EUR </m:price><m:availability>{spaced}</m:availability><br/></item>",
        "\n",
        "</channel></rss>",
        {},
    ),
    "atom": (
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0">',
        "<entry><id>urn:x</id><g:id><![CDATA[{sku}]]></g:id><g:price><![CDATA[{point}EUR]]></g:price>"
        "<g:availability>{word}</g:availability></entry>",
        "",
        "</feed>\n",
        {},
    ),
    "merchant-tsv": (
        "id\ttitle\tprice\tavailability\n",
        '{sku}\t"12 Zoll Größe\t{comma} EUR\t{word}',
        "\n",
        "",
        {},
    ),
    "meta-csv": (
        "# Required,# Optional\nid,title,price,availability,fb_product_category\n",
        '{sku},"Größe, ""big""\nline two","{point} EUR", {spaced},x',
        "\n",
        "\n",
        {},
    ),
    "openai-csv": ("item_id;price;availability\n", "{sku};{comma} EUR;{word}", "\n\n", "\n", {}),
    "openai-jsonl": (
        "",
        '{{"item_id":"{sku}","title":"Gr\\u00f6ße","price":"{point} EUR", "availability":"{word}"}}',
        "\n",
        "\n",
        {},
    ),
    "acp": (
        "",
        '{{"id":"p","variants":[{{"id":"{sku}","price":{{"amount":{minor},"currency":"EUR"}},'
        '"availability":{{"available":{flag},"status":"{word}"}}}}]}}',
        "\n",
        "\n",
        {},
    ),
    "jsonld": ('{"@graph": [\n', OFFER, ",\n", "]}", {}),
    "jsonld-html": (
        "<html><p>Größe 18.00</p>\n",
        "<script type='application/ld+json'>[" + OFFER + ",]</script>",
        "\n",
        "</html>",
        {},
    ),
    "mapped-yaml": (
        "# Größe\nshop:\n  items:\n",
        "    - code: {sku}  # 18.00\n      cost: '{comma}'\n      state: {flag}",
        "\n",
        "\n",
        {"mapping": MAPPING},
    ),
    "mapped-json": (
        '{"shop": {"items": [',
        '\n\t{{"cost": {point}, "code": "{sku}", "state": {flag}}}',
        ",",
        "]}}",
        {"mapping": MAPPING},
    ),
    "mapped-csv": (
        "Größen\n\nCode|Cost|State\n",
        "{sku}| € {comma} |{spaced}",
        "\n",
        "",
        {"mapping": MAPPED_CSV},
    ),
}

SAVED = st.tuples(
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(
        [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (b"", "cp1252")]
    ),
    st.booleans(),
)
STATE = st.tuples(st.integers(1, 999_999), st.booleans())


def save(text, saved):
    line_end, (mark, encoding), packed = saved
    content = mark + text.replace("\n", line_end).encode(encoding)
    return gzip.compress(content, 6, mtime=0) if packed else content


def write(format, states):
    head, row, between, tail, _ = FORMATS[format]
    rows = []
    for n, (minor, stocked) in enumerate(states):
        point, word = f"{minor // 100}.{minor % 100:02}", "in_stock" if stocked else "out_of_stock"
        spellings = {"point": point, "comma": point.replace(".", ","), "minor": minor, "word": word}
        spellings |= {"spaced": word.replace("_", " "), "url": SCHEMA + word.title().replace("_", "")}
        rows.append(row.format(sku=f"S-{n}", flag=str(stocked).lower(), **spellings))
    return head + between.join(rows) + tail


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=25)
@given(items=st.lists(st.tuples(STATE, st.none() | STATE), min_size=1, max_size=4), saved=SAVED)
def test_a_fix_changes_the_stale_values_and_no_other_byte(format, items, saved):
    shown, true = [old for old, _ in items], [new or old for old, new in items]
    facts = [fact(f"S-{n}", Decimal(minor) / 100, quantity=int(has)) for n, (minor, has) in enumerate(true)]
    before, after = save(write(format, shown), saved), save(write(format, true), saved)
    needs = {"surface": FORMATS[format][-1], "terms": {"currency": "EUR", "max_price_ratio": 10**6}}
    needs["surface"] = needs["surface"] | {"add_tax": 0}

    assert [file.after for file in review(facts, before, **needs).draft.files] == [after] * (shown != true)
    assert review(facts, after, **needs).posture == Posture.CLEAR


@settings(max_examples=25)
@given(old=st.integers(1, 400), new=st.integers(401, 800), saved=SAVED)
def test_a_policy_fix_changes_the_days_and_no_other_byte(old, new, saved):
    page = "# Rückgabe 14\n\nWithin **{}** days,\nor within {} days.\n"
    needs = {"surface": {"pattern": r"within (\d+) days"}, "terms": {"return_days": new}}
    (file,) = review(fact(), save(page.format(old, old), saved), **needs).draft.files
    assert file.after == save(page.format(new, new), saved)
    assert not review(fact(), file.after, **needs).found


OWN = {"mapping": {"fields": {"sku": "sku", "price": "price", "sale_price": "sale"}}}
STRUCK = '{"@type": "Offer", "sku": "MUG", "price": %s, "priceSpecification": [%s]}'


@pytest.mark.parametrize(
    ("plain", "on_sale", "ended", "surface"),
    [
        ("id,price,sale_price\nMUG,25.00 USD,\n", "id,price,sale_price\nMUG,25.00 USD,20.00 USD\n", None, {}),
        (
            "id\tprice\tx\tsale_price\nMUG\t25,00\n",
            "id\tprice\tx\tsale_price\nMUG\t25,00\t\t20,00\n",
            "id\tprice\tx\tsale_price\nMUG\t25,00\t\t\n",
            {},
        ),
        (
            'id,price,sale_price\nMUG,"25,00",\n',
            'id,price,sale_price\nMUG,"25,00","20,00"\n',
            'id,price,sale_price\nMUG,"25,00",""\n',
            {},
        ),
        (
            '{"item_id": "MUG", "price": "25 USD"}',
            '{"item_id": "MUG", "price": "25 USD", "sale_price": "20 USD"}',
            None,
            {},
        ),
        (
            "- sku: MUG\n  price: 25.00 # a\n",
            "- sku: MUG\n  price: 25.00 # a\n  sale: 20.00\n",
            "- sku: MUG\n  price: 25.00 # a\n  sale: null\n",
            OWN,
        ),
        (
            "- sku: MUG\n  sale:\n  price: 25\n",
            "- sku: MUG\n  sale: 20\n  price: 25\n",
            "- sku: MUG\n  sale: null\n  price: 25\n",
            OWN,
        ),
        (
            rss("<g:id>MUG</g:id><g:price>25 USD</g:price><g:sale_price/>"),
            rss("<g:id>MUG</g:id><g:price>25 USD</g:price><g:sale_price>20 USD</g:sale_price>"),
            rss("<g:id>MUG</g:id><g:price>25 USD</g:price>"),
            {},
        ),
    ],
)
def test_a_sale_starts_and_ends_in_the_files_own_syntax(plain, on_sale, ended, surface):
    assert review(fact(compare_at_price="25"), plain, surface=surface).fixed == on_sale
    assert review(fact(price="25"), on_sale, surface=surface).fixed == (ended or plain)


def test_an_xml_fix_finds_its_place_and_line_after_wide_characters():
    items = [
        {"id": "LID", "title": "🎁 蓋", "price": "20 USD"},
        {"title": "🎁", "id": "MUG", "price": "&#36;18"},
    ]
    result = review([fact(), fact("LID")], "\ufeff\n" + rss(*items))
    assert result.fixed == "\ufeff\n" + rss(*items).replace("&#36;18", "&#36;20")
    assert result.assessment.findings[0].line == 11


def test_a_struck_out_price_goes_when_the_sale_ends():
    struck = '{"priceType": "https://schema.org/StrikethroughPrice", "price": 25}'
    assert review(fact(price="25"), STRUCK % (20, struck)).fixed == STRUCK % (25, "")


def test_a_price_that_a_page_states_twice_is_fixed_twice():
    assert review(fact(), STRUCK % (20, '{"price": "18"}')).fixed == STRUCK % (20, '{"price": "20"}')


def test_a_value_shared_through_a_yaml_anchor_is_left_to_a_person():
    content = "- {sku: MUG, price: &usual 18}\n- {sku: LID, price: *usual}\n"
    result = review([fact(), fact("LID", "18")], content, name="a.yaml", surface=OWN)
    assert not result.draft.files
    assert "anchor" in result.draft.handoffs[0].why


def test_a_value_that_several_items_read_is_not_bent_for_one():
    mapping = {"items": "items", "fields": {"sku": ".", "price": "/price"}}
    result = review(
        [fact(), fact("LID", "18")], '{"price": 18, "items": ["MUG", "LID"]}', surface={"mapping": mapping}
    )
    assert (len(result.found), result.draft.files) == (1, ())
