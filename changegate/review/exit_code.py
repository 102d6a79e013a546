"""The exit code of a verdict."""

from changegate.model.report import Report
from changegate.model.review import Posture, Severity


def exit_code(report: Report, fail_on: Severity | None = None) -> int:
    """`fail_on` lets milder findings pass. What went unchecked has no severity, so it never passes."""
    assert report.posture
    milder = fail_on and report.severity and report.severity.rank < fail_on.rank
    if not milder or report.posture not in (Posture.READY, Posture.NEEDS_OWNER):
        return report.posture.exit_code
    return (Posture.NEEDS_EVIDENCE if report.gaps else Posture.CLEAR).exit_code
