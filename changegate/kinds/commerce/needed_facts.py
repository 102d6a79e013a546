"""Keeps a large shop's evidence small, by leaving out the facts that cannot bear on the verdict."""

from collections.abc import Collection, Iterator, Sequence

from changegate.commerce.claims import Entry, Reading
from changegate.commerce.formats.detect import read_file
from changegate.commerce.links import handle_in
from changegate.commerce.matching import Matcher, has_variant_id, rules_out
from changegate.errors import BadInput
from changegate.model.commerce import Fact, FixTarget
from changegate.model.evidence import CommerceEvidence

# Below this, reading the surfaces once more costs more than storing every fact.
WORTH_IT_FROM = 2000


def narrowed(evidence: CommerceEvidence, named: Collection[str]) -> CommerceEvidence:
    """`named` are the ids of the change's own items."""
    ours = [fact for fact in evidence.facts if fact.id in named]
    if len(evidence.facts) - len(ours) < max(WORTH_IT_FROM, len(ours)):
        return evidence
    everything = Matcher(evidence.facts)
    needed = set(named)
    for reading in _readings(evidence):
        needed.update(fact.id for fact in _needed_by(reading, ours, everything))
    return evidence.model_copy(update={"facts": tuple(fact for fact in evidence.facts if fact.id in needed)})


def _needed_by(reading: Reading, ours: Sequence[Fact], everything: Matcher) -> Iterator[Fact]:
    only_ours = Matcher(ours)
    listed: set[str] = set()
    others: list[Entry] = []
    for entry in reading.entries:
        members = (entry, *entry.parts)
        if not any(only_ours.match(member).facts for member in members):
            others.extend(members)
            continue
        # Without its rivals an entry would be taken for our item, and a bundle needs all its components.
        is_bundle = bool(entry.parts) and "promised" in entry.claims
        for member in members:
            match = everything.match(member)
            yield from match.facts
            # A page's tags and a link are judged by the other variants and products.
            yield from (sibling for fact in match.facts[:1] for sibling in everything.siblings(fact))
            yield from everything.product(handle_in(member.claims.get("link", "")))
            if len(match.facts) == 1 and not match.by_product and (member is not entry) == is_bundle:
                listed.add(match.facts[0].id)
    # Where one of ours is not listed, an entry that lost its own fact would be suspected of being it.
    absent = {(has_variant_id(fact), bool(fact.sku)): fact for fact in ours if fact.id not in listed}
    for entry in others if absent else ():
        if not all(rules_out(entry, fact) for fact in absent.values()):
            yield from everything.match(entry).facts


def _readings(evidence: CommerceEvidence) -> Iterator[Reading]:
    for seen in evidence.surfaces:
        surface = seen.surface
        origin = (surface.fix.mapping if isinstance(surface.fix, FixTarget) else None) or surface.mapping
        for document, mapping, pattern in (
            (seen.document, surface.mapping, surface.pattern),
            (seen.fix_document, origin, None if origin else surface.pattern),
        ):
            try:
                if document:
                    content = evidence.contents[document.digest]
                    yield read_file(document.name, content, mapping=mapping, pattern=pattern)
            except BadInput:
                continue  # it needs no fact, and the assessment reports it
