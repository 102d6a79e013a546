"""What a rule is given, and what it answers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from changegate.commerce.claims import Entry, Style
from changegate.model.commerce import Aspect, Fact, Role, ShopTerms, Surface
from changegate.model.review import Severity

# On a file for shopping agents, one rule covers both price and stock.
FOR_SHOPPERS: tuple[Role, ...] = ("feed", "bundle", "promotion", "policy")


class Unknown(Exception):
    """The source of truth lacks what a check needs. Items with the same lack make one gap."""


class NotConfigured(Exception):
    """The shop has set nothing to compare an optional claim with. It is listed as skipped."""


@dataclass(frozen=True, slots=True)
class Context:
    """What is the same for every entry of a surface."""

    terms: ShopTerms
    surface: Surface
    role: Role
    style: Style
    now: datetime
    currency: str | None  # the shop's


@dataclass(slots=True)
class Case:
    """One entry beside its variant."""

    context: Context
    entry: Entry
    fact: Fact
    # A bundle's components with their variants, where known, and whether the change answers for them.
    components: Sequence[tuple[Entry, Fact | None, bool]] = ()
    tolerance: Decimal = Decimal(0)

    @property
    def currency(self) -> str | None:
        return self.fact.currency or self.context.currency

    def differ(self, expected: Decimal | int, observed: Decimal | int) -> bool:
        return expected != observed and abs(Decimal(expected) - observed) > self.tolerance


class Fault(NamedTuple):
    expected: str
    observed: str
    harm: str
    entry: Entry  # the case's entry, or a part of it
    claim: str  # where to look
    fix: Mapping[str, str | None] | str  # new values by claim (None removes one), or why there are none


@dataclass(frozen=True)
class Check:
    aspect: Aspect
    claims: tuple[str, ...]  # it runs on surfaces that make any of these
    run: Callable[[Case], Iterable[Fault]]


@dataclass(frozen=True)
class Rule:
    name: str
    floor: Severity
    checks: tuple[Check, ...]  # their faults on one entry make one finding
    roles: tuple[Role, ...] | None = None  # None: any surface
    shop_wide: bool = False  # it also judges entries that name no item
    unset: Callable[[ShopTerms], str | None] = lambda terms: None  # why it cannot run for a shop at all
