"""Groups that a text feed packs into one value, such as `US:CA:Ground:9.99 USD`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from changegate.commerce.claims import Entry, Places, Splice, Unfixable

# Each group's sub-attributes in their usual order, and the claims that they make.
GROUPS = {
    "shipping": {"country": "country", "region": None, "service": None, "price": "shipping"},
    "tax": {"country": "country", "region": None, "rate": "tax_rate", "tax_ship": None},
    "subscription_cost": {"period": "interval", "period_length": None, "amount": "subscription_price"},
}
_MAIN = {"shipping": "shipping", "tax": "tax_rate", "subscription_cost": "subscription_price"}
# A comma parts two groups unless it is a decimal comma.
_GROUP = re.compile(r"(?:[^,;]|,(?=[0-9]))+")


@dataclass(slots=True)
class PackedPlaces:
    outer: Places
    key: str
    whole: str
    offsets: dict[str, int]

    def line(self, claim: str | None = None) -> int:
        return self.outer.line(self.key)

    def can_hold(self, claim: str) -> bool:
        return False

    def write(self, claim: str, old: str | None, new: str | None) -> Splice:
        start, end, written = self.outer.write(self.key, self.whole, self.whole)
        quotes = len(written) - len(self.whole)
        if old is None or new is None or self.whole not in written or end - start != len(self.whole) + quotes:
            raise Unfixable("the value is packed among escaped text")
        start += quotes // 2 + self.offsets[claim]
        return Splice(start, start + len(old), new)


def unpack(
    group: str, key: str, whole: str, outer: Places, order: list[str] | None = None
) -> Iterator[Entry]:
    """`order` is a header's own, as in `shipping(country:price)`."""
    meanings = GROUPS[group]
    for found in _GROUP.finditer(whole):
        pieces = found[0].split(":")
        names = order or list(meanings)
        if not order and group == "shipping" and len(pieces) < len(names):
            names = [*names[: len(pieces) - 1], "price"]
        claims, offsets, offset = {}, {}, found.start()
        for name, piece in zip(names, pieces, strict=False):
            if (claim := meanings.get(name)) and piece.strip():
                claims[claim], offsets[claim] = piece.strip(), offset + len(piece) - len(piece.lstrip())
            offset += len(piece) + 1
        if found[0].strip():
            # A group without its main value is kept whole, so that a rule says it is unreadable.
            claims.setdefault(_MAIN[group], found[0].strip())
            yield Entry(claims, PackedPlaces(outer, key, whole, offsets))
