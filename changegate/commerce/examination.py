"""Reads and checks every surface once. The assessment and the draft are both taken from this."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from changegate.commerce.claims import Reading, Unreadable
from changegate.commerce.coverage import label_of, trust_gaps, urn_in
from changegate.commerce.formats.detect import read_source
from changegate.commerce.inspection import Hit, Inspection
from changegate.commerce.matching import Matcher
from changegate.commerce.offer import amount_in
from changegate.commerce.patches import FilePatch, Fixer
from changegate.commerce.rules.base import Context
from changegate.commerce.scope import Scope, name_of
from changegate.commerce.stock import withdrawn
from changegate.commerce.syntax.source import Source
from changegate.errors import BadInput
from changegate.model.catalog import Asset
from changegate.model.change import CommerceChange
from changegate.model.commerce import FieldMapping, FixTarget, RuleSettings
from changegate.model.evidence import CommerceEvidence, Document, SurfaceReading
from changegate.model.plan import Handoff
from changegate.model.review import Finding, Gap
from changegate.review.graph import failing_assertions
from changegate.review.paths import is_allowed
from changegate.review.posture import unsettled
from changegate.review.severity import severity_on
from changegate.review.words import count


@dataclass
class Examination:
    findings: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    handoffs: list[Handoff] = field(default_factory=list)
    patches: dict[tuple[str, str], FilePatch] = field(default_factory=dict)  # by repo and path
    checked: set[str] = field(default_factory=set)  # URNs
    rules_run: set[str] = field(default_factory=set)
    unreadable: list[BadInput] = field(default_factory=list)
    trusted: bool = True


_examined: dict[int, tuple[CommerceChange, Examination]] = {}


def examine(change: CommerceChange, evidence: CommerceEvidence) -> Examination:
    """Remembered for as long as the evidence lives, since both are frozen and a feed can be large."""
    key = id(evidence)
    known = _examined.get(key)
    if known is None:
        weakref.finalize(evidence, _examined.pop, key, None)
    if known is None or known[0] is not change:
        known = _examined[key] = (change, _Examiner(change, evidence).run())
    return known[1]


class _Examiner:
    def __init__(self, change: CommerceChange, evidence: CommerceEvidence) -> None:
        self.change, self.evidence = change, evidence
        self.scope = Scope(change, evidence)
        self.matcher = Matcher(self.scope.facts)
        self.result = Examination()
        self.listed: set[str] = set()
        self.currency = evidence.terms.currency or next(
            (f.currency for f in self.scope.facts if f.currency), None
        )
        self._sources: dict[tuple[str, str], Source] = {}

    def run(self) -> Examination:
        evidence, result = self.evidence, self.result
        result.gaps += (
            *self.change.gaps,
            *evidence.gaps,
            *(trust_gaps(evidence.lineage) if evidence.lineage else ()),
        )
        if any(gap.blocking for gap in unsettled(result.gaps, evidence.attestations)):
            result.trusted = False
            return result
        wanted = [seen for seen in evidence.surfaces if seen.surface.asset not in self.scope.ignored]
        readings = [(seen, read) for seen in wanted if (read := self._read_surface(seen))]
        if self._settle_currency([read[1] for seen, read in readings if seen.surface.market is None]):
            for seen, (source, reading) in readings:
                self._examine(seen, source, reading)
            self._report_unlisted()
        return result

    def _read(
        self, document: Document, mapping: FieldMapping | None, pattern: str | None
    ) -> tuple[Source, Reading]:
        key = (document.name, document.digest)
        if key not in self._sources:
            if document.digest not in self.evidence.contents:
                raise BadInput(f"The bytes of {document.name} are not in the evidence", "Recheck the change.")
            self._sources[key] = Source(document.name, self.evidence.contents[document.digest])
        return self._sources[key], read_source(self._sources[key], mapping=mapping, pattern=pattern)

    def _read_surface(self, seen: SurfaceReading) -> tuple[Source, Reading] | None:
        surface, label = seen.surface, seen.document.name if seen.document else label_of(seen.surface)
        reason = f"{label} could not be read."
        if seen.document:
            try:
                return self._read(seen.document, surface.mapping, surface.pattern)
            except BadInput as error:
                self.result.unreadable.append(error)
                reason = str(error)
        elif any(
            label in (gap.file, gap.subject) or (gap.asset and gap.asset == surface.asset)
            for gap in self.evidence.gaps
        ):
            return None
        urn = urn_in(self.evidence.lineage, surface)
        self.result.gaps.append(Gap(reason=reason, subject=urn or label, file=label, asset=urn))
        return None

    def _settle_currency(self, readings: Sequence[Reading]) -> bool:
        """Shopify's files name no currency. If all surfaces agree on one, it is taken for the shop's."""
        if self.currency:
            return True
        used = sorted({code for reading in readings for code in _currencies(reading)})
        if len(used) > 1:
            reason = (
                f"The surfaces use {', '.join(used)}, and the shop's own currency is not known. "
                "Set the shop's currency in changegate.yaml, or pass --currency."
            )
            self.result.gaps.append(Gap(reason=reason, subject="currency"))
            return False
        if used:
            self.currency = used[0]
            self.result.skipped.append(f"currency: the shop's is not set, and was taken to be {used[0]}")
        return True

    def _examine(self, seen: SurfaceReading, source: Source, reading: Reading) -> None:
        evidence, result, surface = self.evidence, self.result, seen.surface
        urn = urn_in(evidence.lineage, surface)
        asset = evidence.lineage.assets.get(urn or "") if evidence.lineage else None
        role = surface.role or reading.role
        context = Context(evidence.terms, surface, role, reading.style, evidence.seen_at, self.currency)
        inspection = Inspection(source.name, reading, context, self.scope, self.matcher)
        result.gaps += (gap.model_copy(update={"asset": urn}) for gap in inspection.gaps)
        result.skipped += inspection.skipped
        result.rules_run |= inspection.rules_run
        result.checked.update([urn] if urn else [])
        self.listed |= inspection.listed
        if not inspection.hits:
            return
        groups: dict[tuple[str, int], list[Hit]] = {}
        for hit in inspection.hits:
            groups.setdefault((hit.rule.name, id(hit.entry)), []).append(hit)
        fixer = self._fixer(seen, source, context)
        for hits in groups.values():
            why_not = fixer if isinstance(fixer, str) else fixer.fix(hits)
            finding = self._finding(hits, source.name, urn, asset, patchable=why_not is None)
            result.findings.append(finding)
            if why_not:
                what = f"Change {finding.item or 'the terms'} from {finding.observed} to {finding.expected}"
                result.handoffs.append(
                    Handoff(
                        what=what,
                        why=why_not,
                        owner=finding.owner,
                        asset=urn,
                        file=finding.file,
                        line=finding.line,
                    )
                )

    def _finding(
        self, hits: list[Hit], file: str, urn: str | None, asset: Asset | None, *, patchable: bool
    ) -> Finding:
        first = hits[0]
        settings = self.evidence.terms.rules.get(first.rule.name) or RuleSettings()
        return Finding(
            rule=first.rule.name,
            severity=settings.severity or severity_on(asset, floor=first.rule.floor),
            asset=urn,
            asset_name=asset.name if asset else file,
            item=name_of(first.fact) if first.fact else None,
            expected=", ".join(hit.fault.expected for hit in hits),
            observed=", ".join(hit.fault.observed for hit in hits),
            owner=asset.owners[0] if asset and asset.owners else None,
            harm=" ".join(hit.fault.harm for hit in hits),
            file=file,
            line=first.fault.entry.places.line(first.fault.claim),
            patchable=patchable,
            corroboration=failing_assertions(asset) if asset else (),
        )

    def _fixer(self, seen: SurfaceReading, source: Source, context: Context) -> Fixer | str:
        """What edits this surface's faults, or why nothing does."""
        surface = seen.surface
        target = surface.fix if isinstance(surface.fix, FixTarget) else None
        document = seen.fix_document if target else seen.document
        if surface.fix == "none":
            return "the surface is set to report only"
        if target is None and (surface.url or surface.command):
            return f"it is {'read from a URL' if surface.url else 'generated'}, and no file is named to fix"
        if document is None:
            return f"{target.file if target else source.name} could not be read"
        repo = document.repo or surface.repo or ""
        # With no repo there is only a diff to show, and nothing that could be written.
        if repo and not is_allowed(document.name, self.evidence.allowed.get(repo, ())):
            return f"{document.name} is not among the paths that {repo} allows"
        origin = None
        if target:
            try:
                mapping = target.mapping or surface.mapping
                source, reading = self._read(document, mapping, None if mapping else surface.pattern)
            except BadInput as error:
                return str(error)
            origin = Inspection(
                source.name, reading, replace(context, style=reading.style), self.scope, self.matcher
            )
        return Fixer(self.result.patches.setdefault((repo, source.name), FilePatch(repo, source)), origin)

    def _report_unlisted(self) -> None:
        scope, result = self.scope, self.result
        result.gaps += (
            Gap(reason=f"Nothing is known of item {id}.", subject=id, item=id) for id in scope.missing
        )
        ours = [fact for fact in scope.facts if scope.aspects(fact)] if scope.whole_shop else scope.changed
        unlisted = [fact for fact in ours if fact.id not in self.listed and not withdrawn(fact)]
        if not unlisted:
            return
        names = ", ".join(map(name_of, unlisted[:3])) + (", ..." if unlisted[3:] else "")
        said = f"{count(len(unlisted), 'item')} ({names})"
        if any(fact.id in self.listed for fact in ours):
            result.skipped.append(f"unlisted: no surface names {said}")
        else:
            item = name_of(unlisted[0]) if len(unlisted) == 1 else None
            reason = f"No price or stock was checked: no surface that was read names {said}."
            result.gaps.append(Gap(reason=reason, subject=item or "unlisted", item=item))


def _currencies(reading: Reading) -> set[str]:
    codes = set()
    for entry in reading.entries:
        claim = next((claim for claim in ("price", "low_price", "basis") if claim in entry.claims), None)
        try:
            codes.add(claim and amount_in(entry, claim, reading.style, None).currency)
        except Unreadable:
            continue  # the rule that needs it reports it
    return {code for code in codes if code}
