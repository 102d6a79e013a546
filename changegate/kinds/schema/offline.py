"""A schema change and its evidence with no store and no workflow, for `check` and the agent tools."""

from datetime import UTC, datetime

from changegate.kinds.file_names import name_in
from changegate.kinds.protocol import OpenCatalog, Submission
from changegate.kinds.schema.evidence import gather
from changegate.kinds.schema.intake import read_change, repo_for_migration
from changegate.kinds.schema.kind import KIND
from changegate.model.catalog import ToolCall
from changegate.model.change import SchemaChange
from changegate.model.evidence import UNCONFIGURED, SchemaEvidence
from changegate.model.review import Phase
from changegate.repo.tree import FolderTree, Tree
from changegate.runtime import Runtime


def preview(
    runtime: Runtime, catalog: OpenCatalog | None, submission: Submission, calls: list[ToolCall]
) -> tuple[SchemaChange, SchemaEvidence]:
    config, folder = runtime.config, submission.folder
    home, tree = home_of(runtime, submission)
    root = folder or (config.repos[home].url if home else None)
    change = read_change(
        [(name_in(root, name), content) for name, content in submission.files],
        config=config,
        repo=home,
        tree=tree,
        dialect=submission.dialect,
        origin="check",
        now=datetime.now(UTC),
    )
    evidence = evidence_for(runtime, catalog, change, tree, calls)
    declared = {
        "all_consumers_known": submission.all_consumers_known or evidence.all_consumers_known,
        "from_fork": submission.from_fork,
    }
    return change, evidence.model_copy(update=declared)


def home_of(runtime: Runtime, submission: Submission) -> tuple[str | None, Tree | None]:
    """The repo that the change is made in, and its files."""
    config, folder = runtime.config, submission.folder
    place = str(folder / "x") if folder else submission.files[0][0] if submission.files else ""
    repo = repo_for_migration(config, submission.repo, place)
    if folder:
        return repo or UNCONFIGURED, FolderTree(folder, config.repos[repo] if repo else None)
    return repo, runtime.repo(repo).tree() if repo else None


def evidence_for(
    runtime: Runtime,
    catalog: OpenCatalog | None,
    change: SchemaChange,
    tree: Tree | None,
    calls: list[ToolCall],
) -> SchemaEvidence:
    trees = {change.repo: tree} if change.repo and tree else {}
    trees |= {n: runtime.repo(n).tree() for n in KIND.repos(runtime.config, change) if n not in trees}
    return gather(
        change,
        config=runtime.config,
        catalog=catalog,
        trees=trees,
        phase=Phase.EXPAND,
        attestations=(),
        now=change.opened_at,
        calls=calls,
    )
