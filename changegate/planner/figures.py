"""Finds the figures in a model's prose that the evidence does not hold."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from changegate.commerce.amounts import read_amount
from changegate.commerce.claims import Unreadable
from changegate.model.report import Report
from changegate.reporting.narrative import caveats, most_urgent, tally
from changegate.review.words import owner_name

_UNIT_WORDS = {
    "dollar": "$", "buck": "$", "euro": "€", "pound": "£", "yen": "¥", "rupee": "₹",
    "cent": "¢", "pence": "¢", "percent": "%", "per cent": "%",
}  # fmt: skip
_WORD = rf"(?i:{'|'.join(_UNIT_WORDS)})s?\b"
_MARK = r"[$¢-¥\u20a0-\u20c0]|(?<![A-Za-z])(?!SKU|SQL)[A-Z]{3}(?![A-Za-z])"
_FIGURE = re.compile(
    rf"(?:(?P<before>{_MARK}) ?)?(?P<digits>\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    rf"(?P<scale>(?i:[km]| (?:hundred|thousand|[mb]illion))\b)?(?:[ -]?(?P<after>%|{_WORD}|{_MARK}))?"
)
_SPELLED_OUT = re.compile(
    r"\b(?i:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen|"
    r"(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion)"
    rf"[ -](?:{_WORD}|%)"
)
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_NAME_PART = re.compile(r"\w+(?:[-./]\w+)*")


class Figure(NamedTuple):
    written: str
    value: Decimal | str  # as written where it is no one number, as in a date or 1.2.3
    unit: str | None  # a currency's code or sign, or %
    is_amount: bool  # as opposed to a bare whole number, which may be a count


class KnownFigures:
    """What the findings and the change state. Digits in a name or a title vouch for no amount."""

    def __init__(self, report: Report) -> None:
        findings = most_urgent(report)
        values = [text for f in findings.values() for text in (f.expected, f.observed, f.harm)]
        values += [text for change in report.changes for text in (change.before, change.after, change.to)]
        names = [
            text for f in findings.values() for text in (f.item, f.asset_name, owner_name(f.owner or ""))
        ]
        names += [text for change in report.changes for text in (change.item, change.table, change.column)]
        parts = {part for name in filter(None, [*names, *findings]) for part in _NAME_PART.findall(name)}
        parts |= {piece for part in parts for piece in part.split(".") if not piece.isdigit()}
        # TEE-01 and orders_v2 are names; 5USD, though a part of one, would read as an amount.
        self._names = {p.lower() for p in parts if not _FIGURE.fullmatch(p) and re.search(r"[^\W\d]", p)}
        stated = [figure for text in set(filter(None, values)) for figure in self._figures(text)]
        self._percentages = {figure.value for figure in stated if figure.unit == "%"}
        self._values = {figure.value for figure in stated if figure.unit != "%"}
        self._currencies = {code for figure in stated for code in _currencies(figure.unit)}
        counted = [tally(report), *caveats(report), str(len(report.changes)), *filter(str.isdigit, parts)]
        self._counts = {figure.value for text in counted for figure in self._figures(text)}

    def first_unknown(self, texts: Iterable[str]) -> str | None:
        for text in texts:
            if spelled := _SPELLED_OUT.search(_plain(text)):
                return spelled[0]
            if unknown := next((figure for figure in self._figures(text) if not self._holds(figure)), None):
                return unknown.written
        return None

    def _holds(self, figure: Figure) -> bool:
        if figure.unit == "%":
            return figure.value in self._percentages
        if figure.unit and self._currencies and self._currencies.isdisjoint(_currencies(figure.unit)):
            return False
        return figure.value in self._values or (not figure.is_amount and figure.value in self._counts)

    def _figures(self, text: str) -> Iterator[Figure]:
        unnamed = _NAME_PART.sub(
            lambda word: "_" if word[0].lower() in self._names else word[0], _plain(text)
        )
        for found in _FIGURE.finditer(unnamed):
            unit = found["after"] or found["before"]
            unit = unit and _UNIT_WORDS.get(unit.lower().removesuffix("s"), unit)
            digits = found["digits"]
            digits = digits.replace(",", "" if _GROUPED.fullmatch(digits) else ".")
            # 49k and 49 cents are not 49.
            plain = digits.count(".") < 2 and not found["scale"] and unit != "¢"
            yield Figure(found[0], Decimal(digits) if plain else found[0], unit, bool(unit) or "." in digits)


def _plain(text: str) -> str:
    """As a reader sees it: look-alike digits are digits, and what is invisible is gone."""
    return "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")


def _currencies(unit: str | None) -> tuple[str, ...]:
    if not unit or unit == "%":
        return ()
    try:
        amount = read_amount(f"{unit} 1")
    except Unreadable:
        return (unit,)
    return (amount.currency,) if amount.currency else amount.one_of
