"""The name under which a submitted file appears in reports."""

from pathlib import Path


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
