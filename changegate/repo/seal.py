"""How changegate knows its own commits again, with no record of them."""

from collections.abc import Sequence

from changegate.model.base import digest
from changegate.repo.plumbing import Git

_TRAILER = "Changegate-Fix: "


def seal(tree: str, parents: Sequence[str]) -> str:
    """A trailer that stops matching once anybody amends or rebases the commit."""
    return _TRAILER + digest([tree, parents])[:32]


def seal_of(git: Git, commit: str) -> str | None:
    """None unless the commit is ours, as we made it."""
    header, _, message = git.text("cat-file", "commit", commit).partition("\n\n")
    tree, *others = header.splitlines()
    parents = [line.removeprefix("parent ") for line in others if line.startswith("parent ")]
    expected = seal(tree.removeprefix("tree "), parents)
    return expected if message.endswith(expected) else None
