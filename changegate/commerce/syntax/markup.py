"""Values in a page's tags. lxml reads them; it gives no offsets, so a scan of the tags finds those."""

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from changegate.commerce.claims import Splice, Unfixable
from changegate.commerce.syntax.source import Source
from changegate.commerce.syntax.xml_edits import REST_OF_TAG

_HTML = re.compile(r"<(?:!doctype\s+html|html|head|body|meta|script|div|h1)\b", re.I)
_NAMED_BY = ("itemprop", "property", "name")
_TAG = re.compile(rf"<!--.*?-->|<script\b.*?</script|<([a-z][a-z0-9]*){REST_OF_TAG}", re.S | re.I)
_ATTRIBUTE = re.compile(r"""([\w:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")


def is_html(source: Source) -> bool:
    return source.head.lstrip().startswith("<") and bool(_HTML.search(source.head))


def value_of(element: Any) -> str:
    stated = element.get("content", element.get("href"))
    return str(element.text_content() if stated is None else stated).strip()


class Markup:
    def __init__(self, source: Source) -> None:
        import lxml.html

        self.source = source
        parser = lxml.html.HTMLParser(encoding="utf-8", no_network=True, huge_tree=True)
        self.root: Any = lxml.html.document_fromstring(source.text.encode() + b"<p>", parser)

    def span(self, element: Any) -> tuple[int, int]:
        """Where the element's value is written."""
        key = next(key for key in _NAMED_BY if element.get(key))
        name, value = element.get(key), value_of(element)
        twins = self.root.xpath(f"//*[@{key}=$name]", name=name)
        tags = [(end, spans) for end, spans in self._tags if self._text(spans.get(key)) == name]
        if len(tags) == len(twins):
            end, spans = tags[twins.index(element)]
            start, stop = spans.get("content") or spans.get("href") or (end, self.source.text.find("<", end))
            if self._text((start, stop)).strip() == value:
                written = self.source.text[start:stop]
                return start + len(written) - len(written.lstrip()), start + len(written.rstrip())
        raise Unfixable(f"the page does not state its {name} in one plain place")

    def _text(self, span: tuple[int, int] | None) -> str:
        return html.unescape(self.source.text[span[0] : span[1]]) if span else ""

    @cached_property
    def _tags(self) -> list[tuple[int, dict[str, tuple[int, int]]]]:
        """Where each opening tag ends, and where the values of its attributes are."""
        text = self.source.text
        return [
            (
                tag.end(),
                {a[1].lower(): a.span(a.lastindex or 0) for a in _ATTRIBUTE.finditer(text, *tag.span())},
            )
            for tag in _TAG.finditer(text)
            if tag[1]
        ]


@dataclass(slots=True)
class MarkupPlaces:
    markup: Markup
    elements: Mapping[str, Any]  # by claim

    def claims(self) -> dict[str, str]:
        return {claim: text for claim, element in self.elements.items() if (text := value_of(element))}

    def line(self, claim: str | None = None) -> int:
        element = self.elements.get(claim or "", next(iter(self.elements.values())))
        return int(element.sourceline or 1)

    def can_hold(self, claim: str) -> bool:
        return False

    def write(self, claim: str, old: str | None, new: str | None) -> Splice:
        if new is None or claim not in self.elements:
            raise Unfixable("a tag would have to be added or removed")
        return Splice(*self.markup.span(self.elements[claim]), html.escape(new))
