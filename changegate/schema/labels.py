"""Whether a tag or glossary term says what the vocabulary asks about."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_DENIES_NEXT = {"non", "not", "no", "without"}
_DENIES_PREVIOUS = {"free", "false", "no", "none"}


def first_match(labels: Iterable[str], terms: Iterable[str]) -> str | None:
    """The first label that holds one of the terms as whole words, in any case and not negated."""
    wanted = {"".join(_words(term)) for term in terms}
    for label in labels:
        # Read both ways: `NonPii` is two words, and `PiI` is one.
        by_case, by_gaps = _words(label), _words(label.lower())
        if _holds(by_case, wanted) or _holds(by_gaps, wanted):
            return label
    return None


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
