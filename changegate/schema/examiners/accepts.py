"""Applies the author's accept comments to all that the examiners left in doubt."""

from collections.abc import Iterator

from changegate.model.review import Acceptance, Accepted, AcceptPolicy, Effect, Finding, Gap, Severity
from changegate.review.posture import NEEDS_APPROVER
from changegate.review.words import some
from changegate.schema.examination import Examination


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
    for given, name in _unknown_consumers(examination):
        settles[given].append(f"The effect on {name} is unknown.")
    if examination.evidence.accept is AcceptPolicy.NEEDS_APPROVAL:
        examination.findings += [_for_an_approver(given, what) for given, what in settles.items() if what]
    accepted = [
        Accepted(subject=given.subject, reason=given.reason, settles=tuple(dict.fromkeys(what)))
        for given, what in settles.items()
    ]
    return accepted, gaps


def _unknown_consumers(examination: Examination) -> Iterator[tuple[Acceptance, str]]:
    impact = examination.impact
    for hit in (*impact.settled.values(), *examination.hits):
        for cause in sorted(hit.causes) if hit.effect is Effect.UNKNOWN else ():
            if given := impact.acceptances.of_operation(cause):
                yield given, hit.asset.name


def _for_an_approver(given: Acceptance, settles: list[str]) -> Finding:
    return Finding(
        rule=NEEDS_APPROVER,
        severity=Severity.MEDIUM,
        item=given.subject,
        expected="an approver's consent",
        observed=given.reason,
        harm=f"Only the author's word settles this: {some(list(dict.fromkeys(settles)), 1)}",
        file=given.file,
        line=given.lines[0] if given.lines else None,
    )
