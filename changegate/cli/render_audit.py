"""An audit at the terminal."""

from changegate.cli.output import say
from changegate.model.audit import Audit


def print_audit(result: Audit) -> None:
    if result.id:
        say(f"{result.id}: {result.state}, at stage {result.stage}\n", "bold")
    for check in result.checks:
        say(f"{'✗' if check.problems else '✓'} {check.name}", "red" if check.problems else "green")
        for line in (*check.problems, *check.notes):
            say(f"    {line}", "yellow" if line in check.notes else "")
    say("\nDecisions" if result.decisions else "\nNobody has decided anything.", "bold")
    for decision in result.decisions:
        how = (
            "signed as a user"
            if decision.authenticated
            else "signed by the operator"
            if decision.signed
            else "self-declared"
        )
        about = decision.subject or (f"plan {decision.plan[:12]}" if decision.plan else "")
        say(
            f"  {decision.at:%Y-%m-%d %H:%M:%S} UTC  {decision.by} ({how}): {decision.signal} {about}"
            + (", as a dry run" if decision.dry_run else "")
        )
        say(
            f"    on evidence {decision.evidence_hash}"
            + (f"\n    note: {decision.note}" if decision.note else ""),
            "dim",
        )
    for refusal in result.refusals:
        say(f"  {refusal.at:%Y-%m-%d %H:%M:%S} UTC  refused {refusal.signal}: {refusal.reason}", "yellow")
    say(
        "\nThe record holds." if result.ok else "\nThe record does not hold.",
        "bold green" if result.ok else "bold red",
    )
