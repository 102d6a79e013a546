"""Tables that take another's name: create-copy-drop-rename, drop-and-create, and swaps."""

import re
from collections.abc import Iterator

from changegate.model.schema import Op
from changegate.schema.migrations.cursor import Cursor, Name
from changegate.schema.migrations.files import Unreadable
from changegate.schema.migrations.tracker import Table, Tracker, dotted

_DUMP = re.compile(r"^-- (MySQL dump|MariaDB dump|PostgreSQL database dump|phpMyAdmin SQL Dump)", re.M)


def is_dump(text: str) -> bool:
    return bool(_DUMP.search(text[:2000]))


def note_copy(cursor: Cursor, tracker: Tracker) -> None:
    """Remembers an INSERT … SELECT, which may turn out to be the middle of a rebuild."""
    try:
        cursor.expect("INSERT INTO")
        target = tracker.table(cursor.path())
        columns = [item.name() for item in cursor.bracketed().items()] if cursor.peek() == "(" else []
        cursor.expect("SELECT")
        values = cursor.until("FROM").items()
        cursor.expect("FROM")
        source = tracker.table(cursor.path())
        target.copied[source] = list(_plain_copies(values, columns))
    except Unreadable:
        return  # any other INSERT only changes rows


def _plain_copies(values: list[Cursor], columns: list[Name]) -> Iterator[tuple[Name, Name]]:
    for value, column in zip(values, columns, strict=False):
        constant = re.fullmatch(r"NULL|TRUE|FALSE|CURRENT_\w+|\d.*|'|\W+(?<!\")", value.peek())
        if len(value.tokens) == 1 and not constant:
            yield value.name(), column


def settle_replacements(tracker: Tracker, dumps: set[str]) -> None:
    """The old table's columns are not in the files, so what a replacement drops can only be a gap."""
    reported_dumps: set[str] = set()
    for replacement in tracker.replacements:
        old, new = replacement.old, replacement.new
        tracker.file, tracker.line = replacement.file, replacement.line
        in_dump = replacement.file in dumps
        if old.dropped and (old in new.copied or old.view or in_dump):
            scaffolding = (new.renamed, new.created) if new.created and not in_dump else ()
            for entry in (old.dropped, old.renamed, *scaffolding):
                if entry:
                    entry.undone = True
            _record_renames(tracker, old, new.copied.get(old, []))
        if not in_dump:
            tracker.gap(
                f"{dotted(old.origin)} is replaced by another of the same name, and the file does not say "
                "which columns it had. Compare them with the new ones yourself"
            )
        elif replacement.file not in reported_dumps:
            reported_dumps.add(replacement.file)
            tracker.gap(
                "this dump drops each table before it creates it, and does not say which columns they had. "
                "It is safe only on an empty database. Else dump without DROP statements"
            )


def _record_renames(tracker: Tracker, old: Table, copies: list[tuple[Name, Name]]) -> None:
    kept = {target.text.lower() for _, target in copies}
    for source, target in copies:
        if source.text.lower() not in kept:
            tracker.record(Op.RENAME_COLUMN, old, source, to=target.text, rebuilt=True)
