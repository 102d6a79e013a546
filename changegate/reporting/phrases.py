"""Findings, changes and test runs in plain words, for wherever there is no table."""

from collections.abc import Set

from changegate.model.outcome import SuiteRun, SuiteStatus
from changegate.model.plan import Handoff
from changegate.model.report import Report
from changegate.model.review import Accepted, Changed, Finding, Gap
from changegate.review.words import owner_name

MOST_SETTLED = 3


def simulated_assets(report: Report) -> frozenset[str]:
    drawn = {node.urn for node in report.graph.nodes if node.simulated}
    return frozenset(drawn | {asset.urn for asset in report.impacted if asset.simulated})


def asset_label(finding: Finding, simulated: Set[str]) -> str:
    name = finding.asset_name or finding.asset or finding.file or ""
    return f"(simulated) {name}" if finding.asset in simulated else name


def place(where: Finding | Gap | Handoff) -> str:
    return f"{where.file}:{where.line}" if where.file and where.line else where.file or ""


def finding_line(finding: Finding, simulated: Set[str]) -> str:
    subject = ", ".join(filter(None, (asset_label(finding, simulated), finding.item)))
    values = (("expected", finding.expected), ("saw", finding.observed))
    seen = ", ".join(f"{word} {value}" for word, value in values if value is not None)
    owner = f"Owner: {owner_name(finding.owner) if finding.owner else 'nobody'}"
    sentences = (": ".join(filter(None, (subject, seen))), finding.harm, owner)
    return " ".join(f"{sentence.rstrip('.')}." for sentence in sentences if sentence)


def not_examined_line(report: Report) -> str:
    return f"Not examined: {'; '.join(report.not_examined)}." if report.not_examined else ""


def settles_line(accept: Accepted) -> str:
    if not accept.settles:
        return "It settles nothing."
    more = len(accept.settles) - MOST_SETTLED
    return " ".join(("It settles this:", *accept.settles[:MOST_SETTLED])) + (
        f" And {more:,} more." if more > 0 else ""
    )


def unknown_remedies(report: Report) -> list[str]:
    return list(dict.fromkeys(asset.remedy for asset in report.impacted if asset.remedy))


def suite_line(run: SuiteRun | None) -> str:
    if not run:
        return "not run"
    if run.status is SuiteStatus.BROKEN:
        return f"could not run ({run.cause})"
    counts = [
        f"{n:,} {word}"
        for n, word in ((run.failed or None, "failed"), (run.passed, "passed"))
        if n is not None
    ]
    agrees = bool(run.failed) == (run.status is SuiteStatus.FAILED)
    if counts and agrees:
        return ", ".join(counts)
    return f"{run.status} by its exit code ({', '.join(counts) or 'the output gives no count'})"


def change_line(change: Changed) -> str:
    if change.table:
        name = ".".join(filter(None, (change.table, change.column)))
        return f"{change.op.replace('_', ' ')} {name}" + (f" → {change.to}" if change.to else "")
    item = f"{change.title} ({change.item})" if change.title else change.item
    return f"{item}: {change.op} {change.before or 'unknown'} → {change.after or 'none'}"
