"""What one person may see of the installation: their shops and repos, and how the connections fare."""

from changegate.client import Workflows
from changegate.config.repos import RepoConfig
from changegate.config.settings import Config
from changegate.config.shops import ShopConfig
from changegate.model.access import Capability, Principal
from changegate.model.report import Health
from changegate.runtime import Runtime
from changegate.service.changes import require
from changegate.setup.doctor import diagnose


def shops_of(config: Config, principal: Principal) -> dict[str, ShopConfig]:
    return {domain: shop for domain, shop in config.shops.items() if principal.reaches(domain, None)}


def repos_of(config: Config, principal: Principal) -> dict[str, RepoConfig]:
    return {name: repo for name, repo in config.repos.items() if principal.reaches(None, name)}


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
