"""Which configured repo a migration belongs to."""

from pathlib import Path

from changegate.config.settings import Config
from changegate.errors import BadInput


def repo_for_migration(config: Config, named: str | None, file_name: str) -> str | None:
    if named:
        config.repo(named)
        return named
    holding = [name for name, repo in config.repos.items() if Path(file_name).is_relative_to(repo.url)]
    candidates = (
        holding
        or [name for name, repo in config.repos.items() if repo.migrations]
        or [name for name, repo in config.repos.items() if repo.dbt]
        or list(config.repos)
    )
    if len(candidates) > 1:
        raise BadInput(f"The migration may belong to {' or '.join(candidates)}", "Choose one with --repo.")
    return candidates[0] if candidates else None


def name_in(folder: str | Path | None, file_name: str) -> str:
    """A file's path inside the repo where it is there; else no more than its name and its folder's."""
    path = Path(file_name)
    if not path.is_absolute():
        return file_name
    if folder and path.is_relative_to(folder):
        return path.relative_to(folder).as_posix()
    return (
        path.relative_to(Path.cwd()).as_posix()
        if path.is_relative_to(Path.cwd())
        else "/".join(path.parts[-2:])
    )
