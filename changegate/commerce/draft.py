"""The fix for a price or stock change."""

from collections.abc import Iterable

from changegate.commerce.assess import examine
from changegate.commerce.patches import FilePatch
from changegate.model.change import CommerceChange
from changegate.model.evidence import CommerceEvidence
from changegate.model.plan import Draft, Edit, FileChange, Handoff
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
    return draft_of(examined.patches.values(), examined.handoffs, keep)


def draft_of(
    patches: Iterable[FilePatch], handoffs: Iterable[Handoff], keep: frozenset[str] | None = None
) -> Draft:
    files = []
    edits: dict[Edit, None] = {}
    for patch in sorted(patches, key=lambda patch: (patch.repo, patch.source.name)):
        kept = [(edit, splice) for edit, splice in patch.edits if keep is None or edit.key in keep]
        if kept:
            edits |= dict.fromkeys(edit for edit, _ in kept)
            source, after = patch.source, patch.source.spliced({splice for _, splice in kept})
            files.append(FileChange(repo=patch.repo, path=source.name, before=source.content, after=after))
    return Draft(files=tuple(files), edits=tuple(edits), handoffs=tuple(handoffs))
