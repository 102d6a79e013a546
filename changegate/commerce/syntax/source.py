"""A file's bytes as text, and edited text as the same kind of bytes."""

import gzip
import io
from collections.abc import Iterable
from functools import cached_property

from changegate.commerce.claims import Splice
from changegate.commerce.syntax.archives import MAX_BYTES, gunzipped, is_gzip, is_zip, unzipped
from changegate.errors import BadInput
from changegate.review.encoding import encoding_of

_HEAD = 256 * 1024
_CHUNK = 1024**2


class Source:
    """Offsets count the characters of `text`, which leaves out a byte order mark."""

    def __init__(self, name: str, content: bytes) -> None:
        if len(content) > MAX_BYTES:
            raise BadInput(f"{name} is larger than 2 GiB", "Split it into several files.")
        self.name = name
        self.content = content
        self._packed = is_gzip(content)
        self.editable = not is_zip(content)
        self._data = gunzipped(name, content) if self._packed else content
        if not self.editable:
            self._data = unzipped(name, content)
        self.encoding = encoding_of(self._data)
        mark = "\ufeff".encode(self.encoding, errors="ignore")
        self._mark = mark if self._data.startswith(mark) else b""
        self.head = self.open_text().read(_HEAD)
        if not self.head.strip():
            raise BadInput(f"{name} is empty", "Export or generate it again.")
        if self.head.count("\0", 0, 4096) > 2:
            raise BadInput(f"{name} is not a text file", "Save it as CSV, .xlsx, XML, JSON or YAML.")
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
        return (self._data, len(self._mark)) if self.encoding == "utf_8" else (self.text.encode(), 0)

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
        out, data = io.BytesIO(), memoryview(self._data)
        old, done, copied, position = self.open_text(), 0, 0, len(self._mark)
        for start, end, text in sorted(splices):
            # The bytes are copied as they are: some older encodings spell one character in two ways.
            position += self._size(old, start - done)
            out.writelines((data[copied:position], text.encode(self.encoding)))
            copied = position = position + self._size(old, end - start)
            done = end
        out.write(data[copied:])
        # No time stamp, so that the same edits give the same bytes.
        return gzip.compress(out.getvalue(), 6, mtime=0) if self._packed else out.getvalue()

    def _size(self, text: io.TextIOWrapper, characters: int) -> int:
        """The bytes that the next characters take."""
        chunks = (text.read(min(left, _CHUNK)) for left in range(characters, 0, -_CHUNK))
        return sum(len(chunk.encode(self.encoding)) for chunk in chunks)
