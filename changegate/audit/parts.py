"""An export cut into named parts. The seal signs a digest of each, so an audit can say which one differs."""

from collections.abc import Iterator
from typing import Any

from changegate.model.base import digest

FORMAT = 1

Export = dict[str, Any]


def part_digests(document: Export) -> dict[str, str]:
    return {name: digest(value) for name, value in _parts(document)}


def _parts(document: Export) -> Iterator[tuple[str, Any]]:
    for section, value in document.items():
        if section == "seal":
            continue
        if section == "histories" and isinstance(value, list):
            for number, history in enumerate(value, 1):
                yield from _events(f"history {number}", history)
        elif isinstance(value, list):
            yield from ((f"{section} link {number}", item) for number, item in enumerate(value, 1))
        elif isinstance(value, dict) and value and section != "change":
            yield from ((f"{section} {key}", item) for key, item in value.items())
        else:
            yield section, value


def _events(name: str, history: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(history, dict) or not isinstance(history.get("events"), list):
        yield name, history
        return
    yield name, {**history, "events": None}
    for number, event in enumerate(history["events"], 1):
        kind = str(event.get("eventType") if isinstance(event, dict) else None)
        yield f"{name} event {number} ({kind.removeprefix('EVENT_TYPE_').lower().replace('_', ' ')})", event


def first_difference(ours: Any, theirs: Any, path: str = "") -> str | None:
    """Where two JSON values part, as `a.b is 1, not 2`."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        found = (
            first_difference(ours.get(key), theirs.get(key), f"{path}.{key}") for key in {**ours, **theirs}
        )
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        found = (
            first_difference(*pair, f"{path}[{n}]") for n, pair in enumerate(zip(ours, theirs, strict=True))
        )
    else:
        return None if ours == theirs else f"{path.lstrip('.')} is {ours!r:.80}, not {theirs!r:.80}"
    return next(filter(None, found), None)
