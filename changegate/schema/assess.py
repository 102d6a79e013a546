"""The verdict on a schema change: a pure function of the change and its evidence."""

from collections.abc import Callable

from changegate.model.change import SchemaChange
from changegate.model.evidence import SchemaEvidence
from changegate.model.review import Assessment, Changed
from changegate.review.posture import conclude
from changegate.schema.dbt.operations import in_phase
from changegate.schema.examination import Examination
from changegate.schema.examiners.accepts import apply_accepts, with_places_to_accept
from changegate.schema.examiners.consumers import examine_consumers, examine_contract, examine_removal_rules
from changegate.schema.examiners.operations import examine_new_tables, examine_operations
from changegate.schema.examiners.owners import examine_owners
from changegate.schema.examiners.reading import examine_files, examine_statements, place_reading_gaps
from changegate.schema.examiners.rehearsal import examine_rehearsal
from changegate.schema.examiners.repo import (
    examine_casualties,
    examine_limits,
    examine_needs,
    name_what_went_unread,
)
from changegate.schema.rehearsal.effects import as_rehearsed


def examine_dbt(examination: Examination) -> None:
    if examination.change.dbt:
        from changegate.schema.examiners import dbt  # slow to import, and a migration does without

        dbt.examine_dbt(examination)


# In order. The last two act on the findings and holdouts of all before them.
EXAMINERS: tuple[Callable[[Examination], None], ...] = (
    examine_files,
    examine_statements,
    place_reading_gaps,
    examine_new_tables,
    examine_operations,
    examine_removal_rules,
    examine_consumers,
    examine_dbt,
    examine_casualties,
    examine_needs,
    examine_limits,
    name_what_went_unread,
    examine_rehearsal,
    examine_owners,
    examine_contract,
)


def assess(change: SchemaChange, evidence: SchemaEvidence) -> Assessment:
    change = as_rehearsed(in_phase(change, evidence.phase), evidence.rehearsal, evidence.phase)
    examination = Examination(change, evidence)
    for examine in EXAMINERS:
        examine(examination)
    accepted, accepted_gaps = apply_accepts(examination)
    assessment = conclude(
        examination.inventory,
        changes=[
            Changed(op=o.op, table=o.table, column=o.column, to=o.to) for o in change.migration.operations
        ],
        impacted=examination.impacted,
        findings=examination.findings,
        gaps=examination.gaps,
        attestations=evidence.attestations,
        accepted=accepted,
        accepted_gaps=accepted_gaps,
        needs_owner=examination.needs_owner,
        skipped=dict.fromkeys(examination.skipped),
        holdouts=examination.holdouts,
    )
    return with_places_to_accept(assessment, examination)
