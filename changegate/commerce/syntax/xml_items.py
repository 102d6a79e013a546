"""The items of an XML feed. lxml reads them; it gives no offsets, so a scan of the tags finds those."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from changegate.commerce.claims import Splice, Unfixable
from changegate.commerce.syntax.source import Source

_OPAQUE = r"!\[CDATA\[.*?\]\]>|!--.*?-->|\?.*?\?>"
_REST_OF_TAG = r"""(?:[^>"']++|"[^"]*+"|'[^']*+')*+>"""
_TAG = re.compile(rf"<(?:{_OPAQUE}|(/?)([^\s/>!?]+){_REST_OF_TAG})", re.S)
_PROLOG = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^>\[]|\[.*?\])*+>)*+<(?:[\w.-]+:)?([\w.-]+)", re.S | re.I
)
_MARKUP = re.compile(r"<!\[CDATA\[(.*?)\]\]>|<!--.*?-->|<\?.*?\?>|([^<]+)", re.S)


def root_name(source: Source) -> str | None:
    found = _PROLOG.match(source.head)
    return found[1].lower() if found else None


@dataclass(slots=True)
class Element:
    name: str  # with its prefix
    start: int
    inner_start: int
    inner_end: int = 0
    end: int = 0
    children: list["Element"] = field(default_factory=list)

    def named(self, local: str) -> list["Element"]:
        return [child for child in self.children if child.name.rpartition(":")[2] == local]


class XmlItems:
    def __init__(self, source: Source, name: str) -> None:
        self.source, self._name = source, name
        self._count = 0
        self._last: tuple[int, Element] | None = None

    def __iter__(self) -> Iterator[Any]:
        """Each outermost item, as an lxml element that is emptied once the next is asked for."""
        from lxml import etree

        source, tag = self.source, f"{{*}}{self._name}"
        prolog = _PROLOG.match(source.head)
        if prolog and (entity := re.search("<!ENTITY", prolog[0])):
            raise source.broken(
                source.line_at(entity.start()),
                "it declares entities, which are never expanded",
                "Write their text in place, and remove the DOCTYPE.",
            )
        stream = source.open_utf8()
        # Templates often leave blank lines before the declaration.
        blank = source.head[: len(source.head) - len(source.head.lstrip())]
        stream.read(len(blank.encode()))
        items = etree.iterparse(
            stream, tag=tag, encoding="utf-8", resolve_entities=False, no_network=True,
            remove_comments=True, remove_pis=True,
        )  # fmt: skip
        channel = None
        try:
            for _, item in items:
                parent = item.getparent()
                if parent is not channel:
                    if next(item.iterancestors(tag), None) is not None:
                        continue
                    channel = parent
                self._count += 1
                yield item
                item.clear()
                if item.getprevious() is not None:
                    del parent[0]
        except etree.XMLSyntaxError as error:
            cause = re.sub(r",? line \d+(, column \d+)?|, use XML_PARSE_HUGE option", "", error.msg).strip()
            raise source.broken(
                (error.lineno or 1) + blank.count("\n"), f"it is not well-formed XML ({cause})"
            ) from error

    @cached_property
    def starts(self) -> list[int]:
        """Where each item opens. It is asked for only once all have been read."""
        starts = [tag.start() for tag in re.finditer(rf"<{self._name}[\s/>]", self.source.text)]
        return starts if len(starts) == self._count else self._starts_among_lookalikes()

    def _starts_among_lookalikes(self) -> list[int]:
        """Slower: some tags are prefixed, nested, commented out or quoted."""
        tags = re.compile(rf"<(?:{_OPAQUE}|(/?)(?:[\w.-]++:)?{self._name}(?=[\s/>]){_REST_OF_TAG})", re.S)
        starts, depth = [], 0
        for tag in tags.finditer(self.source.text):
            closing = tag[1]
            if closing:
                depth -= 1
            elif closing is not None:
                if not depth:
                    starts.append(tag.start())
                depth += not tag[0].endswith("/>")
        return starts

    def element(self, index: int) -> Element:
        last = self._last
        if last is None or last[0] != index:
            last = self._last = (index, self._scan(self.starts[index]))
        return last[1]

    def _scan(self, start: int) -> Element:
        opened: list[Element] = []
        for tag in _TAG.finditer(self.source.text, start):
            if not tag[2]:
                continue
            if not tag[1]:
                element = Element(tag[2], tag.start(), tag.end())
                if opened:
                    opened[-1].children.append(element)
                opened.append(element)
            if tag[1] or tag[0].endswith("/>"):
                element = opened.pop()
                element.inner_end, element.end = tag.start() if tag[1] else tag.end(), tag.end()
                if not opened:
                    return element
        raise Unfixable("the item was not found again in the file")

    def value(self, element: Element) -> str:
        pieces = _MARKUP.findall(self.source.text, element.inner_start, element.inner_end)
        return "".join(literal or html.unescape(text) for literal, text in pieces).strip()

    def replace(self, element: Element, new: str) -> Splice:
        if element.inner_start == element.end:
            opening = self.source.text[element.start : element.end - 2].rstrip()
            return Splice(element.start, element.end, f"{opening}>{_escaped(new)}</{element.name}>")
        pieces = [
            piece
            for piece in _MARKUP.finditer(self.source.text, element.inner_start, element.inner_end)
            if piece[1] is not None or (piece[2] or "").strip()
        ]
        if len(pieces) != 1:
            return Splice(element.inner_start, element.inner_end, _escaped(new))
        group = 1 if pieces[0][1] is not None else 2
        written = pieces[0][group]
        start = pieces[0].start(group) + len(written) - len(written.lstrip())
        if group == 2:
            new = _escaped(new)
            # A sign that was written as a reference may not exist in the file's encoding.
            for reference in re.findall("&#[xX]?[0-9a-fA-F]+;", written):
                if not html.unescape(reference).isascii():
                    new = new.replace(html.unescape(reference), reference)
        return Splice(start, start + len(written.strip()), new)

    def remove(self, element: Element) -> Splice:
        return Splice(self._lead(element), element.end, "")

    def add(self, local: str, new: str, beside: Element) -> Splice:
        """A sibling after `beside`, indented, prefixed and wrapped as that one is."""
        text, value = self.source.text, self.replace(beside, new)
        name = beside.name.removesuffix(beside.name.rpartition(":")[2]) + local
        attributes = text[beside.start + 1 + len(beside.name) : beside.inner_start]
        inner = text[beside.inner_start : value.start] + value.text + text[value.end : beside.inner_end]
        lead = text[self._lead(beside) : beside.start]
        return Splice(beside.end, beside.end, f"{lead}<{name}{attributes}{inner}</{name}>")

    def _lead(self, element: Element) -> int:
        """Where the element's own indentation and the line break before it start."""
        text, start = self.source.text, element.start
        while text[start - 1] in " \t":
            start -= 1
        return start - (2 if text.startswith("\r\n", start - 2) else text[start - 1] in "\r\n")


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
