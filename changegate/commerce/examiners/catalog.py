"""What the catalog adds: whether the shop is the authority, which surfaces it feeds, and who owns them."""

from changegate.commerce.coverage import coverage_gaps, trust_gaps
from changegate.commerce.examination import SHOP_PRICE, SURFACE, Examination
from changegate.model.review import Severity
from changegate.review.owners import missing_owner, records_owners
from changegate.review.posture import MISSING_OWNER, unsettled


def examine_trust(examination: Examination) -> None:
    """Without one authority there is no right value, so nothing is compared."""
    evidence, scope, inventory = examination.evidence, examination.scope, examination.inventory
    examination.gaps += trust_gaps(evidence.lineage) if evidence.lineage else ()
    blocking = next((gap for gap in unsettled(examination.gaps, evidence.attestations) if gap.blocking), None)
    if blocking:
        examination.trusted = False
        examination.gap(blocking, items=scope.own)
        for fact in scope.priced:
            inventory.gap(SHOP_PRICE, fact.id, blocking)
        for subject in examination.surfaces:
            inventory.gap(SURFACE, subject, blocking)


def examine_lineage(examination: Examination) -> None:
    evidence = examination.evidence
    if evidence.lineage is None:
        return
    subjects = {examination.urn_of(seen): subject for subject, seen in examination.surfaces.items()}
    for gap in coverage_gaps(
        evidence.lineage, [seen.surface for seen in evidence.surfaces], evidence.terms.ignore
    ):
        examination.gap(gap, surface=subjects.get(gap.asset, gap.subject))


def examine_owners(examination: Examination) -> None:
    lineage, settings = examination.evidence.lineage, examination.settings(MISSING_OWNER)
    if lineage is None or not settings.enabled or not records_owners([lineage]):
        return
    stale = (lineage.assets.get(urn or "") for urn in dict.fromkeys(f.asset for f in examination.findings))
    if unowned := [a for a in stale if a and not a.owners and a.customer_facing is not False]:
        harm = "Shoppers see stale values here, and nobody answers for them."
        examination.findings.append(
            missing_owner(unowned, settings.severity or Severity.MEDIUM, harm, observed="no owner")
        )
