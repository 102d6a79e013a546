"""The verdict on a schema change: a pure function of the change and its evidence."""

from collections.abc import Iterator

from changegate.model.change import SchemaChange
from changegate.model.evidence import SchemaEvidence
from changegate.model.review import Assessment, Changed, Effect, Finding, Gap, Phase
from changegate.model.schema import Op
from changegate.review.inventory import Inventory
from changegate.review.posture import conclude
from changegate.schema import findings
from changegate.schema.sources import Target, item_of
from changegate.schema.table_names import is_ignored
from changegate.schema.walk import FAILING, FILE, Hit, Impact


def assess(change: SchemaChange, evidence: SchemaEvidence) -> Assessment:
    impact = Impact(change, evidence)
    contracting = evidence.phase is Phase.CONTRACT
    targets = list(impact.targets.values())
    hits = reported(impact, evidence)
    gaps = [*change.migration.gaps, *evidence.gaps, *_gaps(targets, evidence)]
    forbidden = [rule for target in targets if (rule := findings.of_removal(target, evidence.vocabulary))]
    tests = [
        test for test in findings.broken_tests(impact) if not _ignores(evidence, test[0].urn, test[0].table)
    ]

    found: list[Finding] = list(forbidden)
    shielded = not (forbidden or contracting or change.from_dbt)  # by the compatibility layer
    for hit in hits:
        # Passing columns on is no reason to keep the old one.
        if not (contracting and hit.effect is Effect.RESHAPED):
            editable = change.from_dbt and hit.file is not None and not forbidden
            found += findings.of_hit(hit, impact, patchable=shielded or editable)
    found += [findings.of_test(*test, patchable=shielded) for test in tests]
    holdouts = []
    if contracting:
        holdouts = [hit.asset.urn for hit in hits if hit.effect in FAILING]
        holdouts += [assertion.urn for _, assertion, _ in tests]
    unowned = list(_unowned(hits, impact, evidence)) if found else []
    found += [findings.of_missing_owner(hit.asset, sensitive) for hit, sensitive in unowned]
    if contracting and targets and not (holdouts or forbidden or change.from_dbt):
        first = next((target for target in targets if target.destructive), targets[0])
        found.append(findings.contract_due(first.operation, first.asset))

    return conclude(
        Inventory(),
        changes=[Changed(op=o.op, table=o.table, column=o.column, to=o.to) for o in impact.operations],
        impacted=[findings.entry(hit, impact) for hit in hits],
        findings=found,
        gaps=gaps,
        attestations=evidence.attestations,
        needs_owner=[hit.asset.name for hit, sensitive in unowned if sensitive],
        skipped=dict.fromkeys(_skipped(impact, {hit.asset.urn for hit in hits})),
        holdouts=holdouts,
    )


def reported(impact: Impact, evidence: SchemaEvidence) -> list[Hit]:
    """An ignored consumer is left out, though the walk went on through it."""
    hits = impact.hits.values()
    return [hit for hit in hits if not _ignores(evidence, hit.asset.urn, hit.asset.table, hit.asset.name)]


def _ignores(evidence: SchemaEvidence, *names: str | None) -> bool:
    return is_ignored(names, evidence.ignore)


def _gaps(targets: list[Target], evidence: SchemaEvidence) -> Iterator[Gap]:
    explained = {gap.subject for gap in evidence.gaps}
    outage = any(gap.transient for gap in evidence.gaps)
    for target in targets:
        table, asset, lineage = target.operation.table, target.asset, target.lineage
        if target.ignored:
            continue
        if lineage:
            yield from lineage.gaps
        if not (lineage and asset):
            if table not in explained and not outage and not (lineage and lineage.gaps):
                reason = (
                    f"The table {table} is not in the catalog. Ingest it, or attest that nothing reads it."
                )
                yield Gap(reason=reason, subject=table, blocking=True)
            continue
        # By the contract step the old column may rightly have left the catalog.
        expected = evidence.phase is not Phase.CONTRACT and target.operation.op is not Op.ADD_COLUMN
        if expected and target.operation.column and not target.columns:
            reason = (
                f"The catalog shows no column {target.operation.column} in {asset.table or asset.name}. "
                "Correct the name or ingest the table again; attest if the catalog is merely behind."
            )
            yield Gap(reason=reason, subject=table, blocking=True, asset=asset.urn)
        if target.destructive and not lineage.downstream:
            reason = (
                f"The catalog has no lineage from {asset.table or asset.name}. "
                "Ingest its consumers, or attest that it has none."
            )
            yield Gap(reason=reason, subject=asset.urn, blocking=True, asset=asset.urn)


def _unowned(
    hits: list[Hit], impact: Impact, evidence: SchemaEvidence
) -> Iterator[tuple[Hit, Target | None]]:
    """Each with the sensitive column that reaches it, if one does."""
    harmful = {index for index, target in impact.targets.items() if target.destructive}
    sensitive = {index for index, t in impact.targets.items() if t.label(evidence.vocabulary.sensitive)}
    for hit in hits:
        causes = hit.causes & harmful if hit.effect is Effect.RESHAPED else hit.causes
        causes |= hit.reached_by & harmful
        if causes and not hit.asset.owners and hit.asset.kind != FILE:
            yield hit, impact.targets[min(causes & sensitive)] if causes & sensitive else None


def _skipped(impact: Impact, shown: set[str]) -> Iterator[str]:
    for target in impact.targets.values():
        if target.ignored:
            yield f"breaking_change: {target.operation.table} is listed in ignore_tables"
        elif target.operation.required or target.operation.op is Op.SET_NOT_NULL:
            yield (
                f"breaking_change: {item_of(target.operation)} will need a value, "
                "and programs that write to the table are not in its lineage"
            )
    for urn, hit in impact.hits.items():
        if urn not in shown:
            yield f"breaking_change: {hit.asset.name} ({hit.effect}) is listed in ignore_tables"
