"""The one finding for affected assets that nobody owns."""

from collections.abc import Iterable, Sequence

from changegate.model.catalog import Asset, Lineage
from changegate.model.review import Finding, Severity
from changegate.review.posture import MISSING_OWNER
from changegate.review.words import some


def records_owners(lineages: Iterable[Lineage]) -> bool:
    """Where nothing that was traced has an owner, a missing one is no news."""
    return any(asset.owners for lineage in lineages for asset in lineage.assets.values())


def missing_owner(unowned: Sequence[Asset], severity: Severity, harm: str, observed: str = "none") -> Finding:
    """It stands on the first asset and names the others."""
    first, *others = unowned
    also = f" Also without an owner: {some([asset.name for asset in others])}." if others else ""
    return Finding(
        rule=MISSING_OWNER,
        severity=severity,
        asset=first.urn,
        asset_name=first.name,
        expected="an owner",
        observed=observed,
        harm=harm + also,
    )
