"""What one person may see of the installation: their shops and repos, and how the connections fare."""

from dataclasses import dataclass
from decimal import Decimal

from changegate.client import Workflows
from changegate.commerce.rules.registry import known_rules
from changegate.config.repos import RepoConfig
from changegate.config.settings import Config
from changegate.config.shops import ShopConfig
from changegate.model.access import Capability, Principal
from changegate.model.commerce import RuleSettings, ShopTerms
from changegate.model.report import Health
from changegate.model.review import Severity
from changegate.review.posture import MISSING_OWNER
from changegate.runtime import Runtime
from changegate.service.changes import require
from changegate.setup.doctor import diagnose


@dataclass(frozen=True)
class EffectiveRule:
    name: str
    off_because: str | None
    severity: Severity | None  # None: the asset's criticality, raised to `floor`
    floor: Severity | None = None
    tolerance: Decimal = Decimal(0)


def shops_of(config: Config, principal: Principal) -> dict[str, ShopConfig]:
    return {domain: shop for domain, shop in config.shops.items() if principal.reaches(domain, None)}


def repos_of(config: Config, principal: Principal) -> dict[str, RepoConfig]:
    return {name: repo for name, repo in config.repos.items() if principal.reaches(None, name)}


def effective_rules(terms: ShopTerms) -> list[EffectiveRule]:
    off = "it is switched off for this shop"
    rules = []
    for rule in known_rules():
        settings = terms.rules.get(rule.name) or RuleSettings()
        why = rule.unset(terms) if settings.enabled else off
        rules.append(EffectiveRule(rule.name, why, settings.severity, rule.floor, settings.tolerance))
    owner = terms.rules.get(MISSING_OWNER) or RuleSettings()
    rules.append(
        EffectiveRule(MISSING_OWNER, None if owner.enabled else off, owner.severity or Severity.MEDIUM)
    )
    strays = sorted(terms.rules.keys() - {rule.name for rule in rules})
    return rules + [EffectiveRule(name, "there is no such rule", None) for name in strays]


async def health_for(runtime: Runtime, workflows: Workflows, principal: Principal) -> list[Health]:
    require(principal, Capability.VIEW)
    config = runtime.config
    mine = {*shops_of(config, principal), *repos_of(config, principal)}
    others = tuple(f" {name}" for name in {*config.shops, *config.repos} - mine)
    checks = [check for check in await diagnose(runtime, workflows) if not check.name.endswith(others)]
    if principal.operator or principal.can(Capability.ADMIN):
        return checks
    # A cause may name hosts and paths.
    untold = {"detail": "It is failing.", "remedy": "An admin sees the cause here."}
    return [check if check.ok else check.model_copy(update=untold) for check in checks]
