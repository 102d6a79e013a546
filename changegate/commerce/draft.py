"""The fix for a price or stock change."""

from changegate.commerce.examination import examine
from changegate.model.change import CommerceChange
from changegate.model.evidence import CommerceEvidence
from changegate.model.plan import Draft, Edit, FileChange
from changegate.model.review import Assessment


def draft(
    change: CommerceChange,
    evidence: CommerceEvidence,
    assessment: Assessment,
    keep: frozenset[str] | None = None,
) -> Draft:
    """`keep` names, by key, the only edits to make."""
    if not assessment.findings:
        return Draft()
    examined = examine(change, evidence)
    files = []
    edits: dict[Edit, None] = {}
    for (repo, path), patch in sorted(examined.patches.items()):
        kept = [(edit, splice) for edit, splice in patch.edits if keep is None or edit.key in keep]
        if kept:
            edits |= dict.fromkeys(edit for edit, _ in kept)
            after = patch.source.spliced({splice for _, splice in kept})
            files.append(FileChange(repo=repo, path=path, before=patch.source.content, after=after))
    return Draft(files=tuple(files), edits=tuple(edits), handoffs=tuple(examined.handoffs))
