"""All that an assessment must account for. An entry that no reader or rule claims becomes a gap."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from changegate.model.review import Coverage, Gap
from changegate.review.words import count, some


class Inventory:
    """An entry has a sort (a singular noun, such as "statement") and a subject that is unique in its sort.

    List the entries from the input itself, before any reader runs. A gap outranks any other claim.
    """

    def __init__(self) -> None:
        self._checked: dict[str, dict[str, str | None]] = defaultdict(dict)  # by sort and subject: how
        self._gaps: dict[str, dict[str, list[Gap]]] = defaultdict(dict)
        self._left_out: dict[str, set[str]] = defaultdict(set)
        self.not_examined: list[str] = []  # what lies outside the inventory, such as "application code"

    def expect(self, sort: str, subjects: Iterable[str]) -> None:
        self._checked[sort] = dict.fromkeys(subjects) | self._checked[sort]

    def checked(self, sort: str, subject: str, how: str = "") -> None:
        """It was examined, whether or not that gave a finding. `how` reads like "by their SQL"."""
        self._checked[sort][subject] = how

    def gap(self, sort: str, subject: str, gap: Gap) -> None:
        self._checked[sort].setdefault(subject)
        self._gaps[sort].setdefault(subject, []).append(gap)

    def left_out(self, sort: str, subject: str, setting: str) -> None:
        self._checked[sort].setdefault(subject)
        self._left_out[sort].add(subject)
        if (line := f"{sort}s left out by {setting}") not in self.not_examined:
            self.not_examined.append(line)

    def gaps(self) -> Iterator[Gap]:
        """Those that were claimed, and one for each sort that has unclaimed entries."""
        for sort in self._checked:
            yield from (gap for gaps in self._gaps[sort].values() for gap in gaps)
            if unclaimed := self._unclaimed(sort):
                yield _gap_for(sort, unclaimed)

    def coverage(self, open_gaps: Collection[Gap]) -> Iterator[Coverage]:
        still_open = set(open_gaps)
        for sort, entries in self._checked.items():
            gaps, unclaimed = self._gaps[sort], self._unclaimed(sort)
            left_out = self._left_out[sort] - gaps.keys()
            ways = Counter(
                how for s, how in entries.items() if how is not None and s not in gaps and s not in left_out
            )
            unsettled = sum(not still_open.isdisjoint(claimed) for claimed in gaps.values())
            if unclaimed and _gap_for(sort, unclaimed) in still_open:
                unsettled += len(unclaimed)
            if entries:
                yield Coverage(
                    what=f"{sort}s",
                    how=" or ".join(how for how, _ in ways.most_common() if how),
                    checked=ways.total(),
                    total=len(entries),
                    gaps=unsettled,
                    settled=len(gaps) + len(unclaimed) - unsettled,
                    left_out=len(left_out),
                )

    def _unclaimed(self, sort: str) -> list[str]:
        gaps, left_out = self._gaps[sort], self._left_out[sort]
        entries = self._checked[sort].items()
        return [s for s, how in entries if how is None and s not in gaps and s not in left_out]


def _gap_for(sort: str, unclaimed: list[str]) -> Gap:
    reason = f"No reader or rule examined {count(len(unclaimed), sort)}: {some(unclaimed)}."
    return Gap(reason=reason, subject=unclaimed[0])
