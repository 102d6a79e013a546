"""Assessing and drafting for either kind of change. Pure: an audit repeats it years later."""

from changegate.model.change import Change, CommerceChange, SchemaChange
from changegate.model.evidence import CommerceEvidence, Evidence, SchemaEvidence
from changegate.model.plan import Draft, Plan
from changegate.model.review import Assessment, Posture
from changegate.review.plan import make_plan


def assess(change: Change, evidence: Evidence) -> Assessment:
    if isinstance(change, CommerceChange):
        from changegate.commerce.assess import assess as assess_commerce

        assert isinstance(evidence, CommerceEvidence)
        return assess_commerce(change, evidence)
    from changegate.schema.assess import assess as assess_schema

    assert isinstance(evidence, SchemaEvidence)
    return assess_schema(change, evidence)


def draft(
    change: Change, evidence: Evidence, assessment: Assessment, keep: frozenset[str] | None = None
) -> Draft:
    """`keep` narrows a commerce draft to the edits with those keys."""
    if isinstance(change, SchemaChange):
        from changegate.schema.draft import draft as draft_schema

        assert isinstance(evidence, SchemaEvidence)
        return draft_schema(change, evidence, assessment)
    from changegate.commerce.draft import draft as draft_commerce

    assert isinstance(evidence, CommerceEvidence)
    return draft_commerce(change, evidence, assessment, keep)


def judge(change: Change, evidence: Evidence) -> tuple[Assessment, Plan | None]:
    assessment = assess(change, evidence)
    if assessment.posture not in (Posture.READY, Posture.NEEDS_OWNER) or assessment.holdouts:
        return assessment, None
    return assessment, make_plan(evidence.phase, draft(change, evidence, assessment), assessment)
