"""Opens a change for migration files that a person hands in."""

from changegate.errors import BadInput, Forbidden
from changegate.kinds.file_names import name_in
from changegate.kinds.protocol import Submission
from changegate.kinds.schema.intake import read_change, repo_for_migration
from changegate.model.access import Principal
from changegate.model.base import digest
from changegate.runtime import Runtime
from changegate.store import changes
from changegate.store.database import now


def submit(runtime: Runtime, principal: Principal, submission: Submission) -> str:
    config, files = runtime.config, submission.files
    repo = repo_for_migration(config, submission.repo, files[0][0])
    if not repo:
        raise BadInput("The config has no repo to draft the fix in", "Add one under `repos`, or use `check`.")
    if not principal.reaches(None, repo):
        raise Forbidden(f"{principal.name} is limited to other repos", "Name one of yours.")
    named = [(name_in(config.repos[repo].url, name), content) for name, content in files]
    tree = runtime.repo(repo).tree()
    change = read_change(
        named, config=config, repo=repo, tree=tree, dialect=submission.dialect, origin="submit", now=now()
    )
    same = [
        repo,
        change.migration.dialect,
        [file.digest for file in change.files],
        change.migration.operations,
    ]
    stem = f"schema-{digest(same)[:12]}"
    with runtime.db.write(lock=stem) as session:
        return changes.open_numbered(session, stem, change)
