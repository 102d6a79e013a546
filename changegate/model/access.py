"""Who may do what."""

from enum import StrEnum

from changegate.model.base import Frozen


class Capability(StrEnum):
    VIEW = "view"
    SUBMIT = "submit"
    APPROVE = "approve"
    MUTATE = "mutate"  # pushes, pull requests and catalog writes
    ADMIN = "admin"


class Principal(Frozen):
    name: str
    capabilities: frozenset[Capability]
    shops: tuple[str, ...] | None = None  # with `repos`, both null: no limit
    repos: tuple[str, ...] | None = None
    owns: tuple[str, ...] = ()
    operator: bool = False  # holds the installation's own token, and may name the person it acts for

    @property
    def limited(self) -> bool:
        return self.shops is not None or self.repos is not None

    def can(self, capability: Capability) -> bool:
        if capability is Capability.VIEW and Capability.APPROVE in self.capabilities:
            return True
        return bool({capability, Capability.ADMIN} & self.capabilities)

    def reaches(self, shop: str | None, repo: str | None) -> bool:
        return not self.limited or shop in (self.shops or ()) or repo in (self.repos or ())
