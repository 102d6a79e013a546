"""The verdict on a price or stock change."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from changegate.commerce.amounts import shown
from changegate.commerce.coverage import coverage_gaps, impacted_assets
from changegate.commerce.examination import Examination, examine
from changegate.commerce.rules.registry import known_rules
from changegate.commerce.scope import name_of
from changegate.model.change import CommerceChange, ItemChange
from changegate.model.commerce import Aspect, Fact, Money, RuleSettings, SellingPlan
from changegate.model.evidence import CommerceEvidence
from changegate.model.review import Assessment, Changed, Finding, Severity
from changegate.review.inventory import Inventory
from changegate.review.posture import MISSING_OWNER, conclude

_FIELDS = {
    Aspect.PRICE: ("price", "compare_at_price", "currency", "taxable", "market_prices", "selling_plans"),
    Aspect.STOCK: ("quantity", "tracked", "keep_selling", "status", "published"),
}
_OF_A_NEW_ITEM = ("price", "compare_at_price", "quantity")


def assess(change: CommerceChange, evidence: CommerceEvidence) -> Assessment:
    examined, lineage = examine(change, evidence), evidence.lineage
    gaps = list(examined.gaps)
    if lineage and examined.trusted:
        gaps += coverage_gaps(lineage, [seen.surface for seen in evidence.surfaces], evidence.terms.ignore)
    assessment = conclude(
        Inventory(),
        changes=[line for item in change.items for line in _changes(item, evidence)],
        impacted=(),
        findings=[*examined.findings, *_missing_owners(examined.findings, evidence)],
        gaps=gaps,
        attestations=evidence.attestations,
        skipped=dict.fromkeys((*examined.skipped, *_not_run(examined, evidence))),
    )
    if lineage is None:
        return assessment
    impacted = impacted_assets(lineage, assessment.findings, assessment.gaps, examined.checked)
    return assessment.model_copy(update={"impacted": tuple(impacted)})


def _missing_owners(findings: Sequence[Finding], evidence: CommerceEvidence) -> Iterator[Finding]:
    settings = evidence.terms.rules.get(MISSING_OWNER) or RuleSettings()
    if evidence.lineage is None or not settings.enabled:
        return
    for urn in dict.fromkeys(finding.asset for finding in findings):
        asset = evidence.lineage.assets.get(urn or "")
        if asset and not asset.owners and asset.customer_facing is not False:
            yield Finding(
                rule=MISSING_OWNER,
                severity=settings.severity or Severity.MEDIUM,
                asset=urn,
                asset_name=asset.name,
                expected="an owner",
                observed="no owner",
                harm="Shoppers see stale values here, and nobody answers for them.",
            )


def _not_run(examined: Examination, evidence: CommerceEvidence) -> Iterator[str]:
    for name, settings in evidence.terms.rules.items():
        if not settings.enabled:
            yield f"{name}: it is switched off for this shop"
    for rule in known_rules():
        if examined.trusted and rule.name not in examined.rules_run:
            yield f"{rule.name}: no surface says what it checks"


def _changes(item: ItemChange, evidence: CommerceEvidence) -> Iterator[Changed]:
    """Only the halves that this change still answers for."""
    currency = item.after.currency or evidence.terms.currency
    for aspect in evidence.scope.get(item.after.id, ()):
        for name in _FIELDS[aspect]:
            before, after = _value(item.before, name, currency), _value(item.after, name, currency)
            if before != after and (item.before or name in _OF_A_NEW_ITEM):
                yield Changed(
                    op=name, item=name_of(item.after), title=item.after.title, before=before, after=after
                )


def _value(fact: Fact | None, name: str, currency: str | None) -> str | None:
    value = getattr(fact, name, None)
    if isinstance(value, Decimal):
        return shown(value, currency)
    if isinstance(value, dict):
        return ", ".join(f"{market} {_money(money)}" for market, money in sorted(value.items())) or None
    if isinstance(value, tuple):
        return ", ".join(map(_plan, value)) or None
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _money(money: Money) -> str:
    return f"{shown(money.amount, money.currency)} {money.currency or ''}".strip()


def _plan(plan: SellingPlan) -> str:
    price = plan.price if plan.price is not None else f"{plan.percent_off or 0}% off"
    return f"{plan.name} ({price}, every {plan.interval_count} {plan.interval})"
