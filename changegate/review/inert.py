"""Keeps outside text from being read as markup, a mention or a command."""

import re

LONGEST = 400

_ZERO_WIDTH_SPACE = "\u200b"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PLAIN_TRIGGERS = re.compile(
    r"(?<!\w)@(?=\w)|[#!](?=\d)|\bGH-(?=\d)|/(?:issues|pulls?)/(?=\d)|<(?=[!@#]|\w+:)"
    r"|\[(?=(?:skip|no) (?:ci|actions)\]|(?:ci|actions) skip\])",
    re.I,
)
# A forge finds these after it has parsed the Markdown, so a backslash does not stop them. A code span does.
_FORGE_TRIGGERS = re.compile(r"[@$]|[#!]\d|://|www\.|GH-\d|:[a-z+_-]{2,}:(?![\w(])|^/\w", re.I)
_MARKUP = re.compile(r"[\\`*\[\]<>&~#]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


class Markdown(str):
    """Text that is already safe to show as Markdown."""


def one_line(value: object, longest: int = LONGEST) -> str:
    line = " ".join(_UNPRINTABLE.sub(" ", str(value)).split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def defuse(plain: str) -> str:
    """For where there is no markup to hide in: commit messages, titles and chat."""
    return _PLAIN_TRIGGERS.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _UNPRINTABLE.sub(" ", plain))


def text(value: object, longest: int = LONGEST) -> Markdown:
    if isinstance(value, Markdown):
        return value
    words = one_line(value, longest).split(" ")
    line = " ".join(
        code(w, longest) if _FORGE_TRIGGERS.search(w) else _MARKUP.sub(r"\\\g<0>", w) for w in words
    )
    return Markdown(_OPENS_A_BLOCK.sub(r"\1\\", line))


def code(value: object, longest: int = LONGEST) -> Markdown:
    line = one_line(value, longest)
    ticks = _longer_than_any_run(line, 1)
    pad = " " if "`" in line else ""
    return Markdown(f"{ticks}{pad}{line}{pad}{ticks}" if line else "")


def fenced(content: str, language: str = "") -> Markdown:
    content = _UNPRINTABLE.sub("", content).rstrip("\n")
    fence = _longer_than_any_run(content, 3)
    return Markdown(f"{fence}{language}\n{content}\n{fence}")


def cell(value: object) -> Markdown:
    """A table is split at its bars before code spans are read, so those inside one are escaped too."""
    return Markdown("" if value is None else text(value).replace("|", r"\|"))


def link(url: object, label: str) -> Markdown:
    if re.fullmatch(r"https?://[^\s<>\\`|]{1,2000}", str(url)):
        return Markdown(f"[{text(label)}](<{url}>)")
    return code(url)


def _longer_than_any_run(content: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", content))])
