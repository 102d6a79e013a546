"""YAML, with every scalar kept as the text that was written: SKU 007 is not 7, and Norway is not false."""

import json
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from changegate.commerce.claims import Number, Splice, Unfixable
from changegate.commerce.syntax.source import Source
from changegate.commerce.syntax.tree import MAX_DEPTH, Path
from changegate.errors import BadInput

MAX_YAML = 2 * 1024**2
_MAX_MERGED = 1_000_000

_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_SAFE_BARE = re.compile(r"[\w$€£][\w .%$€£/-]*")


class YamlTree:
    def __init__(self, source: Source, root: Any) -> None:
        self._source, self._root = source, root
        self._values: dict[int, Any] = {}
        self._children: dict[int, dict[str | int, tuple[Any, Any]]] = {}  # key node, value node
        self._shared: set[int] = set()
        self._merged = 0
        self.data = self._convert(root, 0)

    def _convert(self, node: Any, depth: int) -> Any:
        if id(node) in self._values:
            # An alias. It is converted once, so that aliases of aliases cannot multiply.
            self._shared.add(id(node))
            return self._values[id(node)]
        if depth > MAX_DEPTH:
            raise RecursionError
        value: Any
        if isinstance(node, MappingNode):
            value = self._mapping(node, depth)
        elif isinstance(node, SequenceNode):
            self._children[id(node)] = {index: (item, item) for index, item in enumerate(node.value)}
            value = [self._convert(item, depth + 1) for item in node.value]
        elif str(node.tag).endswith(":null"):
            value = None
        else:
            value = Number(node.value) if not node.style and _NUMBER.fullmatch(node.value) else node.value
        self._values[id(node)] = value
        return value

    def _mapping(self, node: Any, depth: int) -> dict[str | int, Any]:
        own: dict[str | int, tuple[Any, Any]] = {}
        merged: dict[str | int, tuple[Any, Any]] = {}
        for key, child in node.value:
            self._convert(child, depth + 1)
            if not isinstance(key, ScalarNode):
                continue
            if key.value in own:
                raise self._source.broken(
                    key.start_mark.line + 1, f"the key {key.value} occurs twice", "Remove one."
                )
            if key.value != "<<":
                own[key.value] = (key, child)
                continue
            for base in child.value if isinstance(child, SequenceNode) else [child]:
                merged = self._children.get(id(base), {}) | merged
                self._merged += len(merged)
                if self._merged > _MAX_MERGED:
                    raise self._source.broken(key.start_mark.line + 1, "it merges over a million keys")
        self._shared.update(id(child) for name, (_, child) in merged.items() if name not in own)
        children = self._children[id(node)] = merged | own
        return {name: self._values[id(child)] for name, (_, child) in children.items()}

    def _trail(self, path: Path) -> list[tuple[Any, Any]]:
        trail = [(self._root, self._root)]
        for step in path:
            child = self._children.get(id(trail[-1][1]), {}).get(step)
            if child is None:
                break
            trail.append(child)
        return trail

    def line(self, path: Path) -> int:
        return int(self._trail(path)[-1][0].start_mark.line) + 1

    def _editable(self, path: Path) -> tuple[Any, Any]:
        trail = self._trail(path)
        if any(id(node) in self._shared for _, node in trail):
            raise Unfixable("other entries share this value through a YAML anchor")
        key, node = trail[-1]
        if not isinstance(node, ScalarNode) or node.style in ("|", ">"):
            raise Unfixable("the value is a YAML block")
        return key, node

    def replace(self, path: Path, new: str) -> Splice:
        key, node = self._editable(path)
        if not node.value and not node.style:
            colon = self._source.text.index(":", key.end_mark.index) + 1
            return Splice(colon, colon, " " + _literal(new, node))
        return Splice(self._value_start(node), node.end_mark.index, _literal(new, node))

    def remove(self, path: Path) -> Splice:
        # The key stays, and with it the comments around it.
        _, node = self._editable(path)
        return Splice(self._value_start(node), node.end_mark.index, "null")

    def add(self, path: Path, new: str, beside: Path) -> Splice:
        key, node = self._editable(beside)
        text, member, end = self._source.text, f"{path[-1]}: {_literal(new, node)}", node.end_mark.index
        if self._trail(beside[:-1])[-1][1].flow_style:
            return Splice(end, end, f", {member}")
        while end < len(text) and text[end] not in "\r\n":
            end += 1
        line_break = "\r\n" if "\r\n" in self._source.head else "\n"
        return Splice(end, end, line_break + " " * key.start_mark.column + member)

    def _value_start(self, node: Any) -> int:
        """After any tag or anchor."""
        start: int = node.start_mark.index
        marks = re.match(r"(?:[!&]\S*\s+)+", self._source.text[start : node.end_mark.index])
        return start + (marks.end() if marks else 0)


def _literal(new: str, model: Any) -> str:
    if model.style == "'":
        return "'" + new.replace("'", "''") + "'"
    bare = not model.style and (_SAFE_BARE.fullmatch(new) or ("," in model.value and ": " not in new))
    return new if bare else json.dumps(new, ensure_ascii=False)


def read_yaml(source: Source) -> list[YamlTree]:
    if len(source) > MAX_YAML:
        raise BadInput(f"{source.name} is YAML of more than 2 MiB", "Keep a list this long as JSON or CSV.")
    try:
        return [YamlTree(source, root) for root in YAML(typ="safe", pure=True).compose_all(source.text)]
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "unreadable")
        raise source.broken(mark.line + 1 if mark else 1, f"it is not valid YAML ({problem})") from error
    except RecursionError as error:
        raise source.broken(1, f"it is nested more than {MAX_DEPTH} levels deep") from error
