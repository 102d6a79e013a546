"""A report, for a person at a terminal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from changegate.cli.output import console, plain, say
from changegate.model.catalog import UNCATALOGUED
from changegate.model.report import ChangeView, Node, Report
from changegate.model.review import Effect, Finding, Gap, Impacted
from changegate.reporting.phrases import change_line, not_examined_line, settles_line, unknown_remedies
from changegate.review.words import count, owner_name

MOST_ROWS = 50
MOST_CHILDREN = 12
MOST_DIFF_LINES = 400

COLOURS = {
    "BLOCKED_BY_GOVERNANCE": "red", "NEEDS_EVIDENCE": "magenta", "NEEDS_OWNER": "yellow", "READY": "cyan",
    "CLEAR": "green", "critical": "bold red", "high": "red", "medium": "yellow", "low": "dim",
    "breaks": "red", "unknown": "magenta", "reshaped": "yellow", "downstream": "cyan",
    "values_change": "blue",
}  # fmt: skip


def coloured(word: object) -> Text:
    return Text(str(word or ""), COLOURS.get(str(word), ""))


def heading(text: str) -> None:
    say(f"\n{text}", "bold")


def table(*columns: str) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for column in columns:
        drawn.add_column(column, overflow="fold")
    return drawn


def print_report(report: Report, *, diff: bool = True) -> None:
    if report.posture:
        badge = Text(f" {report.posture} ", f"bold reverse {COLOURS[report.posture]}")
        console().print(badge + Text(f" {plain(report.reason)}", "not reverse default"), soft_wrap=True)
    if report.not_examined:
        say(not_examined_line(report), "dim")
    _list("Changes", [change_line(change) for change in report.changes])
    if report.graph.edges or report.impacted:
        heading("Lineage")
        for tree in _trees(report):
            console().print(tree)
    if report.findings:
        heading("Findings")
        console().print(_findings(report.findings[:MOST_ROWS]))
        _more(report.findings)
        for remedy in unknown_remedies(report)[:MOST_ROWS]:
            say(f"  {remedy}", "magenta")
    _list("Gaps: not checked", [_gap(gap, isinstance(report, ChangeView)) for gap in report.gaps], "magenta")
    _list(
        "Accepted by the author",
        [f"{given.subject}: {given.reason}\n    {settles_line(given)}" for given in report.accepted],
        "yellow",
    )
    _list("Rules that did not run", report.skipped, "dim")
    _list("Attested", [f"{given.subject}, by {given.by}: {given.note}" for given in report.attested])
    _list(
        "Left to a person",
        [f"{h.what} ({owner_name(h.owner or 'no owner')}): {h.why}" for h in report.handoffs],
        "yellow",
    )
    if report.narrative and report.narrative.author == "model":
        _list(f"Summary, written by the model {report.narrative.model}", [report.narrative.summary])
    if report.narrative and report.narrative.fallback:
        _list("The plan is the rules' own", [report.narrative.fallback], "dim")
    if report.diff and diff:
        print_diff(report.diff)


def print_diff(diff: str, title: str = "Diff") -> None:
    heading(title)
    lines = plain(diff).splitlines()
    for line in lines[:MOST_DIFF_LINES]:
        header = line.startswith(("--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null"))
        say(line, "bold" if header else {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], ""))
    if len(lines) > MOST_DIFF_LINES:
        say(f"… and {len(lines) - MOST_DIFF_LINES:,} more lines; --json has the whole diff.", "yellow")


def _gap(gap: Gap, stored: bool) -> str:
    """The subject is what `attest` takes. Elsewhere the remedy names the place."""
    subject = f"  [subject: {gap.subject}]" if stored or not gap.remedy else ""
    return gap.reason + subject + (f"\n    {gap.remedy}" if gap.remedy else "")


def _list(title: str, lines: Sequence[str], style: str = "") -> None:
    if lines:
        heading(title)
        for line in lines[:MOST_ROWS]:
            say(f"  {line}", style)
        _more(lines)


def _more(rows: Sequence[object]) -> None:
    if len(rows) > MOST_ROWS:
        say(f"  … and {len(rows) - MOST_ROWS:,} more; --json has them all.", "yellow")


def _findings(findings: Iterable[Finding]) -> Table:
    drawn = table("Severity", "Finding", "Values", "Owner")
    drawn.show_lines = True
    drawn.columns[2].max_width = 36
    for finding in findings:
        subject = dict.fromkeys(filter(None, (finding.asset_name, finding.item)))
        about = Text.assemble((finding.rule, "bold"), plain("".join(f" · {part}" for part in subject)))
        about.append(plain(f"\n{finding.harm}"))
        if finding.file:
            about.append(plain(f"\n{finding.file}" + (f":{finding.line}" if finding.line else "")), "dim")
        for name in finding.corroboration:
            about.append(plain(f"\nFailing in DataHub: {name}"), "yellow")
        values = Text.assemble(
            ("seen ", "dim"),
            plain(finding.observed or "-"),
            ("\nexpected ", "dim"),
            plain(finding.expected or "-"),
        )
        nobody = Text("none" if finding.asset else "", "yellow")
        drawn.add_row(
            coloured(finding.severity),
            about,
            values,
            plain(owner_name(finding.owner)) if finding.owner else nobody,
        )
    return drawn


def _trees(report: Report) -> Iterable[Tree]:
    """Each affected asset once, under the parent through which it is reached."""
    nodes = {node.urn: node for node in report.graph.nodes}
    hit = {asset.urn: asset for asset in report.impacted}
    below: dict[str, list[str]] = defaultdict(list)
    roots = dict.fromkeys(report.graph.sources)
    placed = set(roots)
    for asset in report.impacted:
        path = asset.path or (asset.urn,)
        for parent, urn in zip((None, *path), path, strict=False):
            if urn not in placed:
                placed.add(urn)
                below[parent].append(urn) if parent else roots.setdefault(urn)
    for root in roots:
        tree = Tree(_label(root, nodes.get(root), hit.get(root)), guide_style="dim")
        pending = [(tree, root)]
        while pending:
            branch, urn = pending.pop()
            for child in below[urn][:MOST_CHILDREN]:
                pending.append((branch.add(_label(child, nodes.get(child), hit.get(child))), child))
            if len(below[urn]) > MOST_CHILDREN:
                branch.add(
                    Text(f"… and {len(below[urn]) - MOST_CHILDREN:,} more; --json has them all", "yellow")
                )
        yield tree
    if unaffected := len(nodes.keys() - placed):
        yield Tree(Text(f"{count(unaffected, 'other asset')} downstream, not affected", "dim"))


def _label(urn: str, node: Node | None, hit: Impacted | None) -> Text:
    known = hit or node
    label = Text(plain(known.name if known else urn.removeprefix(UNCATALOGUED)), "bold" if hit else "")
    if known:
        kind = known.platform if known.kind == "dataset" else known.kind
        notes = filter(None, (kind, "simulated" if known.simulated else None))
        label.append(f"  {plain(', '.join(notes))}", "not bold dim")
    if hit:
        label.append("  ").append(coloured(hit.effect))
        owners = plain(", ".join(map(owner_name, hit.owners)))
        label.append(f"  {owners or 'no owner'}", "not bold dim" if owners else "not bold yellow")
        if hit.sql:
            label.append(f"\nline {hit.sql_line}: {plain(hit.sql.strip())[:100]}", "not bold dim")
        elif hit.effect is Effect.VALUES_CHANGE and hit.reason:
            label.append(f"\n{plain(hit.reason)}", "not bold dim")
    return label
