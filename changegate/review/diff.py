"""Unified diffs that stay linear on feeds of a million lines."""

import difflib
import gzip
import io
from collections.abc import Iterator, Sequence

from changegate.model.plan import FileChange
from changegate.review.encoding import text_of

CONTEXT = 3
# difflib is quadratic at worst, so it only ever sees this many lines of each side at once.
WINDOW = 64
STRIDE = 256

Span = tuple[int, int, int, int]  # old start, old end, new start, new end


def unified_diff(files: Sequence[FileChange]) -> str | None:
    several_repos = len({file.repo for file in files}) > 1
    parts: list[str | bytes] = []
    for file in files:
        if several_repos:
            parts.append(f"# repo {file.repo}\n")
        parts.append("--- /dev/null\n" if file.before is None else f"--- a/{file.path}\n")
        parts.append("+++ /dev/null\n" if file.after is None else f"+++ b/{file.path}\n")
        parts.extend(_hunks(_lines(file.before), _lines(file.after)))
    return b"".join(p if isinstance(p, bytes) else p.encode() for p in parts).decode(errors="replace") or None


def _lines(content: bytes | None) -> list[bytes]:
    """Packed and UTF-16 files are shown as the text that they hold."""
    content = content or b""
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    if b"\0" in content[:4]:
        content = text_of(content).encode()
    return io.BytesIO(content).readlines()


def _differences(old: list[bytes], new: list[bytes]) -> Iterator[Span]:
    i = j = 0
    while i < len(old) or j < len(new):
        while i + STRIDE <= len(old) and old[i : i + STRIDE] == new[j : j + STRIDE]:
            i, j = i + STRIDE, j + STRIDE
        while i < len(old) and j < len(new) and old[i] == new[j]:
            i, j = i + 1, j + 1
        if i == len(old) and j == len(new):
            return
        skip_old, skip_new = _until_they_agree(old, new, i, j)
        yield i, i + skip_old, j, j + skip_new
        i, j = i + skip_old, j + skip_new


def _until_they_agree(old: list[bytes], new: list[bytes], i: int, j: int) -> tuple[int, int]:
    if i + 1 < len(old) and j + 1 < len(new) and old[i + 1 : i + 3] == new[j + 1 : j + 3]:
        return 1, 1
    ahead_old, ahead_new = old[i : i + WINDOW], new[j : j + WINDOW]
    first = difflib.SequenceMatcher(None, ahead_old, ahead_new, autojunk=False).get_matching_blocks()[0]
    return first.a, first.b


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    group: list[Span] = []
    for span in _differences(old, new):
        if group and span[0] - group[-1][1] > 2 * CONTEXT:
            yield from _hunk(old, new, group)
            group = []
        group.append(span)
    if group:
        yield from _hunk(old, new, group)


def _hunk(old: list[bytes], new: list[bytes], group: list[Span]) -> Iterator[bytes]:
    lead = min(CONTEXT, group[0][0])
    tail = min(CONTEXT, len(old) - group[-1][1])
    position = group[0][0] - lead
    old_range = _range(position, group[-1][1] + tail)
    new_range = _range(group[0][2] - lead, group[-1][3] + tail)
    yield f"@@ -{old_range} +{new_range} @@\n".encode()
    for old_start, old_end, new_start, new_end in group:
        yield from _marked(b" ", old[position:old_start])
        yield from _marked(b"-", old[old_start:old_end])
        yield from _marked(b"+", new[new_start:new_end])
        position = old_end
    yield from _marked(b" ", old[position : position + tail])


def _range(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
