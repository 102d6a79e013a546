"""What the examiners of a price or stock change share. The assessment and the draft both come from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from changegate.commerce.claims import Reading
from changegate.commerce.coverage import label_of, urn_in
from changegate.commerce.formats.detect import open_source
from changegate.commerce.inspection import Inspection
from changegate.commerce.matching import Matcher
from changegate.commerce.patches import FilePatch
from changegate.commerce.scope import Scope
from changegate.commerce.syntax.source import Source
from changegate.errors import BadInput
from changegate.model.catalog import Asset
from changegate.model.change import CommerceChange
from changegate.model.commerce import Fact, FieldMapping, RuleSettings
from changegate.model.evidence import CommerceEvidence, Document, SurfaceReading
from changegate.model.plan import Handoff
from changegate.model.review import Finding, Gap, Severity
from changegate.review.graph import failing_assertions
from changegate.review.inventory import Inventory
from changegate.review.severity import severity_on

ITEM, SHOP_PRICE, SURFACE = "item", "shop price", "surface"


@dataclass
class Inspected:
    """A surface that was read."""

    subject: str
    seen: SurfaceReading
    source: Source
    inspection: Inspection
    urn: str | None
    asset: Asset | None


class Examination:
    def __init__(
        self, change: CommerceChange, evidence: CommerceEvidence, opened: Mapping[Document, Source]
    ) -> None:
        self.change = change
        # A copy, so that remembering the examination does not keep the evidence itself alive.
        self.evidence = evidence.model_copy()
        self.scope = Scope(change, evidence)
        self.matcher = Matcher(self.scope.facts)
        self.currency = evidence.terms.currency or next(
            (fact.currency for fact in self.scope.facts if fact.currency), None
        )
        self.currency_is_guessed = False
        self.trusted = True
        self.inspected: list[Inspected] = []
        self.unread: list[Gap] = []  # one for each surface that could not be read
        self.unreadable: list[BadInput] = []
        self.findings: list[Finding] = []
        self.gaps: list[Gap] = [*change.gaps, *evidence.gaps]
        self.warning = ""  # what a reader must know before the verdict
        self.skipped: list[str] = []
        self.handoffs: list[Handoff] = []
        self.patches: dict[tuple[str, str], FilePatch] = {}  # by repo and path
        self._sources = {(document.name, document.digest): source for document, source in opened.items()}

        self.surfaces: dict[str, SurfaceReading] = {}  # by their subject in the inventory
        for position, seen in enumerate(evidence.surfaces, 1):
            name = seen.document.name if seen.document else label_of(seen.surface)
            self.surfaces[f"{name} ({position})" if name in self.surfaces else name] = seen
        self.inventory = Inventory()
        self.inventory.expect(ITEM, (fact.id for fact in self.scope.own))
        self.inventory.expect(ITEM, self.scope.missing)
        self.inventory.expect(SHOP_PRICE, (fact.id for fact in self.scope.priced))
        self.inventory.expect(SURFACE, self.surfaces)

    def open(
        self, document: Document, mapping: FieldMapping | None, pattern: str | None
    ) -> tuple[Source, Reading]:
        key = (document.name, document.digest)
        if key not in self._sources:
            if document.digest not in self.evidence.contents:
                raise BadInput(f"The bytes of {document.name} are not in the evidence", "Recheck the change.")
            self._sources[key] = Source(document.name, self.evidence.contents[document.digest])
        return self._sources[key], open_source(self._sources[key], mapping=mapping, pattern=pattern)

    def urn_of(self, seen: SurfaceReading) -> str | None:
        return urn_in(self.evidence.lineage, seen.surface)

    def settings(self, rule: str) -> RuleSettings:
        return self.evidence.terms.rules.get(rule) or RuleSettings()

    def gap(self, gap: Gap, *, surface: str | None = None, items: Iterable[Fact] = ()) -> None:
        self.gaps.append(gap)
        if surface:
            self.inventory.gap(SURFACE, surface, gap)
        for fact in items:
            if fact.id and self.scope.aspects(fact):
                self.inventory.gap(ITEM, fact.id, gap)

    def report(self, rule: str, floor: Severity, on: Inspected | None, **said: object) -> Finding:
        """Adds a finding, with the severity and the owner of the surface that it is on."""
        asset, file = (on.asset, on.source.name) if on else (None, None)
        usual = {
            "rule": rule,
            "severity": self.settings(rule).severity or severity_on(asset, floor=floor),
            "asset": on and on.urn,
            "asset_name": asset.name if asset else file or self.change.shop,
            "owner": asset.owners[0] if asset and asset.owners else None,
            "file": file,
            "corroboration": failing_assertions(asset) if asset else (),
        }
        self.findings.append(Finding.model_validate(usual | said))
        return self.findings[-1]

    def hand_off(self, finding: Finding, what: str, why: str) -> None:
        place = {name: getattr(finding, name) for name in ("owner", "asset", "file", "line")}
        self.handoffs.append(Handoff(what=what, why=why, **place))
