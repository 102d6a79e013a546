"""Authority, criticality and whether customers see it: an asset's structured properties."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from changegate.catalog.records import Record
from changegate.catalog.urns import id_of
from changegate.catalog.validity import values_of
from changegate.model.catalog import Vocabulary
from changegate.model.review import Gap, Severity


@dataclass
class Stakes:
    authority: bool = False
    projection: bool = False
    criticality: Severity | None = None
    customer_facing: bool | None = None
    gaps: tuple[Gap, ...] = ()


def standing_of(urn: str, name: str, twins: Iterable[Record], vocabulary: Vocabulary) -> Stakes:
    """Where twins disagree, the value that raises the stakes wins."""
    standing = Stakes()

    def malformed(property_name: str, value: str, expected: str, *, blocking: bool = False) -> None:
        reason = (
            f"{name} has {property_name} = {value!r}, which is not {expected}. Correct it in the catalog."
        )
        gap = Gap(reason=reason, subject=urn, asset=urn, blocking=blocking)
        standing.gaps = tuple(dict.fromkeys((*standing.gaps, gap)))

    for record in twins:
        for assignment in record.get("structuredProperties", {}).get("properties", ()):
            property_name = id_of(assignment["propertyUrn"])
            for value in map(str, values_of(assignment)):
                word = value.strip().lower()
                if property_name == id_of(vocabulary.authority):
                    if value == vocabulary.source_of_truth:
                        standing.authority = True
                    elif word == vocabulary.projection.lower():
                        standing.projection = True
                    else:
                        # A near miss may be a second authority, so it blocks until it is settled.
                        meant = _letters(value) == _letters(vocabulary.source_of_truth)
                        known = f"{vocabulary.source_of_truth!r} or {vocabulary.projection!r}"
                        malformed(property_name, value, known, blocking=meant)
                elif property_name == id_of(vocabulary.criticality):
                    if word not in list(Severity):
                        malformed(property_name, value, "critical, high, medium or low")
                    elif not standing.criticality or Severity(word).rank > standing.criticality.rank:
                        standing.criticality = Severity(word)
                elif property_name == id_of(vocabulary.customer_facing):
                    if word not in ("true", "false"):
                        malformed(property_name, value, "true or false")
                    else:
                        standing.customer_facing = standing.customer_facing or word == "true"
    return standing


def _letters(value: str) -> str:
    return re.sub(r"[\W_]", "", value.lower())
