"""Which DataHub the embedded catalog behaves as: its version, and what its policies let the caller do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from changegate.catalog.urns import kind_of
from changegate.errors import Forbidden

NEWEST_SERVER = (1, 8)

# For each operation on DataHub's REST APIs, the privileges of which any one allows it.
READ = ("VIEW_ENTITY_PAGE", "GET_ENTITY_PRIVILEGE", "EDIT_ENTITY", "DELETE_ENTITY")
READ_TIMESERIES = ("GET_TIMESERIES_ASPECT_PRIVILEGE", "EDIT_ENTITY", "DELETE_ENTITY")
UPDATE = ("EDIT_ENTITY",)
DELETE = ("DELETE_ENTITY",)


@dataclass(frozen=True)
class Behaviour:
    version: tuple[int, int] = NEWEST_SERVER
    # Takes a privilege and an entity type.
    grants: Callable[[str, str], bool] = lambda privilege, kind: True

    def require(self, privileges: Iterable[str], urns: Iterable[str]) -> None:
        for kind in set(map(kind_of, urns)):
            if not any(self.grants(privilege, kind) for privilege in privileges):
                raise Forbidden("User is unauthorized")


NEWEST = Behaviour()
