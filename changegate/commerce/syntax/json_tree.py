"""JSON and JSON Lines, with numbers kept as they were written."""

import json
import re
from typing import Any, NamedTuple

from changegate.commerce.claims import Number, Splice
from changegate.commerce.syntax.source import Source
from changegate.commerce.syntax.tree import MAX_DEPTH, Path, at

_DECODER = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=str, strict=False)
_SPACE = re.compile(r"[ \t\r\n]*")
_BETWEEN = re.compile(r"[ \t\r\n]*[,:]?[ \t\r\n]*")
_STRING = r'"(?:[^"\\]|\\.)*+(?:"|\\?\Z)'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?(?:\*/|\Z)|<!--|-->|<!\[CDATA\[|\]\]>)", re.S)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])", re.S)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")


class _Member(NamedTuple):
    key_start: int
    key_end: int
    start: int
    end: int


class JsonTree:
    """One JSON value that starts at `start` of `text`, which itself starts at `shift` of the file."""

    def __init__(self, source: Source, text: str, shift: int, start: int) -> None:
        self._source, self._text, self._shift, self._start = source, text, shift, start
        self.data: Any
        self.data, self.end = _DECODER.raw_decode(text, start)
        self._members: dict[int, dict[str | int, _Member]] = {}

    def line(self, path: Path) -> int:
        return self._source.line_at(self._shift + self._find(path).start)

    def replace(self, path: Path, new: str) -> Splice:
        member = self._find(path)
        return self._splice(member.start, member.end, self._literal(new, member))

    def remove(self, path: Path) -> Splice:
        member = self._find(path)
        siblings = sorted(self._inside(self._find(path[:-1]).start).values())
        index = siblings.index(member)
        if index:
            return self._splice(siblings[index - 1].end, member.end, "")
        if isinstance(at(self.data, path[:-1]), list):
            return self._splice(member.start, siblings[1].start if len(siblings) > 1 else member.end, "")
        # A first key has no comma of its own to take along, and the next key may be going too.
        return self._splice(member.start, member.end, "null")

    def add(self, path: Path, new: str, beside: Path) -> Splice:
        model = self._find(beside)
        lead = model.key_start
        while self._text[lead - 1] in " \t\r\n":
            lead -= 1
        colon = self._text[model.key_end : model.start]
        member = self._text[lead : model.key_start] + json.dumps(path[-1]) + colon + self._literal(new, model)
        return self._splice(model.end, model.end, "," + member)

    def _splice(self, start: int, end: int, text: str) -> Splice:
        return Splice(self._shift + start, self._shift + end, text)

    def _literal(self, new: str, model: _Member) -> str:
        written = self._text[model.start : model.end]
        if (isinstance(new, Number) and _NUMBER.fullmatch(new)) or written in ("true", "false"):
            return new
        literal = json.dumps(new, ensure_ascii=written.isascii())
        return literal.replace("/", r"\/") if r"\/" in written else literal

    def _find(self, path: Path) -> _Member:
        member = _Member(self._start, self._start, self._start, self.end)
        for step in path:
            inner = self._inside(member.start).get(step)
            if inner is None:
                break
            member = inner
        return member

    def _inside(self, start: int) -> dict[str | int, _Member]:
        if start not in self._members:
            text, members = self._text, self._members.setdefault(start, {})
            position = _skip(_SPACE, text, start + 1)
            while text[start] in "{[" and text[position] not in "}]":
                key_start = key_end = position
                key: str | int = len(members)
                if text[start] == "{":
                    key, key_end = _DECODER.raw_decode(text, position)
                    position = _skip(_BETWEEN, text, key_end)
                _, end = _DECODER.raw_decode(text, position)
                members[key] = _Member(key_start, key_end, position, end)
                position = _skip(_BETWEEN, text, end)
        return self._members[start]


def looks_like_json(source: Source) -> bool:
    return bool(re.match(r"\s*(?:(?://[^\n]*\n|/\*.*?\*/)\s*)*+(?:\{|\[\s*[\[{\]])", source.head, re.S))


def read_json(source: Source, start: int = 0, end: int | None = None) -> list[JsonTree]:
    """Every value in that stretch of the file: one for JSON, one a line for JSON Lines."""
    text = source.text[start:end]
    try:
        try:
            return _values(source, text, start)
        except json.JSONDecodeError:
            # Pages and hand-kept files carry comments and trailing commas. Blanks keep every offset.
            return _values(source, _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text)), start)
    except json.JSONDecodeError as error:
        raise source.broken(
            source.line_at(start + error.pos), f"it is not valid JSON ({error.msg})"
        ) from error
    except RecursionError as error:
        raise source.broken(
            source.line_at(start), f"it is nested more than {MAX_DEPTH} levels deep"
        ) from error


def _values(source: Source, text: str, shift: int) -> list[JsonTree]:
    trees, position = [], _skip(_SPACE, text, 0)
    while position < len(text):
        trees.append(JsonTree(source, text, shift, position))
        position = _skip(_SPACE, text, trees[-1].end)
    return trees


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0]) if found[1] else found[0]


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position
