"""Holds one file's entries against the facts: its faults, and what could not be checked."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from changegate.commerce.claims import Entry, Reading, Unreadable, gap_at
from changegate.commerce.matching import Match, Matcher, has_variant_id, rules_out, variant_named
from changegate.commerce.rules.base import Case, Check, Context, Fault, NotConfigured, Rule, Unknown
from changegate.commerce.rules.registry import known_rules
from changegate.commerce.scope import Scope, name_of
from changegate.commerce.stock import sellable, withdrawn
from changegate.model.commerce import Aspect, Fact, RuleSettings
from changegate.model.review import Gap
from changegate.review.words import count, some

MAX_LISTED_GAPS = 1000

_ANY_ITEM = Fact(id="")


class Hit(NamedTuple):
    rule: Rule
    aspect: Aspect
    fact: Fact | None  # None: the entry speaks for the whole shop
    entry: Entry
    fault: Fault


class Inspection:
    def __init__(self, file: str, reading: Reading, context: Context, scope: Scope, matcher: Matcher) -> None:
        self.file, self._reading, self._context, self._scope, self._matcher = (
            file,
            reading,
            context,
            scope,
            matcher,
        )
        self.hits: list[Hit] = []
        self.gaps: list[Gap] = []
        self.skipped: dict[str, None] = {}
        self.listed: set[str] = set()  # the facts that some entry speaks of
        self.rules_run: set[str] = set()
        self._unlisted_gaps = 0
        self._unknown: dict[tuple[str, str], dict[str, None]] = {}
        self._strangers: list[Entry] = []
        self._checks = list(self._checks_that_apply())
        self._walk()
        self._report_strangers()
        self._report_lacks()

    def _checks_that_apply(self) -> Iterable[tuple[Rule, Check, Decimal]]:
        made, terms = self._reading.claims_made(), self._context.terms
        for rule in known_rules():
            settings = terms.rules.get(rule.name) or RuleSettings()
            checks = [check for check in rule.checks if not made.isdisjoint(check.claims)]
            if not checks or (rule.roles is not None and self._context.role not in rule.roles):
                continue
            self.rules_run.add(rule.name)
            if settings.enabled and (why := rule.unset(terms)):
                self.skipped[f"{rule.name}: {why}"] = None
            elif settings.enabled:
                yield from ((rule, check, settings.tolerance) for check in checks)

    def _walk(self) -> None:
        ignored, covers_terms = self._scope.ignored, self._scope.covers_terms
        by_product: dict[str, list[tuple[Entry, Match]]] = {}
        for entry in self._reading.entries:
            if entry.shop_wide:
                if covers_terms:
                    self._check(entry, _ANY_ITEM, (Aspect.PRICE,))
            elif ignored and not ignored.isdisjoint((entry.claims.get("id"), entry.claims.get("sku"))):
                continue
            elif entry.parts and "promised" in entry.claims:
                self._bundle(entry)
                # Sold as a product of its own, it has a price too. Its promise was just checked.
                if "price" in entry.claims:
                    self._item(
                        Entry(entry.claims | {"promised": "0"}, entry.places), self._matcher.match(entry)
                    )
            else:
                match = self._matcher.match(entry)
                if match.by_product and len(match.facts) == 1:
                    by_product.setdefault(match.facts[0].id, []).append((entry, match))
                else:
                    self._item(entry, match)
        for fact_id, entries in by_product.items():
            # A link names a product. Of several entries that share it, at most one is the known variant.
            names = {entry.claims.get("id") or entry.claims.get("sku") for entry, _ in entries}
            rivals = fact_id in self.listed or len(names) > 1
            for entry, match in entries:
                if rivals and (entry.claims.keys() & {"id", "sku"}):
                    self._ambiguous(
                        entry, match.facts, "shares its product with another entry; it may or may not be"
                    )
                else:
                    self._item(entry, match)

    def _item(self, entry: Entry, match: Match) -> None:
        facts = match.facts
        if len(facts) == 1:
            self.listed.add(facts[0].id)
            if aspects := self._scope.aspects(facts[0]):
                self._check(entry, facts[0], aspects)
        elif not facts:
            self._strangers.append(entry)
        elif "price" not in entry.claims and "low_price" in entry.claims:
            self._range(entry, facts)
        else:
            self._ambiguous(entry, facts, "may be any of")

    def _range(self, entry: Entry, facts: Sequence[Fact]) -> None:
        """A product's price range must hold its cheapest and its dearest variant."""
        self.listed.update(fact.id for fact in facts)
        ours = [fact for fact in facts if Aspect.PRICE in self._scope.aspects(fact) and not withdrawn(fact)]
        ours.sort(key=lambda fact: fact.price or 0)
        for fact in ours[:1] + ours[1:][-1:]:
            self._check(entry, fact, (Aspect.PRICE,))

    def _ambiguous(self, entry: Entry, facts: Sequence[Fact], wording: str) -> None:
        if any(map(self._scope.aspects, facts)):
            names = some([fact.id for fact in facts[:3]], total=len(facts))
            self._gap(entry, f"{entry.label} {wording} {names}; give it the variant's SKU or id")

    def _bundle(self, entry: Entry) -> None:
        components: list[tuple[Entry, Fact | None, bool]] = []
        for part in entry.parts:
            facts = self._matcher.match(part).facts
            fact = facts[0] if len(facts) == 1 else None
            if fact:
                self.listed.add(fact.id)
            elif facts:
                self._ambiguous(part, facts, "may be any of")
            else:
                self._strangers.append(part)
            components.append((part, fact, fact is not None and Aspect.STOCK in self._scope.aspects(fact)))
        ours = [fact for _, fact, answered_for in components if fact and answered_for]
        if ours:
            scarcest = min(ours, key=lambda fact: (sellable(fact, self._context.terms) or 0, fact.id))
            self._check(entry, scarcest, (Aspect.STOCK,), components)

    def _check(
        self,
        entry: Entry,
        fact: Fact,
        aspects: tuple[Aspect, ...],
        components: Sequence[tuple[Entry, Fact | None, bool]] = (),
    ) -> None:
        named = fact is not _ANY_ITEM
        for claim in self._reading.style.required:
            if claim not in entry.claims:
                self._lacks(entry, claim, aspects)
        case = Case(self._context, entry, fact, components)
        for rule, check, case.tolerance in self._checks:
            if check.aspect not in aspects or not (named or rule.shop_wide):
                continue
            try:
                for fault in check.run(case):
                    self.hits.append(Hit(rule, check.aspect, fact if named else None, entry, fault))
            except Unreadable as error:
                self._gap(entry, error.reason, error.claim or check.claims[0])
            except Unknown as lack:
                self._unknown.setdefault((rule.name, str(lack)), {})[name_of(fact)] = None
            except NotConfigured as lack:
                self.skipped[f"{rule.name}: {lack}"] = None

    def _lacks(self, entry: Entry, claim: str, aspects: tuple[Aspect, ...]) -> None:
        ours = (Aspect.STOCK if claim == "promised" else Aspect.PRICE) in aspects
        excused = claim == "price" and ("low_price" in entry.claims or entry.shop_wide)
        if ours and not excused:
            self._gap(entry, f"{entry.label or 'the entry'} has no {claim}")

    def _gap(self, entry: Entry, cause: str, claim: str | None = None) -> None:
        if len(self.gaps) < MAX_LISTED_GAPS:
            self.gaps.append(gap_at(self.file, entry.places.line(claim), cause, entry.label))
        else:
            self._unlisted_gaps += 1

    def _report_strangers(self) -> None:
        reading, scope = self._reading, self._scope
        if scope.whole_shop:
            self.gaps += reading.gaps[:MAX_LISTED_GAPS]
            self._unlisted_gaps += len(reading.gaps[MAX_LISTED_GAPS:])
            for entry in self._strangers:
                self._gap(
                    entry, f"{entry.label or 'an entry with no id, SKU or link'} matches no item of the shop"
                )
            return
        absent = [fact for fact in scope.changed if fact.id not in self.listed]
        # What could not be read is this change's matter if it may be one of its items.
        ours = {name for fact in scope.changed for name in (None, fact.id, fact.sku)}
        self.gaps += [gap for gap in reading.gaps if absent or gap.item in ours][:MAX_LISTED_GAPS]
        # Whether an entry rules a variant out depends on which keys each has, so one of each kind will do.
        kinds = {(bool(variant_named(entry)), "sku" in entry.claims): entry for entry in self._strangers}
        doubted: dict[tuple[bool, bool], list[Entry]] = {}
        for fact in absent:
            if not withdrawn(fact) and not all(rules_out(entry, fact) for entry in kinds.values()):
                kind = (has_variant_id(fact), bool(fact.sku))
                if kind not in doubted:
                    doubted[kind] = [entry for entry in self._strangers if not rules_out(entry, fact)]
                self._maybe_one_of(fact, doubted[kind])

    def _maybe_one_of(self, fact: Fact, entries: list[Entry]) -> None:
        if len(self.gaps) >= MAX_LISTED_GAPS:
            self._unlisted_gaps += 1
            return
        names = some([entry.label or "one with no name" for entry in entries[:3]], total=len(entries))
        reason = f"{self.file} does not name {name_of(fact)}, but an unmatched entry may be it: {names}."
        self.gaps.append(
            Gap(reason=reason, subject=f"{self.file}:{fact.id}", file=self.file, item=name_of(fact))
        )

    def _report_lacks(self) -> None:
        file = self.file
        for (rule, lack), items in self._unknown.items():
            names = [name for name in items if name]
            of = f" for {count(len(names), 'item')} ({some(names)})" if names else ""
            reason = f"{file}: {rule} was not checked{of}: {lack}."
            item = names[0] if len(names) == 1 else None
            self.gaps.append(Gap(reason=reason, subject=f"{file}:{rule}", file=file, item=item))
        if self._unlisted_gaps:
            reason = f"{file} has {count(self._unlisted_gaps, 'more gap')} than are listed."
            self.gaps.append(Gap(reason=reason, subject=f"{file}:more", file=file))
        if not self._reading.entries and self._context.role in ("feed", "ai", "policy"):
            self.gaps.append(Gap(reason=f"{file} lists no item.", subject=file, file=file))
        elif self._reading.entries and not self.rules_run:
            reason = (
                f"{file} says nothing that a rule checks on a surface with the role {self._context.role}."
            )
            self.gaps.append(Gap(reason=reason, subject=file, file=file))
