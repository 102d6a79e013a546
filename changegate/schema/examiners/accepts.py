"""Applies the author's accept comments to all that the examiners left in doubt."""

from collections.abc import Iterator

from changegate.model.review import Acceptance, Accepted, AcceptPolicy, Assessment, Effect, Gap, Impacted
from changegate.review.words import some
from changegate.schema.examination import Examination

ACCEPT = "accept comment"
MOST_NAMED = 20


def apply_accepts(examination: Examination) -> tuple[list[Accepted], set[Gap]]:
    """Gives the record of what was accepted, and the gaps that this settles."""
    acceptances = examination.impact.acceptances
    if acceptances.why_refused:
        examination.skipped += [
            f"accept: the comment for {given.subject} does not count, since {acceptances.why_refused}"
            for given in examination.change.migration.acceptances
        ]
    if not acceptances.honoured:
        return [], set()
    settles: dict[Acceptance, list[str]] = {given: [] for given in acceptances.honoured}
    gaps = set()
    for gap in (*examination.gaps, *examination.inventory.gaps()):
        if given := acceptances.of_gap(gap):
            gaps.add(gap)
            settles[given].append(gap.reason)
    for given, name in (*_unknown_consumers(examination), *examination.accepted_doubts):
        settles[given].append(f"The effect on {name} is unknown.")
    if examination.evidence.accept is AcceptPolicy.NEEDS_APPROVAL:
        for given in filter(settles.get, settles):
            _demand_an_approver(examination, given, settles[given], gaps)
    accepted = [
        Accepted(
            subject=given.subject,
            reason=given.reason,
            settles=tuple(dict.fromkeys(what)),
            file=given.file,
            line=given.lines[0] if given.lines else None,
        )
        for given, what in settles.items()
    ]
    return accepted, gaps


def _unknown_consumers(examination: Examination) -> Iterator[tuple[Acceptance, str]]:
    impact = examination.impact
    for hit in (*impact.settled.values(), *examination.hits):
        for cause in sorted(hit.causes) if hit.effect is Effect.UNKNOWN else ():
            if given := impact.acceptances.of_operation(cause):
                yield given, hit.asset.name


def _demand_an_approver(
    examination: Examination, given: Acceptance, settles: list[str], gaps: set[Gap]
) -> None:
    """A gap of its own, which only `attest` closes. It has no place, so no other accept covers it."""
    doubts = list(dict.fromkeys(settles))
    reason = (
        f"The repo's `accept` setting demands an approver for the comment at {given.subject} "
        f"({given.reason}), which would settle this: {some(doubts, MOST_NAMED)}"
    )
    blocking = any(gap.blocking and given.covers(gap.file, gap.line) for gap in gaps)
    gap = Gap(reason=reason, subject=given.subject, blocking=blocking)
    examination.inventory.gap(ACCEPT, given.subject, gap)


def with_places_to_accept(assessment: Assessment, examination: Examination) -> Assessment:
    """Marks what is still in doubt with the place where a comment would settle it."""
    impact = examination.impact
    where = impact.acceptances.where

    def placed(asset: Impacted) -> Impacted:
        hit = impact.hits.get(asset.urn)
        causes = [impact.operations[cause] for cause in sorted(hit.causes)] if hit else []
        places = list(dict.fromkeys(where(operation.file, operation.line) or "" for operation in causes))
        return (
            asset.model_copy(update={"accept_where": " and ".join(places)})
            if places and all(places)
            else asset
        )

    gaps = [
        gap.model_copy(update={"accept_where": impact.acceptances.where_for(gap)}) for gap in assessment.gaps
    ]
    impacted = [placed(asset) if asset.effect is Effect.UNKNOWN else asset for asset in assessment.impacted]
    return assessment.model_copy(update={"gaps": tuple(gaps), "impacted": tuple(impacted)})
