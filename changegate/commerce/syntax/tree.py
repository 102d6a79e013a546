"""What JSON and YAML share: values addressed by a path."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from changegate.commerce.claims import Splice, Unfixable

MAX_DEPTH = 100

Path = tuple[str | int, ...]


class Tree(Protocol):
    """`data` holds dicts, lists, text, Numbers, booleans and None."""

    data: Any

    def line(self, path: Path) -> int:
        """Of the value, or of the nearest thing that holds it."""
        ...

    def replace(self, path: Path, new: str) -> Splice: ...

    def remove(self, path: Path) -> Splice: ...

    def add(self, path: Path, new: str, beside: Path) -> Splice:
        """A new key after the key `beside`, of the same object, written as that one is."""
        ...


def at(data: Any, path: Path) -> Any:
    for step in path:
        if isinstance(data, dict):
            data = data.get(step)
        elif isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
        else:
            return None
    return data


def as_text(value: Any) -> str | None:
    """A value as a claim. A list or an object where one value belongs stays, and is unreadable."""
    if isinstance(value, str):
        # JSON can spell half a surrogate pair, which no report could print.
        stripped = (value if value.isascii() else value.encode(errors="replace").decode()).strip()
        return (value if stripped == value else stripped) or None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, dict | list):
        return "{...}" if isinstance(value, dict) else "[...]"
    return None if value is None else str(value)


@dataclass(slots=True)
class TreePlaces:
    tree: Tree
    base: Path
    paths: Mapping[str, Path]  # by claim, from the root
    wholes: Mapping[str, Path] | None = None  # what goes with a claim that is removed

    def claims(self) -> dict[str, str]:
        found = ((claim, as_text(at(self.tree.data, path))) for claim, path in self.paths.items())
        return {claim: text for claim, text in found if text is not None}

    def line(self, claim: str | None = None) -> int:
        return self.tree.line(self.paths.get(claim or "", self.base))

    def can_hold(self, claim: str) -> bool:
        return claim in self.paths and (
            self._has_key(claim) or self.paths[claim][:-1] == self.paths.get("price", ())[:-1]
        )

    def write(self, claim: str, old: str | None, new: str | None) -> Splice:
        if claim not in self.paths:
            raise Unfixable(f"the {claim} is not written as a value of its own")
        path = self.paths[claim]
        if new is None:
            return self.tree.remove((self.wholes or {}).get(claim, path))
        if old is not None or self._has_key(claim):
            return self.tree.replace(path, new)
        return self.tree.add(path, new, self.paths["price"])

    def _has_key(self, claim: str) -> bool:
        parent = at(self.tree.data, self.paths[claim][:-1])
        return isinstance(parent, dict) and self.paths[claim][-1] in parent
