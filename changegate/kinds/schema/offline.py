"""A schema change and its evidence with no store and no workflow, for `check` and the agent tools."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from changegate.config.settings import Config
from changegate.kinds.file_names import name_in
from changegate.kinds.protocol import OpenCatalog, Submission
from changegate.kinds.schema.evidence import gather
from changegate.kinds.schema.intake import read_change, repo_for_migration
from changegate.kinds.schema.kind import KIND
from changegate.kinds.schema.since import BranchFiles, changed_since
from changegate.model.catalog import ToolCall
from changegate.model.change import SchemaChange
from changegate.model.evidence import UNCONFIGURED, RepoLayout, SchemaEvidence
from changegate.model.review import Phase
from changegate.repo.branch import top_of
from changegate.repo.tree import FolderTree, Tree
from changegate.runtime import Runtime


def preview(
    runtime: Runtime, catalog: OpenCatalog | None, submission: Submission, calls: list[ToolCall]
) -> tuple[SchemaChange, SchemaEvidence]:
    if submission.since is not None and not submission.folder:
        here = Path.cwd()
        submission = replace(
            submission, folder=local_repo(runtime.config, submission.repo, here) or top_of(here)
        )
    if submission.state and not submission.folder:
        from changegate.kinds.schema.dbt_state import project_work_tree

        submission = replace(submission, folder=project_work_tree(runtime.config, submission))
    if submission.rehearse and not (submission.folder or runtime.config.repos):
        submission = replace(submission, folder=Path.cwd())
    config, folder = runtime.config, submission.folder
    home, tree = home_of(runtime, submission)
    settings, branch = config.repos.get(home or ""), BranchFiles()
    if submission.since is not None and folder and tree:
        branch = changed_since(submission.since, folder, tree, settings)
    on_postgres = submission.rehearse and not (settings and settings.dialect)
    root = folder or (config.repos[home].url if home else None)
    named = [(name_in(root, name), content) for name, content in submission.files]
    change = read_change(
        named + [file for file in branch.migrations if file not in named],
        config=config,
        repo=home,
        tree=tree,
        dialect=submission.dialect or ("postgres" if on_postgres else None),
        origin="check",
        now=datetime.now(UTC),
    )
    if submission.state and folder and tree:
        from changegate.kinds.schema.dbt_state import with_state

        change = with_state(change, submission.state, folder, tree, settings)
    change = branch.added_to(change, submission.dialect or (settings.dialect if settings else None))

    def as_declared(evidence: SchemaEvidence) -> SchemaEvidence:
        declared = {
            "all_consumers_known": submission.all_consumers_known or evidence.all_consumers_known,
            "from_fork": submission.from_fork,
            "layouts": tuple(_knowing_unmerged(layout, home, branch) for layout in evidence.layouts),
        }
        return evidence.model_copy(update=declared)

    return change, evidence_for(
        runtime, catalog, change, tree, calls, rehearse=submission.rehearse, amend=as_declared
    )


def local_repo(config: Config, named: str | None, near: Path) -> Path | None:
    """The configured repo that a migration would belong to, where that is a folder."""
    repo = repo_for_migration(config, named, str(near / "x"))
    return Path(config.repos[repo].url) if repo and Path(config.repos[repo].url).is_dir() else None


def _knowing_unmerged(layout: RepoLayout, home: str | None, branch: BranchFiles) -> RepoLayout:
    """A work tree alone does not say which of its migrations a draft may still replace."""
    added = dict(branch.migrations) if layout.repo == home else {}
    return layout.model_copy(
        update={"merged_migrations": tuple(p for p in layout.merged_migrations if p not in added)}
    )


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
    *,
    rehearse: bool = False,
    amend: Callable[[SchemaEvidence], SchemaEvidence] = lambda evidence: evidence,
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
        rehearse=rehearse,
        amend=amend,
    )
