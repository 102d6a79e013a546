"""Which paths of a repo a fix may touch."""

import re
from collections.abc import Iterable
from functools import cache


def matches(path: str, patterns: Iterable[str]) -> bool:
    """`*` stays inside a folder, `**` crosses folders, and a folder's name covers all below it."""
    return any(_compiled(pattern).fullmatch(path) for pattern in patterns)


def is_allowed(path: str, patterns: Iterable[str]) -> bool:
    parts = path.split("/")
    escapes = "\\" in path or any(part.lower() in ("", ".", "..", ".git") for part in parts)
    return not escapes and matches(path, patterns)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", pattern.removeprefix("./").rstrip("/"))
    return re.compile("".join(wildcards.get(piece, re.escape(piece)) for piece in pieces) + "(?:/.*)?")
