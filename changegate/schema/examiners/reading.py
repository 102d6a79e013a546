"""Enters what the readers vouched for, and what they could not."""

from collections import defaultdict

from changegate.model.review import Gap
from changegate.schema.examination import FILE, STATEMENT, Examination


def examine_files(examination: Examination) -> None:
    change, inventory = examination.change, examination.inventory
    read = set(change.migration.files_read)
    for file in change.files:
        if file.path in read:
            inventory.checked(FILE, file.path)


def examine_statements(examination: Examination) -> None:
    for subject, statement in examination.statements.items():
        if statement.recognized:
            examination.inventory.checked(STATEMENT, subject)


def place_reading_gaps(examination: Examination) -> None:
    """Each goes to its statement, else to its file."""
    gaps, inventory = examination.change.migration.gaps, examination.inventory
    by_file: dict[str, list[Gap]] = defaultdict(list)
    for gap in gaps:
        if gap.file:
            by_file[gap.file].append(gap)
    placed = set()
    for subject, statement in examination.statements.items():
        last = statement.line + statement.text.count("\n")
        for gap in by_file.get(statement.file, ()):
            if statement.line <= (gap.line or 0) <= last:
                inventory.gap(STATEMENT, subject, gap)
                placed.add(gap)
    for gap in gaps:
        if gap.file and gap not in placed:
            inventory.gap(FILE, gap.file, gap)
