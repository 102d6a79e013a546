"""Cuts a result into pages that fit an agent's context, and says on each what it leaves out."""

from math import ceil
from typing import Annotated, Any, TypeVar

from pydantic import Field

from changegate.errors import BadInput
from changegate.model.base import Frozen, digest

ENTRIES = 50
DIFF_CHARACTERS = 20_000
_DIFFS = ("diff", "applied_diff")

Cursor = Annotated[
    str | None, Field(description="`paging.next_cursor` of the last page, with the same other arguments.")
]


class Paging(Frozen):
    page: int
    pages: int
    totals: dict[str, int] = Field(description="Over all pages: each list's entries, each diff's characters.")
    next_cursor: str | None = Field(description="Null on the last page.")
    note: str | None = Field(description="Set whenever this page is not the whole result.")


class Paged(Frozen):
    paging: Paging


P = TypeVar("P", bound=Paged)


def page_of(shape: type[P], whole: dict[str, Any], cursor: str | None) -> P:
    """Every list and diff of `whole` that `shape` has moves on together, one page at a time."""
    fields = {name: whole[name] for name in shape.model_fields if name != "paging"}
    sizes = {
        name: DIFF_CHARACTERS if name in _DIFFS else ENTRIES
        for name, value in fields.items()
        if isinstance(value, tuple) or (name in _DIFFS and value)
    }
    totals = {name: len(fields[name]) for name in sizes}
    pages = max([1, *(ceil(totals[name] / size) for name, size in sizes.items())])
    # Each page is worked out anew, so the cursor must prove that it belongs to the same result.
    mark = digest({name: fields[name] for name in sizes})[:16] if cursor or pages > 1 else ""
    page = _page_named(cursor, mark, pages) if cursor else 1
    more = page < pages
    note = f"This is page {page} of {pages}, not the whole result."
    paging = Paging(
        page=page,
        pages=pages,
        totals=totals,
        next_cursor=f"{page + 1}-{mark}" if more else None,
        note=note + (" Call again with `next_cursor` as `cursor`." if more else "") if pages > 1 else None,
    )
    parts = {name: fields[name][(page - 1) * size : page * size] for name, size in sizes.items()}
    return shape(**(fields | parts), paging=paging)


def _page_named(cursor: str, mark: str, pages: int) -> int:
    cursors = {f"{page}-{mark}": page for page in range(1, pages + 1)}
    if cursor not in cursors:
        raise BadInput(
            "The cursor is not one of this result, which may have changed since the last page",
            "Start again without a cursor.",
        )
    return cursors[cursor]
