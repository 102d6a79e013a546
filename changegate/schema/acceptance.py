"""Which of a change's accept comments count."""

from changegate.model.change import SchemaChange
from changegate.model.evidence import SchemaEvidence
from changegate.model.review import Acceptance, AcceptPolicy, Gap


class Acceptances:
    def __init__(self, change: SchemaChange, evidence: SchemaEvidence) -> None:
        self._operations = change.migration.operations
        self.why_refused = None
        if change.pull_request and change.pull_request.fork:
            self.why_refused = "a fork's pull request cannot accept anything"
        elif evidence.accept is AcceptPolicy.FORBID:
            self.why_refused = "the repo's `accept` setting forbids it"
        self.honoured = () if self.why_refused else change.migration.acceptances

    def of_operation(self, index: int) -> Acceptance | None:
        return self._at(self._operations[index].file, self._operations[index].line)

    def of_gap(self, gap: Gap) -> Acceptance | None:
        """An outage, or a gap that may hide a removal rule, is beyond anybody's word."""
        return self._at(gap.file, gap.line) if gap.attestable else None

    def _at(self, file: str | None, line: int | None) -> Acceptance | None:
        return next((acceptance for acceptance in self.honoured if acceptance.covers(file, line)), None)
