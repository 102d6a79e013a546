"""Builds evidence by hand, as the gathering step would."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from changegate.commerce.assess import assess
from changegate.commerce.draft import draft
from changegate.model.base import sha256
from changegate.model.change import CommerceChange, ItemChange
from changegate.model.commerce import Aspect, Fact, FixTarget, ShopTerms, Surface
from changegate.model.evidence import CommerceEvidence, Document, SurfaceReading
from changegate.model.plan import Draft
from changegate.model.review import Assessment, Phase

NOW = datetime(2026, 3, 5, 12, tzinfo=UTC)
BOTH = (Aspect.PRICE, Aspect.STOCK)


def fact(sku="MUG", price="20.00", **more):
    stocked = {"id": sku, "quantity": 5, "tracked": True, "keep_selling": False}
    return Fact(sku=sku, price=price and Decimal(price), **stocked | more)


def rss(*items):
    """Each item is its attributes by name, or its raw XML."""
    written = (
        item if isinstance(item, str) else "".join(f"  <g:{k}>{v}</g:{k}>\n" for k, v in item.items())
        for item in items
    )
    body = "".join(f"<item>\n{item}</item>\n" for item in written)
    return f'<rss xmlns:g="http://base.google.com/ns/1.0"><channel>\n{body}</channel></rss>\n'


@dataclass
class Review:
    change: CommerceChange
    evidence: CommerceEvidence
    assessment: Assessment
    draft: Draft

    @property
    def posture(self):
        return self.assessment.posture

    @property
    def found(self):
        return [(finding.rule, finding.observed, finding.expected) for finding in self.assessment.findings]

    @property
    def gaps(self):
        return "\n".join(gap.reason for gap in self.assessment.gaps)

    @property
    def fixed(self):
        (file,) = self.draft.files
        return file.after.decode()


def review(facts, content, *, name="feed", surface=None, terms=None, **more):
    """One file against the facts."""
    surface = {"repo": "shop", "file": name} | (surface or {})
    return review_all(facts, {name: content}, [surface], terms=terms, **more)


def review_all(facts, files, surfaces, *, terms=None, scope=None, whole_shop=False, before=(), **more):
    facts = [facts] if isinstance(facts, Fact) else facts
    files = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
    scope = ({} if whole_shop else {each.id: BOTH for each in facts}) if scope is None else scope
    earlier = {each.id: each for each in before}

    def document(name):
        return Document(name=name, digest=sha256(files[name]), repo="shop") if name in files else None

    def seen(surface):
        return SurfaceReading(
            surface=surface,
            document=document(surface.url or " ".join(surface.command or ()) or surface.file),
            fix_document=document(surface.fix.file) if isinstance(surface.fix, FixTarget) else None,
        )

    items = tuple(ItemChange(before=earlier.get(each.id), after=each) for each in facts if each.id in scope)
    change = CommerceChange(opened_at=NOW, origin="submit", shop="a", items=items, whole_shop=whole_shop)
    evidence = CommerceEvidence(
        seen_at=NOW,
        phase=Phase.FIX,
        terms=ShopTerms(**{"currency": "USD"} | (terms or {})),
        facts=tuple(facts),
        scope=scope,
        surfaces=tuple(seen(Surface(**surface)) for surface in surfaces),
        contents={sha256(content): content for content in files.values()},
        **{"allowed": {"shop": ("**",)}} | more,
    )
    assessment = assess(change, evidence)
    return Review(change, evidence, assessment, draft(change, evidence, assessment))
