"""OpenAI's product feed as JSON Lines, or as one list."""

from changegate.commerce.claims import Entry, Reading, Style, gap_at
from changegate.commerce.formats.base import Format, Given
from changegate.commerce.formats.flat_attributes import ATTRIBUTES, claims_named, is_openai
from changegate.commerce.syntax.json_tree import JsonTree
from changegate.commerce.syntax.packed import GROUPS, unpack
from changegate.commerce.syntax.table import column_key
from changegate.commerce.syntax.tree import Path, TreePlaces, at

_STYLE = Style(required=("price",), channel=True, amounts="coded")


def _rows(tree: JsonTree) -> list[Path]:
    for base in ((), ("products",), ("items",)):
        rows = at(tree.data, base)
        if isinstance(rows, list):
            return [(*base, index) for index in range(len(rows))]
    return [()]


def _read(given: Given) -> Reading | None:
    rows = [(tree, path, at(tree.data, path)) for tree in given.json for path in _rows(tree)]
    spellings = {
        name: column_key(name) for name in {n for *_, row in rows if isinstance(row, dict) for n in row}
    }
    keys = set(spellings.values())
    if not is_openai(keys) and not {"id", "price", "availability"} <= claims_named(keys):
        return None
    # Every spelling that the file uses, in the order in which aliases win.
    names = [
        (name, ATTRIBUTES[key]) for key in ATTRIBUTES for name in sorted(spellings) if spellings[name] == key
    ]
    groups = [group for group in GROUPS if group in spellings]
    reading = Reading("openai-jsonl", "ai", _STYLE, [])
    for tree, base, row in rows:
        if not isinstance(row, dict):
            reading.gaps.append(gap_at(given.source.name, tree.line(base), "this is no product"))
            continue
        paths: dict[str, Path] = {}
        for name, claim in names:
            if name in row:
                paths.setdefault(claim, (*base, name))
        places = TreePlaces(tree, base, paths)
        claims = places.claims()
        paths.setdefault("sale_price", (*base, "sale_price"))
        parts: list[Entry] = []
        for group in groups:
            if isinstance(row.get(group), str):
                paths[group] = (*base, group)
                parts += unpack(group, group, row[group], places)
        reading.entries.append(Entry(claims, places, parts or ()))
    return reading


FORMAT = Format("OpenAI feeds in JSON Lines", 50, _read)
