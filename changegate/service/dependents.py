"""What depends on a column or a table: all that would suffer if it were dropped."""

import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from changegate.catalog.client import Catalog
from changegate.config.settings import Config
from changegate.errors import BadInput
from changegate.model.base import Frozen
from changegate.model.change import SchemaChange
from changegate.model.evidence import UNCONFIGURED
from changegate.model.review import Gap, Impacted, Phase
from changegate.model.schema import Migration, Op, Operation
from changegate.repo.tree import FolderTree, Tree
from changegate.review.posture import REMOVAL_FORBIDDEN
from changegate.runtime import Runtime
from changegate.schema.assess import assess
from changegate.service.choices import repo_for_migration
from changegate.steps.schema_evidence import gather
from changegate.steps.trace import repos_of

_PART = r'"[^"]+"|`[^`]+`|\[[^\]]+\]|[^."`\[\]]+'


class Dependents(Frozen):
    table: str
    column: str | None
    trusted: bool  # false: there are gaps, and an empty list proves nothing
    removal_forbidden: str | None  # why, where a removal rule covers it
    dependents: tuple[Impacted, ...]
    gaps: tuple[Gap, ...]


def dependents(
    config: Config,
    catalog: Catalog,
    table: str,
    column: str | None = None,
    *,
    repo: str | None = None,
    folder: Path | None = None,
) -> Dependents:
    """Judged as `check` judges a migration, since column lineage alone misses joins and filters."""
    parts, now = _parts(table), datetime.now(UTC)
    column = None if column is None else ".".join(_parts(column))
    repo = repo_for_migration(config, repo, str(folder / "x") if folder else "")
    home = repo or (UNCONFIGURED if folder else None)
    drop = Operation(
        op=Op.DROP_COLUMN if column else Op.DROP_TABLE, table=".".join(parts), parts=parts, column=column
    )
    migration = Migration(dialect=config.repos[repo].dialect if repo else None, operations=(drop,))
    change = SchemaChange(opened_at=now, origin="check", repo=home, migration=migration)
    with tempfile.TemporaryDirectory() as scratch:
        # Ignoring a table spares it a review. It depends on the column all the same.
        runtime = Runtime(config.model_copy(update={"root": Path(scratch), "ignore_tables": ()}))
        trees: dict[str, Tree] = {home: FolderTree(folder, config.repos.get(home))} if home and folder else {}
        trees |= {name: runtime.repo(name).tree() for name in repos_of(config, change) if name not in trees}
        evidence = gather(
            change,
            config=runtime.config,
            catalog=catalog,
            trees=trees,
            phase=Phase.EXPAND,
            attestations=(),
            now=now,
            calls=[],
        )
    found = assess(change, evidence)
    return Dependents(
        table=drop.table,
        column=column,
        trusted=not found.gaps,
        removal_forbidden=next((f.harm for f in found.findings if f.rule == REMOVAL_FORBIDDEN), None),
        dependents=found.impacted,
        gaps=found.gaps,
    )


def _parts(name: str) -> tuple[str, ...]:
    name = name.strip()
    if (
        len(name) > 1000
        or name.startswith("urn:")
        or not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name)
    ):
        raise BadInput(f"{name[:80]!r} is not a name", "Write it as in SQL, such as schema.table.")
    return tuple(part[1:-1] if part[0] in '"`[' else part for part in re.findall(_PART, name))
