"""A unified diff as files and numbered lines, cut to what a page can hold."""

import os.path
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from changegate.web.desk.wording import visible

MOST_FILES = 100
MOST_LINES = 2000
MOST_LINES_OF_A_FILE = 400
LONGEST_RUN = 600  # characters in one piece of a line

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_KINDS = {" ": "same", "-": "removed", "+": "added"}


@dataclass
class Line:
    kind: str  # same, removed, added or note
    text: str
    number: int | None = None
    pieces: tuple[str, str, str] = ("", "", "")  # before, within and after what differs from its partner


@dataclass
class FileDiff:
    path: str
    repo: str | None
    state: str  # new, removed or edited
    added: int = 0
    removed: int = 0
    lines: list[Line] = field(default_factory=list)
    left_out: int = 0
    shortened: bool = False


@dataclass(frozen=True)
class DiffView:
    files: list[FileDiff]
    total_files: int
    added: int
    removed: int

    @property
    def cut(self) -> bool:
        return self.total_files > len(self.files) or any(f.left_out or f.shortened for f in self.files)


def read_diff(diff: str) -> DiffView:
    files: list[FileDiff] = []
    room = MOST_LINES
    for entry in _entries(diff):
        if isinstance(entry, FileDiff):
            files.append(entry)
            continue
        file = files[-1]
        file.added += entry.kind == "added"
        file.removed += entry.kind == "removed"
        if room and len(file.lines) < MOST_LINES_OF_A_FILE:
            file.lines.append(entry)
            room -= 1
        else:
            file.left_out += 1
    for file in files[:MOST_FILES]:
        _mark_differences(file)
    return DiffView(
        files[:MOST_FILES], len(files), sum(f.added for f in files), sum(f.removed for f in files)
    )


def _entries(diff: str) -> Iterator[FileDiff | Line]:
    """Follows each hunk's counts, since a removed SQL comment looks just like a file's header."""
    repo, old_path = None, ""
    old = new = old_left = new_left = 0
    for text in diff.removesuffix("\n").split("\n"):
        if (old_left > 0 or new_left > 0) and (kind := _KINDS.get(text[:1])):
            yield Line(kind, text[1:], old if kind == "removed" else new)
            if kind != "added":
                old, old_left = old + 1, old_left - 1
            if kind != "removed":
                new, new_left = new + 1, new_left - 1
        elif hunk := _HUNK.match(text):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            yield Line("note", text)
        elif text.startswith("# repo "):
            repo = text.removeprefix("# repo ")
        elif text.startswith("--- "):
            old_path = text[4:]
        elif text.startswith("+++ "):
            state = "new" if old_path == "/dev/null" else "removed" if text[4:] == "/dev/null" else "edited"
            yield FileDiff((old_path if state == "removed" else text[4:])[2:], repo, state)
        else:
            yield Line("note", text)


def _mark_differences(file: FileDiff) -> None:
    for line in file.lines:
        line.pieces = (line.text.removesuffix("\r"), "", "")
    for removed, added in _partners(file.lines):
        both = [removed.text, added.text]
        if all(text.endswith("\r") for text in both):
            both = [text[:-1] for text in both]
        start = len(os.path.commonprefix(both))
        end = len(os.path.commonprefix([text[start:][::-1] for text in both]))
        # A whole number or name reads better than the one digit that differs.
        while start and _in_word(both[0][start - 1]):
            start -= 1
        while end and _in_word(both[0][-end]):
            end -= 1
        for line, text in zip((removed, added), both, strict=True):
            line.pieces = (text[:start], text[start : len(text) - end], text[len(text) - end :])
    for line in file.lines:
        file.shortened |= any(len(piece) > LONGEST_RUN for piece in line.pieces)
        before, within, after = map(_shown, line.pieces)
        line.pieces = (before, within, after)


def _partners(lines: list[Line]) -> Iterator[tuple[Line, Line]]:
    """Lines that replace each other one for one."""
    removed: list[Line] = []
    added: list[Line] = []
    for line in (*(line for line in lines if line.kind != "note"), Line("same", "")):
        if line.kind == "same":
            if len(removed) == len(added):
                yield from zip(removed, added, strict=True)
            removed, added = [], []
        else:
            (added if line.kind == "added" else removed).append(line)


def _in_word(character: str) -> bool:
    return character.isalnum() or character in "._"


def _shown(piece: str) -> str:
    if len(piece) > LONGEST_RUN:
        kept = LONGEST_RUN // 3
        piece = f"{piece[:kept]} ⟨{len(piece) - 2 * kept:,} characters left out⟩ {piece[-kept:]}"
    return visible(piece)
