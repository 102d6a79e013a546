"""A change, as it arrives."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from changegate.model.base import Frozen
from changegate.model.commerce import Aspect, Fact
from changegate.model.review import Gap
from changegate.model.schema import Migration


class ItemChange(Frozen):
    before: Fact | None = None
    after: Fact
    aspects: tuple[Aspect, ...] = (Aspect.PRICE, Aspect.STOCK)


class CommerceChange(Frozen):
    kind: Literal["commerce"] = "commerce"
    opened_at: datetime
    origin: str  # webhook, submit, reconcile or check
    shop: str
    items: tuple[ItemChange, ...] = ()
    whole_shop: bool = False  # also answers for standing drift and unmatched items
    gaps: tuple[Gap, ...] = ()  # what the delivery left out and could not be fetched


class PullRequest(Frozen):
    """Somebody's pull request that holds the migration."""

    number: int
    url: str
    head_ref: str
    head_sha: str
    base_ref: str
    fork: bool = False


class MigrationFile(Frozen):
    path: str  # in the repo where it is there, else as it was named
    digest: str


class SchemaChange(Frozen):
    kind: Literal["schema"] = "schema"
    opened_at: datetime
    origin: str  # pull_request, submit or check
    repo: str | None = None
    migration: Migration
    files: tuple[MigrationFile, ...] = ()
    from_dbt: bool = False  # derived from an edit to dbt models, so there is no DDL to replace
    pull_request: PullRequest | None = None


Change = Annotated[CommerceChange | SchemaChange, Field(discriminator="kind")]
