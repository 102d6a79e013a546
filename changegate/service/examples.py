"""Writes an example: config, catalog, git repo and a change."""

import os
import shutil
import subprocess
from pathlib import Path

import changegate
from changegate.config.load import FILE_NAME
from changegate.errors import BadInput
from changegate.model.base import Frozen

_PACKAGE = Path(changegate.__file__).parent
# Inside the package in a wheel; beside it in a checkout.
EXAMPLES = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent / "examples"


class Initialised(Frozen):
    config: Path
    found: tuple[str, ...]
    next: tuple[str, ...]


def write_example(name: str, folder: Path) -> Initialised:
    source = EXAMPLES / name
    if taken := [entry.name for entry in source.iterdir() if (folder / entry.name).exists()]:
        raise BadInput(f"{folder} already holds {', '.join(sorted(taken))}", "Choose an empty folder.")
    try:
        for file in source.rglob("*"):
            if file.is_file() and "__pycache__" not in file.parts:
                target = folder / file.relative_to(source)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
    except OSError as error:
        raise BadInput(f"Cannot write to {folder}: {error.strerror}", "Choose another folder.") from error
    for command in ("init --initial-branch=main", "add --all", "commit --message=Start"):
        git(folder / "repo", *command.split())
    change = next(source.glob("change.*")).name
    return Initialised(
        config=folder / FILE_NAME,
        found=(
            f"a git repo in {folder / 'repo'}",
            f"a catalog in {folder / 'catalog.json'}",
            f"a change in {folder / change}",
        ),
        next=(
            f"changegate check {change}",
            "changegate up",
            f"changegate submit {change}    # in a second terminal",
        ),
    )


def git(repo: Path, *arguments: str) -> str:
    """On an example's own repo, untouched by the user's git settings."""
    author = {"NAME": "changegate example", "EMAIL": "example@changegate.invalid"}
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in author.items()}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        done = subprocess.run(["git", *arguments], cwd=repo, env=env, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise BadInput("git is not on PATH", "Install it.") from error
    if done.returncode:
        raise BadInput(
            f"git {arguments[0]} failed: {done.stderr.strip() or done.stdout.strip()}",
            "It needs git 2.31 or later.",
        )
    return done.stdout.strip()
