"""The files that an agent hands over. It may name only those in the project's own folders."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from changegate.config.settings import Config
from changegate.errors import BadInput, Forbidden
from changegate.kinds.protocol import NamedFile
from changegate.model.base import Frozen

LARGEST = 200_000_000


class File(Frozen):
    path: str = Field(min_length=1, max_length=1000, description="Where it is, or would be, in the project.")
    content: str | None = Field(default=None, description="Its text. Left out, it is read from `path`.")


class ProjectFiles:
    def __init__(self, config: Config, folder: Path | None) -> None:
        self._home = (folder or config.root).resolve()
        self._config_file = config.file and config.file.resolve()
        repos = (Path(repo.url) for repo in config.repos.values())
        folders = [self._home, config.root, *(repo for repo in repos if repo.is_absolute())]
        self._folders = list(dict.fromkeys(folder.resolve() for folder in folders))

    def read_all(self, files: Sequence[File]) -> list[NamedFile]:
        return [self.read(file) for file in files]

    def read(self, file: File) -> NamedFile:
        if not file.path.isprintable() or ".." in Path(file.path).parts:
            raise BadInput(f"{file.path!r} is not a plain path", "Write it without `..`.")
        if file.content is not None:
            return file.path, file.content.encode(errors="replace")
        try:
            path = self._allowed(file.path)
            if not path.is_file():
                raise BadInput(f"There is no file {path}", "Correct the path, or pass its `content`.")
            if path.stat().st_size > LARGEST:
                raise BadInput(f"{file.path} is over {LARGEST:,} bytes", "Use the command line for it.")
            return str(path), path.read_bytes()
        except (OSError, RuntimeError):  # the latter is a loop of links
            raise BadInput(f"Cannot read {file.path}", "Check the path, or pass its `content`.") from None

    def folder(self, named: str) -> Path:
        if not named.isprintable():
            raise BadInput(f"{named!r} is not a plain path", "Name a folder of the project.")
        return self._allowed(named)

    def _allowed(self, named: str) -> Path:
        path = (self._home / named).resolve()
        inside = [path.relative_to(folder) for folder in self._folders if path.is_relative_to(folder)]
        if not inside:
            raise Forbidden(
                f"{named} is outside the project ({', '.join(map(str, self._folders))})",
                "Pass its text as `content`.",
            )
        # A reader's complaint quotes what it could not read, and these are where secrets live.
        hidden = all(any(part.startswith(".") for part in way.parts) for way in inside)
        if hidden or path == self._config_file:
            raise Forbidden(f"{named} is hidden, or is the config", "Name a migration, a feed or an export.")
        return path
