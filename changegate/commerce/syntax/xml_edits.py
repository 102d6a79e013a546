"""One item of an XML feed as text: where its elements are, and edits that keep the rest as written."""

import html
import re
from dataclasses import dataclass, field

from changegate.commerce.claims import Splice, Unfixable

OPAQUE = r"!\[CDATA\[.*?\]\]>|!--.*?-->|\?.*?\?>"
REST_OF_TAG = r"""(?:[^>"']++|"[^"]*+"|'[^']*+')*+>"""
_TAG = re.compile(rf"<(?:{OPAQUE}|(/?)([^\s/>!?]+){REST_OF_TAG})", re.S)
_MARKUP = re.compile(r"<!\[CDATA\[(.*?)\]\]>|<!--.*?-->|<\?.*?\?>|([^<]+)", re.S)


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


class ItemText:
    """`text` opens with the item, at `offset` and on `line` of the file. Elements count from there."""

    def __init__(self, text: str, offset: int, line: int, line_end: str) -> None:
        self._text, self._offset, self._line, self._line_end = text, offset, line, line_end
        self.root = self._scan()

    def line(self, element: Element) -> int:
        return self._line + self._text.count(self._line_end, 0, element.start)

    def _scan(self) -> Element:
        opened: list[Element] = []
        for tag in _TAG.finditer(self._text):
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
        pieces = _MARKUP.findall(self._text, element.inner_start, element.inner_end)
        return "".join(literal or html.unescape(text) for literal, text in pieces).strip()

    def replace(self, element: Element, new: str) -> Splice:
        if element.inner_start == element.end:
            opening = self._text[element.start : element.end - 2].rstrip()
            return self._splice(element.start, element.end, f"{opening}>{_escaped(new)}</{element.name}>")
        pieces = [
            piece
            for piece in _MARKUP.finditer(self._text, element.inner_start, element.inner_end)
            if piece[1] is not None or (piece[2] or "").strip()
        ]
        if len(pieces) != 1:
            return self._splice(element.inner_start, element.inner_end, _escaped(new))
        group = 1 if pieces[0][1] is not None else 2
        written = pieces[0][group]
        start = pieces[0].start(group) + len(written) - len(written.lstrip())
        if group == 2:
            new = _escaped(new)
            # A sign that was written as a reference stays one; the file's encoding may lack it.
            for reference in re.findall("&#[xX]?[0-9a-fA-F]+;", written):
                if html.unescape(reference) not in "&;0123456789":
                    new = new.replace(html.unescape(reference), reference)
        return self._splice(start, start + len(written.strip()), new)

    def remove(self, element: Element) -> Splice:
        return self._splice(self._lead(element), element.end, "")

    def add(self, local: str, new: str, beside: Element) -> Splice:
        """A sibling after `beside`, indented, prefixed and wrapped as that one is."""
        text, value = self._text, self.replace(beside, new)
        start, end = value.start - self._offset, value.end - self._offset
        name = beside.name.removesuffix(beside.name.rpartition(":")[2]) + local
        attributes = text[beside.start + 1 + len(beside.name) : beside.inner_start]
        inner = text[beside.inner_start : start] + value.text + text[end : beside.inner_end]
        lead = text[self._lead(beside) : beside.start]
        return self._splice(beside.end, beside.end, f"{lead}<{name}{attributes}{inner}</{name}>")

    def _splice(self, start: int, end: int, text: str) -> Splice:
        return Splice(self._offset + start, self._offset + end, text)

    def _lead(self, element: Element) -> int:
        """Where the element's own indentation and the line break before it start."""
        text, start = self._text, element.start
        while text[start - 1] in " \t":
            start -= 1
        return start - (2 if text.startswith("\r\n", start - 2) else text[start - 1] in "\r\n")


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
