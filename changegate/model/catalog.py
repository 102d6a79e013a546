"""What the catalog says."""

from typing import Any

from changegate.model.base import Frozen
from changegate.model.review import Gap, Severity


class Vocabulary(Frozen):
    """The names under which a catalog states what changegate asks of it."""

    authority: str = "changegate.authority"
    source_of_truth: str = "source_of_truth"
    criticality: str = "changegate.criticality"
    customer_facing: str = "changegate.customer_facing"
    simulated: tuple[str, ...] = ("simulated",)
    sensitive: tuple[str, ...] = ("pii", "sensitive")
    no_removal: tuple[str, ...] = ("no-removal", "legal-hold")


class TableScope(Frozen):
    """Settings that choose between tables of the same name."""

    platform: str | None = None
    platform_instance: str | None = None
    env: str | None = None
    database: str | None = None
    default_schema: str | None = None


class Column(Frozen):
    name: str  # the stored spelling, without version 2 path markers
    type: str | None = None
    labels: tuple[str, ...] = ()  # names of its tags and glossary terms


class Assertion(Frozen):
    urn: str
    name: str
    column: str | None = None
    failing: bool = False


class DbtNode(Frozen):
    unique_id: str
    file_path: str | None = None  # relative to the dbt project
    package: str | None = None
    materialization: str | None = None


class Asset(Frozen):
    """One thing in the catalog. A dbt node and its warehouse table are one asset."""

    urn: str
    name: str
    kind: str = "dataset"  # the URN's entity type
    platform: str | None = None  # of twins, the warehouse's
    table: str | None = None  # a dataset's qualified name, less any platform instance
    twins: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()  # URNs of users and groups
    labels: tuple[str, ...] = ()
    authority: bool = False
    criticality: Severity | None = None
    customer_facing: bool | None = None
    simulated: bool = False
    removed: bool = False  # soft-deleted, and kept only because lineage runs through it
    columns: tuple[Column, ...] = ()
    sql: str | None = None  # compiled
    raw_sql: str | None = None  # as written, Jinja included
    dbt: DbtNode | None = None
    assertions: tuple[Assertion, ...] = ()


class ColumnEdge(Frozen):
    upstream: str
    upstream_column: str
    downstream: str
    downstream_column: str


class Lineage(Frozen):
    """Everything downstream of one asset. All URNs are keys of `assets`; twins are merged."""

    source: str
    assets: dict[str, Asset] = {}  # the source, its consumers and their other parents
    downstream: tuple[str, ...] = ()
    edges: tuple[tuple[str, str], ...] = ()  # upstream, downstream
    column_edges: tuple[ColumnEdge, ...] = ()
    # By source column, then by consumer: the columns that derive from it, and the proven path there.
    column_reach: dict[str, dict[str, tuple[str, ...]]] = {}
    column_paths: dict[str, dict[str, tuple[str, ...]]] = {}
    gaps: tuple[Gap, ...] = ()


class ToolCall(Frozen):
    """One call to the catalog. Kept beside the evidence, since timings differ on every look."""

    via: str  # mcp or sdk
    tool: str
    arguments: dict[str, Any]
    milliseconds: int
    error: str | None = None


class Receipt(Frozen):
    """What is written back to the catalog."""

    id: str  # the document's id; derives from the change's id and phase
    title: str
    text: str  # Markdown
    status: str
    evidence_hash: str
    pull_request: str | None = None
    assets: tuple[str, ...] = ()  # the source and the patched ones
    tags: tuple[str, ...] = ()
    properties: dict[str, str] = {}  # on the document: the chain's head, the plan's digest, …

    @property
    def urn(self) -> str:
        return f"urn:li:document:{self.id}"


class ReadBack(Frozen):
    """One part of a receipt, read again after it was written."""

    urn: str
    what: str
    verified: bool
