"""Which asset a table name means, in SQL, in a dbt call or in the config."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from changegate.model.catalog import Asset
from changegate.schema.sql.query import TableName


def qualified(asset: Asset) -> tuple[str, ...]:
    return tuple((asset.table or asset.name).lower().split("."))


def dbt_name(asset: Asset) -> tuple[str, ...]:
    """A model's name, or a source's two."""
    kind, _, *names = asset.dbt.unique_id.lower().split(".") if asset.dbt else ("", "")
    return tuple(names if kind == "source" else names[:1])


def short_names(asset: Asset) -> set[str]:
    return {qualified(asset)[-1], *dbt_name(asset)[-1:]}


def means(name: TableName, asset: Asset) -> bool:
    if name.by_dbt:
        own = dbt_name(asset)
        return name.parts == own if own else name.parts[-1] == qualified(asset)[-1]
    shared = zip(reversed(name.parts), reversed(qualified(asset)), strict=False)
    # An ephemeral model has no table, and is read under its dbt name.
    return all(written == stored for written, stored in shared) or name.parts == dbt_name(asset)


def is_ignored(names: Iterable[str | None], patterns: Iterable[str]) -> bool:
    """A pattern covers a whole name, or its last parts; `*` stands for anything."""
    written = [name.lower() for name in names if name]
    return any(
        fnmatchcase(name, pattern) or fnmatchcase(name, f"*.{pattern}")
        for pattern in map(str.lower, patterns)
        for name in written
    )
