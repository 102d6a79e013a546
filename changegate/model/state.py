"""What a workflow carries and records. Large things appear here only as digests."""

from datetime import datetime, timedelta

from changegate.model.base import Frozen
from changegate.model.process import Decision, Refusal, Stage
from changegate.model.review import Phase, Posture, Severity


class Verdict(Frozen):
    """One look at a change, in brief."""

    posture: Posture
    reason: str
    severity: Severity | None = None
    rules_version: int
    evidence_hash: str
    report: str
    plan: str | None = None  # what an approval names; null where nothing can be approved
    stored_plan: str | None = None
    approvals_needed: int = 1
    has_files: bool = False
    has_contract: bool = False
    holdouts: int = 0
    gaps: int = 0
    outage: str | None = None  # why a gap may close by itself
    report_only: bool = False  # some findings can only be fixed elsewhere
    settle: timedelta = timedelta(0)  # how long the stale surfaces may take to heal by themselves
    wants_narrative: bool = False  # a model is configured, and there is a plan to describe
    records_posture: bool = False
    outline: str = ""  # the same for two looks that a person would not tell apart

    @property
    def transient(self) -> bool:
        return self.outage is not None


class Outcome(Frozen):
    """What applying an approved plan came to, in brief."""

    proposals: str
    evidence_hash: str  # of the look just before applying
    applied_plan: str
    pushed: bool = False
    has_forge: bool = False
    blocked: str | None = None
    lapsed: int = 0  # edits that moved after the approval and were left out


class ReceiptState(Frozen):
    urn: str
    status: str
    head: str  # the chain's head as the receipt has it
    read_back: str


class Standing(Frozen):
    """All that a reader needs to know of a change at one moment."""

    stage: Stage = Stage.TRACING
    phase: Phase
    round: int = 1  # a fix that was merged and fell short is followed by another
    cause: str | None = None
    verdict: Verdict | None = None
    narrative: str | None = None  # a model's, or why there is none
    outcome: Outcome | None = None
    receipt: ReceiptState | None = None
    dry_run: bool = False


class Transition(Frozen):
    """One row of a change's record."""

    change_id: str
    seq: int
    at: datetime
    what: str
    text: str
    standing: Standing
    decision: Decision | None = None
    refusal: Refusal | None = None
    nonce: str | None = None


class Fault(Frozen):
    cause: str
    needs_person: bool
    attempts: int = 1
