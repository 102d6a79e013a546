"""Feeds in delimited text: Google Merchant's, Meta's catalog and OpenAI's flat file."""

import re

from changegate.commerce.claims import Entry, Reading, Style
from changegate.commerce.formats.base import Format, Given
from changegate.commerce.formats.flat_attributes import ATTRIBUTES, claims_named, is_openai
from changegate.commerce.syntax.packed import GROUPS, unpack
from changegate.commerce.syntax.table import RowPlaces, Table, claims_in, find_table

_GROUP = re.compile(rf"({'|'.join(GROUPS)})_?(?:\((.*)\))?")
_META = {"quantity_to_sell_on_facebook", "fb_product_category"}


def _fits(keys: list[str]) -> bool:
    """Two of the three required columns, so that a missing one can be named."""
    named = claims_named(keys)
    return len(named & {"id", "price", "availability"}) >= 2 or {"sku", "price"} <= named


def _read(given: Given) -> Reading | None:
    table = find_table(given.source, _fits)
    if table is None:
        return None
    columns = table.columns(ATTRIBUTES)
    for needed in (("price",), ("id", "sku")):
        if columns.keys().isdisjoint(needed):
            remedy = "Add it, or give the surface a mapping in changegate.yaml."
            raise given.source.broken(table.header_line, f"the feed has no column {needed[0]}", remedy)
    groups = {
        f"{found[1]}#{column}": (column, found[1], found[2].split(":") if found[2] else None)
        for column, key in enumerate(table.keys)
        if (found := _GROUP.fullmatch(key))
    }
    writable = columns | {key: column for key, (column, _, _) in groups.items()}
    entries = []
    for line, row in table.rows():
        places = RowPlaces(table, writable, line)
        parts = [
            part
            for key, (column, group, order) in groups.items()
            for part in unpack(group, key, row[column].strip(), places, order)
        ]
        entries.append(Entry(claims_in(row, columns), places, parts or ()))
    format = _name(table)
    style = Style(word_gap=" " if format == "meta-csv" else "_", required=("price",))
    return Reading(format, "ai" if is_openai(table.keys) else "feed", style, entries, table.gaps)


def _name(table: Table) -> str:
    kind = "tsv" if table.delimiter == "\t" else "csv"
    if is_openai(table.keys):
        return f"openai-{kind}"
    return "meta-csv" if _META.intersection(table.keys) else f"merchant-{kind}"


FORMAT = Format("Google Merchant, Meta and OpenAI feeds in CSV or TSV", 90, _read)
