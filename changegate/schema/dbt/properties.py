"""Follows a rename through dbt's YAML: documented columns, their tests and settings that name them."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from changegate.schema.dbt.splice import Splice, Unsafe
from changegate.schema.sql.jinja import Span
from changegate.schema.sql.query import TableName, mention

# By a column's old name in lower case: its new one, or None where it is dropped.
Moves = dict[str, str | None]

_NODE_LISTS = ("models", "seeds", "snapshots")
_PROSE = {"description", "meta", "tags", "values", "docs", "label", "alias", "identifier", "data_type"}
_CALL = re.compile(r"\b(ref|source)\s*\(([^()]*)\)")
_PLAIN = re.compile(r"(?!(?:yes|no|on|off|true|false|null)$)[A-Za-z_]\w*", re.IGNORECASE)


@dataclass(frozen=True)
class Leftover:
    node: TableName
    column: str
    why: str
    line: int


def edit_properties(text: str, moves_of: Callable[[TableName], Moves]) -> list[Splice | Leftover]:
    root = _composed(text)
    if root is None:
        raise Unsafe("it is not valid YAML")
    editor = _Editor(text, moves_of, _shared_spans(root))
    for name, entry in _entries(root):
        editor.walk(entry, name, moves_of(name), None)
    for key in ("semantic_models", "unit_tests"):
        for entry in _items(_value(root, key)):
            editor.point_out(entry)
    return list(dict.fromkeys(editor.results))


def contracted_models(text: str) -> Iterator[str]:
    for entry in _items(_value(_composed(text), "models")) if "enforced" in text else ():
        enforced = _value(_value(_value(entry, "config"), "contract"), "enforced")
        if enforced and str(enforced.value).lower() == "true":
            yield _name(entry)


def _composed(text: str) -> Node | None:
    try:
        # A byte order mark is swapped for a blank line, and not cut, so that offsets hold.
        root: Node | None = YAML(typ="safe", pure=True).compose(text.replace("\ufeff", "\n", 1))
    except (YAMLError, RecursionError):
        return None
    return root


def _entries(root: Node | None) -> Iterator[tuple[TableName, Node]]:
    for key in _NODE_LISTS:
        for entry in _items(_value(root, key)):
            yield TableName((_name(entry),), by_dbt=True), entry
    for source in _items(_value(root, "sources")):
        for table in _items(_value(source, "tables")):
            yield TableName((_name(source), _name(table)), by_dbt=True), table


class _Editor:
    def __init__(self, text: str, moves_of: Callable[[TableName], Moves], shared: list[Span]) -> None:
        self._text = text
        self._shared = shared
        self._moves_of = moves_of
        self._seen: set[tuple[int, TableName]] = set()
        self.results: list[Splice | Leftover] = []

    def walk(self, node: Node, owner: TableName, moves: Moves, key: str | None) -> None:
        if (id(node), owner) in self._seen:  # an alias may lead back into its own anchor
            return
        self._seen.add((id(node), owner))
        if isinstance(node, ScalarNode):
            self._scalar(node, owner, moves)
        for item in _items(node):
            if key not in ("tests", "data_tests") or not isinstance(item, ScalarNode):
                self.walk(item, owner, moves, key)
        if not isinstance(node, MappingNode):
            return
        other = _called(_value(node, "to"))
        for field, value in node.value:
            name = str(field.value)
            if key == "column_types":
                self._scalar(field, owner, moves)
            elif other and name in ("field", "to_columns"):
                self.walk(value, other, self._moves_of(other), name)
            elif name not in _PROSE and name != "to" and (name != "name" or key == "columns"):
                self.walk(value, owner, moves, name)

    def point_out(self, entry: Node) -> None:
        """Entries whose expressions and fixtures are not edited."""
        span = (entry.start_mark.index, entry.end_mark.index)
        for call in _CALL.finditer(self._text, *span):
            node = _table(call)
            if found := mention(self._text, self._moves_of(node), [span]):
                why = "a semantic model or a unit test names the column"
                self.results.append(Leftover(node, found[0], why, self._line(found.start())))

    def _scalar(self, node: ScalarNode, owner: TableName, moves: Moves) -> None:
        found = mention(str(node.value), moves)
        if not found:
            return
        start, end = node.start_mark.index, node.end_mark.index
        new, written = moves.get(found[0].lower()), self._text[start:end]
        if new is None:
            why = "the column is dropped"
        elif found[0] != node.value:
            why = "it stands in an expression"
        elif written.strip("'\"") != node.value or self._is_shared(start):
            why = "a YAML anchor may share it with other tables"
        elif "{" in new:
            why = "the new name would be read as Jinja"
        else:
            new = new.upper() if node.value.isupper() else new
            plain = written.replace(node.value, new) if _PLAIN.fullmatch(new) else json.dumps(new)
            self.results.append(Splice(start, end, plain))
            return
        self.results.append(Leftover(owner, found[0], why, self._line(start)))

    def _is_shared(self, position: int) -> bool:
        return any(start <= position < end for start, end in self._shared)

    def _line(self, position: int) -> int:
        return self._text.count("\n", 0, position) + 1


def _shared_spans(root: Node | None) -> list[Span]:
    """The anchors that an alias uses."""
    spans, seen, stack = [], set(), [root] if root else []
    while stack:
        node = stack.pop()
        if id(node) in seen:
            spans.append((node.start_mark.index, node.end_mark.index))
            continue
        seen.add(id(node))
        stack += [value for _, value in node.value] if isinstance(node, MappingNode) else _items(node)
    return spans


def _value(node: Node | None, key: str) -> Node | None:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return next((value for field, value in pairs if field.value == key), None)


def _items(node: Node | None) -> list[Node]:
    return list(node.value) if isinstance(node, SequenceNode) else []


def _name(entry: Node) -> str:
    name = _value(entry, "name")
    return str(name.value).lower() if isinstance(name, ScalarNode) else ""


def _called(node: Node | None) -> TableName | None:
    call = _CALL.search(node.value) if isinstance(node, ScalarNode) else None
    return _table(call) if call else None


def _table(call: re.Match[str]) -> TableName:
    names = re.findall(r"""['"]([^'"]*)['"]""", call[2].lower()) or [""]
    return TableName(tuple(names if call[1] == "source" else names[-1:]), by_dbt=True)
