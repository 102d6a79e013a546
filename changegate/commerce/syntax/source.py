"""A file's bytes as text, and edited text as the same kind of bytes."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable
from functools import cached_property

from changegate.commerce.claims import Splice
from changegate.errors import BadInput

MAX_BYTES = 2 * 1024**3
MAX_EXPANSION = 200  # real feeds shrink by 5 to 50 times
_ALWAYS_UNPACKED = 16 * 1024**2
_HEAD = 256 * 1024
_CHUNK = 1024**2

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_DECLARED = re.compile(rb"""(?:<\?xml[^>]*encoding|<meta[^>]*charset)\s*=\s*["']?([\w-]+)""", re.I)


class Source:
    """Offsets count the characters of `text`, which leaves out a byte order mark."""

    def __init__(self, name: str, content: bytes) -> None:
        if len(content) > MAX_BYTES:
            raise BadInput(f"{name} is larger than 2 GiB", "Split it into several files.")
        self.name = name
        self.content = content
        self._packed = content.startswith(b"\x1f\x8b")
        self._data = _unpack(name, content) if self._packed else content
        self._mark, self.encoding = _encoding_of(name, self._data)
        self.head = self.open_text().read(_HEAD)
        if not self.head.strip():
            raise BadInput(f"{name} is empty", "Export or generate it again.")
        if self.head.count("\0", 0, 4096) > 2:
            raise BadInput(f"{name} is not a text file", "Save it as CSV, XML, JSON or YAML.")
        self.line_end = "\r" if "\r" in self.head and "\n" not in self.head else "\n"
        self._cursor = (0, 1)

    def __len__(self) -> int:
        return len(self._data)

    @cached_property
    def text(self) -> str:
        return str(memoryview(self._data)[len(self._mark) :], self.encoding)

    def open_text(self) -> io.TextIOWrapper:
        """For reading a large file without holding its text."""
        stream = io.BytesIO(self._data)
        stream.seek(len(self._mark))
        return io.TextIOWrapper(stream, self.encoding, newline="")

    def as_utf8(self) -> tuple[bytes, int]:
        """The bytes, and where the text starts in them."""
        return (self._data, len(self._mark)) if self.encoding == "utf-8" else (self.text.encode(), 0)

    def line_at(self, offset: int) -> int:
        # Questions come in file order, so counting from the last one keeps the whole linear.
        last, line = self._cursor
        if offset >= last:
            line += self.text.count(self.line_end, last, offset)
        else:
            line -= self.text.count(self.line_end, offset, last)
        self._cursor = (offset, line)
        return line

    def broken(self, line: int, cause: str, remedy: str = "Repair the file, or export it again.") -> BadInput:
        return BadInput(f"{self.name}, line {line}: {cause}", remedy)

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        """The file with these edits, which must not overlap."""
        out = io.BytesIO()
        out.write(self._mark)
        old, done = self.open_text(), 0
        for start, end, text in sorted(splices):
            self._copy(old, out, start - done)
            old.read(end - start)
            out.write(text.encode(self.encoding))
            done = end
        self._copy(old, out, len(self._data))
        # No time stamp, so that the same edits give the same bytes.
        return gzip.compress(out.getvalue(), 6, mtime=0) if self._packed else out.getvalue()

    def _copy(self, old: io.TextIOWrapper, out: io.BytesIO, characters: int) -> None:
        while characters > 0 and (chunk := old.read(min(characters, _CHUNK))):
            out.write(chunk.encode(self.encoding))
            characters -= len(chunk)


def _unpack(name: str, content: bytes) -> bytes:
    limit = min(MAX_BYTES, max(_ALWAYS_UNPACKED, MAX_EXPANSION * len(content)))
    out = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as packed:
            while chunk := packed.read(_CHUNK):
                out.write(chunk)
                if out.tell() > limit:
                    raise BadInput(
                        f"{name} unpacks to more than 2 GiB or {MAX_EXPANSION} times its size",
                        "Unpack it yourself if you trust it.",
                    )
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"{name} is a damaged gzip file ({error})", "Download or pack it again.") from error
    return out.getvalue()


def _encoding_of(name: str, data: bytes) -> tuple[bytes, str]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            if not _decodes(data, encoding):
                raise BadInput(f"{name} is marked as {encoding} and is not", "Save it again as UTF-8.")
            return mark, encoding
    # UTF-16 without a mark shows in the zero half of its first characters.
    wide = ["utf-16-le"] if data[1:4:2] == b"\0\0" else ["utf-16-be"] if data[0:3:2] == b"\0\0" else []
    for encoding in (*wide, "utf-8"):
        if _decodes(data, encoding):
            return b"", encoding
    declared = _DECLARED.search(data, 0, 2048)
    for encoding in ([declared[1].decode()] if declared else []) + ["cp1252"]:
        try:
            # Some older encodings spell one character two ways, and would not give the bytes back.
            if "<".encode(encoding) == b"<" and data.decode(encoding).encode(encoding) == data:
                return b"", encoding
        except (LookupError, UnicodeError):
            continue
    return b"", "latin-1"


def _decodes(data: bytes, encoding: str) -> bool:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for start in range(0, len(data), _CHUNK):
            decoder.decode(data[start : start + _CHUNK], start + _CHUNK >= len(data))
    except UnicodeDecodeError:
        return False
    return True
