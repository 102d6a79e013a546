"""How much a fault on an asset matters."""

from changegate.model.catalog import Asset
from changegate.model.review import Severity


def severity_on(asset: Asset | None, *, floor: Severity = Severity.LOW) -> Severity:
    """The asset's criticality, held to medium where no customer sees it, then raised to the rule's floor."""
    severity = (asset and asset.criticality) or Severity.MEDIUM
    if asset and asset.customer_facing is False and severity.rank > Severity.MEDIUM.rank:
        severity = Severity.MEDIUM
    return max(severity, floor, key=lambda level: level.rank)
