"""Trace, assess and draft, with no server to start and nothing written."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from changegate.catalog.client import Catalog
from changegate.catalog.connect import connect_catalog
from changegate.config.settings import Config
from changegate.embedded.local import catalog_copy, catalog_of_files
from changegate.errors import BadInput
from changegate.model.catalog import ToolCall
from changegate.model.change import Change
from changegate.model.commerce import Aspect
from changegate.model.evidence import UNCONFIGURED, Evidence
from changegate.model.report import Report
from changegate.model.review import Phase
from changegate.repo.tree import FolderTree, Tree
from changegate.review.narrative import by_rules
from changegate.review.report import make_report
from changegate.runtime import Runtime
from changegate.service.choices import name_in, repo_for_migration
from changegate.service.files import NamedFile, is_schema_change
from changegate.steps.judge import judge
from changegate.steps.trace import repos_of


def check(
    config: Config,
    files: Sequence[NamedFile],
    *,
    catalog: str | Catalog | None = None,
    dialect: str | None = None,
    repo: str | None = None,
    shop: str | None = None,
    folder: Path | None = None,
) -> Report:
    """`catalog` is a URL, a file or a client. `folder` is a work tree, read in place of the base branch."""
    with ExitStack() as stack:
        # Remote repos are fetched here, and not into the state folder.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        runtime = Runtime(config.model_copy(update={"root": scratch}))
        calls: list[ToolCall] = []
        schema = is_schema_change(files)
        client = (
            catalog if isinstance(catalog, Catalog) else stack.enter_context(open_catalog(config, catalog))
        )
        if schema:
            change, evidence = _migration(runtime, client, files, dialect, repo, folder, calls)
        else:
            change, evidence = _shop_change(runtime, client, files[0], shop, folder, calls)
    assessment, plan = judge(change, evidence)
    report = make_report(assessment, plan, evidence, calls)
    return report.model_copy(update={"narrative": by_rules(report) if plan else None})


@contextmanager
def open_catalog(config: Config, named: str | None) -> Iterator[Catalog]:
    """The catalog that is named, else the configured one, else a throw-away copy of the embedded one."""
    url = named if named and named.startswith(("http://", "https://")) else None
    if url or (config.catalog.url and not named):
        with closing(connect_catalog(config, url or config.catalog.url or "")) as client:
            yield client
    else:
        with catalog_of_files(config, [Path(named)]) if named else catalog_copy(config) as client:
            yield client


def _migration(
    runtime: Runtime,
    catalog: Catalog,
    files: Sequence[NamedFile],
    dialect: str | None,
    repo: str | None,
    folder: Path | None,
    calls: list[ToolCall],
) -> tuple[Change, Evidence]:
    from changegate.steps.schema_change import read_change
    from changegate.steps.schema_evidence import gather

    config, now = runtime.config, datetime.now(UTC)
    repo = repo_for_migration(config, repo, str(folder / "x") if folder else files[0][0])
    trees: dict[str, Tree] = {}
    if folder:
        trees[repo or UNCONFIGURED] = FolderTree(folder, config.repos[repo] if repo else None)
    elif repo:
        trees[repo] = runtime.repo(repo).tree()
    home = repo or (UNCONFIGURED if folder else None)
    root = folder or (config.repos[repo].url if repo else None)
    named = [(name_in(root, name), content) for name, content in files]
    change = read_change(
        named, config=config, repo=home, tree=trees.get(home or ""), dialect=dialect, origin="check", now=now
    )
    trees |= {name: runtime.repo(name).tree() for name in repos_of(config, change) if name not in trees}
    return change, gather(
        change,
        config=config,
        catalog=catalog,
        trees=trees,
        phase=Phase.EXPAND,
        attestations=(),
        now=now,
        calls=calls,
    )


def _shop_change(
    runtime: Runtime,
    catalog: Catalog,
    file: NamedFile,
    shop: str | None,
    folder: Path | None,
    calls: list[ToolCall],
) -> tuple[Change, Evidence]:
    from changegate.intake.shopify import preview
    from changegate.steps.commerce_evidence import gather

    config, now = runtime.config, datetime.now(UTC)
    change, facts = preview(config, shop, name_in(None, file[0]), file[1], now)
    names = repos_of(config, change)
    if folder and len(names) > 1:
        raise BadInput("The shop's surfaces are in several repos, and --repo is one folder", "Leave it out.")
    trees: dict[str, Tree] = {
        name: FolderTree(folder, config.repos[name]) if folder else runtime.repo(name).tree()
        for name in names
    }
    return change, gather(
        change,
        config=config,
        catalog=catalog,
        trees=trees,
        facts=facts,
        scope={item.after.id: tuple(Aspect) for item in change.items},
        ceded={},
        attestations=(),
        now=now,
        calls=calls,
    )
