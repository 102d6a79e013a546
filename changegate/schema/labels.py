"""Whether a tag, a glossary term or a property says what the vocabulary asks about."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_DENIES_NEXT = {"non", "not", "no", "without"}
_DENIES_PREVIOUS = {"free", "false", "no", "none"}
_DENIALS = {*_DENIES_NEXT, "false", "none", "null", "off", "n", "0", "public"}
_OTHER_SENSES = re.compile(r"(case|time|accent|latency|price)[\W_]?(in)?sensitiv", re.IGNORECASE)
# The last word of a key whose value is a name or prose, such as `dbt_file_path: models/pii/users.sql`.
_NOT_A_MARK = {
    *("path", "file", "id", "name", "url", "location", "schema", "database", "table"),
    *("owner", "team", "contact", "comment", "description", "definition", "sql"),
}


def first_match(labels: Iterable[str], terms: Iterable[str]) -> str | None:
    """The first label that holds one of the terms as whole words, in any case and not negated."""
    wanted = {"".join(_words(term)) for term in terms}
    for label in labels:
        # Read both ways: `NonPii` is two words, and `PiI` is one.
        by_case, by_gaps = _words(label), _words(label.lower())
        if _holds(by_case, wanted) or _holds(by_gaps, wanted):
            return label
    return None


def marks_in(properties: Mapping[str, Any], terms: Sequence[str]) -> Iterator[str]:
    """As labels, the properties that say one of the terms: `classification: PII`, `contains_pii: true`."""
    for key, value in _flattened("", properties):
        if _OTHER_SENSES.search(f"{key} {value}"):
            continue
        said = _words(value)
        if first_match([key], terms):
            if said and said[0] not in _DENIALS:
                yield f"{key}: {value}"
        elif _NOT_A_MARK.isdisjoint(_words(key)[-1:]) and first_match([value], terms):
            yield f"{key}: {value}"


def _flattened(key: str, value: Any) -> Iterator[tuple[str, str]]:
    # DataHub keeps a nested value as text, in JSON or as Python prints it.
    for parse in (json.loads, ast.literal_eval):
        if isinstance(value, str) and value.startswith(("{", "[")):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                value = parse(value)
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _flattened(f"{key}.{name}".strip("."), inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _flattened(key, inner)
    else:
        yield key, str(value)


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def _holds(words: list[str], wanted: set[str]) -> bool:
    for start in range(len(words)):
        if start and words[start - 1] in _DENIES_NEXT:
            continue
        for end in range(start + 1, len(words) + 1):
            denied = end == len(words) - 1 and words[end] in _DENIES_PREVIOUS
            if not denied and "".join(words[start:end]) in wanted:
                return True
    return False
