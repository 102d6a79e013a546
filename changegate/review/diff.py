"""Unified diffs that stay linear on feeds of a million items, and hold only the lines that they show."""

import difflib
import gzip
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from changegate.model.plan import FileChange
from changegate.review.encoding import text_of

CONTEXT = 3
# difflib is quadratic at worst, so it only ever sees this many lines of each side at once.
WINDOW = 64
STRIDES = (4096, 256, 16, 1)  # in bytes, for skipping what is the same


class Difference(NamedTuple):
    old_line: int  # the lines before it
    new_line: int
    start: int  # of the removed bytes
    end: int
    removed: list[bytes]
    added: list[bytes]


def unified_diff(files: Sequence[FileChange]) -> str | None:
    several_repos = len({file.repo for file in files}) > 1
    parts: list[str | bytes] = []
    for file in files:
        if several_repos:
            parts.append(f"# repo {file.repo}\n")
        parts.append("--- /dev/null\n" if file.before is None else f"--- a/{file.path}\n")
        parts.append("+++ /dev/null\n" if file.after is None else f"+++ b/{file.path}\n")
        parts.extend(_hunks(_readable(file.before), _readable(file.after)))
    return b"".join(p if isinstance(p, bytes) else p.encode() for p in parts).decode(errors="replace") or None


def _readable(content: bytes | None) -> bytes:
    """Packed and UTF-16 files are shown as the text that they hold."""
    content = content or b""
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    return text_of(content).encode() if b"\0" in content[:4] else content


def _lines(content: bytes, start: int, most: int) -> list[bytes]:
    stream = io.BytesIO(content)
    stream.seek(start)
    return list(islice(stream, most))


def _differences(old: bytes, new: bytes) -> Iterator[Difference]:
    i = j = old_line = new_line = 0
    while True:
        same = 0
        for stride in STRIDES:
            while (part := old[i + same : i + same + stride]) and part == new[j + same : j + same + stride]:
                same += len(part)
        if i + same == len(old) and j + same == len(new):
            return
        same = max(old.rfind(b"\n", i, i + same) + 1 - i, 0)
        skipped = old.count(b"\n", i, i + same)
        i, j, old_line, new_line = i + same, j + same, old_line + skipped, new_line + skipped
        removed, added = _until_they_agree(old, new, i, j)
        end = i + sum(map(len, removed))
        yield Difference(old_line, new_line, i, end, removed, added)
        i, j = end, j + sum(map(len, added))
        old_line, new_line = old_line + len(removed), new_line + len(added)


def _until_they_agree(old: bytes, new: bytes, i: int, j: int) -> tuple[list[bytes], list[bytes]]:
    ahead_old, ahead_new = _lines(old, i, 3), _lines(new, j, 3)
    if ahead_old[1:] and ahead_old[1:] == ahead_new[1:]:
        return ahead_old[:1], ahead_new[:1]
    ahead_old, ahead_new = _lines(old, i, WINDOW), _lines(new, j, WINDOW)
    first = difflib.SequenceMatcher(None, ahead_old, ahead_new, autojunk=False).get_matching_blocks()[0]
    return ahead_old[: first.a], ahead_new[: first.b]


def _hunks(old: bytes, new: bytes) -> Iterator[bytes]:
    group: list[Difference] = []
    for difference in _differences(old, new):
        if group and difference.old_line - group[-1].old_line - len(group[-1].removed) > 2 * CONTEXT:
            yield from _hunk(old, group)
            group = []
        group.append(difference)
    if group:
        yield from _hunk(old, group)


def _hunk(old: bytes, group: list[Difference]) -> Iterator[bytes]:
    first, last = group[0], group[-1]
    lead, position = min(CONTEXT, first.old_line), first.start
    for _ in range(lead):
        position = old.rfind(b"\n", 0, position - 1) + 1
    tail = _lines(old, last.end, CONTEXT)
    old_range = _range(first.old_line - lead, last.old_line + len(last.removed) + len(tail))
    new_range = _range(first.new_line - lead, last.new_line + len(last.added) + len(tail))
    yield f"@@ -{old_range} +{new_range} @@\n".encode()
    for difference in group:
        yield from _marked(b" ", io.BytesIO(old[position : difference.start]).readlines())
        yield from _marked(b"-", difference.removed)
        yield from _marked(b"+", difference.added)
        position = difference.end
    yield from _marked(b" ", tail)


def _range(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
