"""Claims other than money: counts, yes and no, availability, rates and dates."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

from changegate.commerce.claims import Number, Unreadable, by_alias, quoted

# Digits and marks as Japanese and Chinese keyboards type them, and the typographic minus.
FULL_WIDTH = str.maketrans("０１２３４５６７８９．，￥−", "0123456789.,¥-")

_COUNT = re.compile(
    r"([+-]?(?:[0-9]{1,15}|[1-9][0-9]{0,2}(?:[., \u00a0\u202f'][0-9]{3})+))(?:[.,]00?)?(\s*[^\W\d]+)?"
)
_RATE = re.compile(r"([0-9]{1,3}(?:[.,][0-9]{1,8})?)(\s*%)?")
_YES_NO = (("true", "false"), ("yes", "no"), ("y", "n"), ("1", "0"), ("on", "off"), ("wahr", "falsch"))
_FLAGS = {word: word == pair[0] for pair in _YES_NO for word in pair}
_AVAILABILITY = by_alias(
    {
        "in_stock": "instock limitedavailability limitedstock lowstock onlineonly madetoorder available "
        "availablefororder auflager enstock",
        "out_of_stock": "outofstock soldout discontinued reserved instoreonly unavailable notavailable "
        "nichtauflager vergriffen",
        "preorder": "preorder presale vorbestellbar",
        "backorder": "backorder ondisplaytoorder",
    }
)
_SCHEMA_ORG = re.compile(r"(?:https?://(?:www\.)?schema\.org/|schema:)?", re.I)


@lru_cache(maxsize=4096, typed=True)
def read_count(text: str) -> int:
    written = _COUNT.fullmatch(text.translate(FULL_WIDTH))
    unit = (written[2] or "").strip().lower() if written else ""
    # A count has no fraction, so 1.200 is grouped, unless it is a number of JSON or YAML.
    fraction = written and isinstance(text, Number) and "." in written[1]
    if not written or fraction or unit not in ("", "d", "day", "days", "unit", "units", "pcs"):
        raise Unreadable(f"{quoted(text)} is no whole number; write digits only")
    return int(re.sub(r"[^0-9-]", "", written[1]))


def respell_count(model: str, value: int) -> str:
    written = _COUNT.fullmatch(model.translate(FULL_WIDTH))
    return type(model)(f"{value}{model[written.end(1) :] if written else ''}")


def read_rate(text: str) -> Decimal:
    """A percentage, with or without its sign."""
    written = _RATE.fullmatch(text)
    if not written:
        raise Unreadable(f"{quoted(text)} is no percentage; write one such as 15 or 8.25")
    return Decimal(written[1].replace(",", "."))


def respell_rate(model: str, value: Decimal) -> str:
    number = model.rstrip("% \u00a0")
    places = max(len(re.split("[.,]", number + ".")[1]), len(f"{value.normalize():f}".partition(".")[2]))
    digits = f"{value:.{places}f}".replace(".", "," if "," in number else ".")
    return type(model)(digits + model[len(number) :])


def read_flag(text: str) -> bool:
    flag = _FLAGS.get(text.lower())
    if flag is None:
        raise Unreadable(f"{quoted(text)} is neither true nor false")
    return flag


@lru_cache(maxsize=256)
def read_availability(text: str) -> str:
    """in_stock, out_of_stock, preorder or backorder."""
    word = re.sub(r"[\s_-]", "", _SCHEMA_ORG.sub("", text, count=1)).lower()
    if word in _FLAGS:
        return "in_stock" if _FLAGS[word] else "out_of_stock"
    if word not in _AVAILABILITY:
        raise Unreadable(f"{quoted(text)} is no known availability; write in_stock or out_of_stock")
    return _AVAILABILITY[word]


def respell_availability(model: str, in_stock: bool, word_gap: str) -> str:
    word = _SCHEMA_ORG.sub("", model, count=1)
    words = ("in", "stock") if in_stock else ("out", "of", "stock")
    pair = next((pair for pair in _YES_NO if word.lower() in pair), None)
    if word != model or re.fullmatch("(?:[A-Z][a-z]+){2,}", word):
        return model.removesuffix(word) + "".join(map(str.capitalize, words))
    gap = next((mark for mark in " _-" if mark in word), "" if word.lower().endswith("stock") else word_gap)
    new = pair[not in_stock] if pair else gap.join(words)
    if word.isupper():
        new = new.upper()
    elif word[0].isupper():
        new = new.title() if word.istitle() else new.capitalize()
    return Number(new) if isinstance(model, Number) else new


def read_moment(text: str, *, end: bool = False) -> datetime:
    """With no zone it is UTC, and a bare date that ends a period includes that day."""
    try:
        moment = datetime.fromisoformat(text.strip())
        if end and len(text.strip()) <= len("2026-01-31"):
            moment += timedelta(days=1, microseconds=-1)
    except (ValueError, OverflowError):
        raise Unreadable(f"{quoted(text)} is no ISO 8601 date; write one such as 2026-03-01T08:00Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@lru_cache(maxsize=1024)
def read_period(text: str) -> tuple[datetime, datetime]:
    start, slash, end = text.partition("/")
    if not slash:
        raise Unreadable(f"{quoted(text)} is no period; write start/end, such as 2026-03-01/2026-03-08")
    return read_moment(start), read_moment(end, end=True)
