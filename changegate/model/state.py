"""What a workflow carries and records. Large things appear here only as digests."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from pydantic import BaseModel

from changegate.model.base import Frozen
from changegate.model.outcome import MergeState
from changegate.model.process import Decision, Refusal, Stage, Timers
from changegate.model.review import Attestation, Phase, Posture, Severity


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
    has_contract: bool = False
    holdouts: int = 0
    transient: bool = False  # an outage left a gap
    report_only: bool = False  # some findings can only be fixed elsewhere
    settle: timedelta = timedelta(0)  # how long the stale surfaces may take to heal by themselves
    outline: str = ""  # the same for two looks that a person would not tell apart


class Outcome(Frozen):
    """What applying an approved plan came to, in brief."""

    proposals: str
    pushed: bool = False
    has_forge: bool = False
    blocked: str | None = None
    lapsed: int = 0  # edits that moved after the approval and were left out


class ReceiptState(Frozen):
    urn: str
    head: str  # the chain's head as the receipt has it
    read_back: str


class Standing(Frozen):
    """All that a reader needs to know of a change at one moment."""

    stage: Stage = Stage.TRACING
    phase: Phase
    round: int = 1  # a fix that was merged and fell short is followed by another
    cause: str | None = None
    verdict: Verdict | None = None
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


class Step(StrEnum):
    LOOK = "look"
    SETTLE = "settle"
    GATE = "gate"
    RECHECK = "recheck"
    PATCH = "patch"
    PULL_REQUEST = "pull_request"
    RECEIPT = "receipt"
    WATCH = "watch"
    VERIFY = "verify"
    CLOSE = "close"
    DONE = "done"


class Incoming(Frozen):
    """A signal as it came, before anything is known about it."""

    name: str
    arguments: tuple[Any, ...] = ()


class State(BaseModel):
    """A workflow's input: a new change, or an old one that goes on in a new run."""

    id: str
    timers: Timers
    standing: Standing
    announces: bool = False  # it came from a pull request, which is told each posture
    step: Step = Step.LOOK
    seq: int = 0
    inbox: list[Incoming] = []
    attestations: list[Attestation] = []
    approvals: list[Decision] = []
    approved: Verdict | None = None
    ending: Stage | None = None
    waiting_since: datetime | None = None
    settles_at: datetime | None = None
    notices: list[str] = []  # the occasions of this wait that have been told
    troubled: bool = False  # findings have reached a person, so a clean look means `resolved`
    merged: bool = False
    quiet_polls: int = 0


class Look(Frozen):
    id: str
    phase: Phase
    attestations: tuple[Attestation, ...] = ()
    patched: str | None = None  # a stored plan whose items are looked at too, whoever has them now


class Traced(Frozen):
    id: str
    evidence_hash: str
    tool_trace: str


class Patch(Frozen):
    id: str
    standing: Standing
    approved: Verdict
    approvals: tuple[Decision, ...]


class Heard(Frozen):
    """A well-formed signal whose sender is to be checked."""

    id: str
    name: str
    payload: dict[str, Any]


class Clearance(Frozen):
    refusal: str | None = None
    signed: bool = False
    authenticated: bool = False
    may_mutate: bool = True
    subject: str | None = None  # the asset or gap that it names, as the evidence spells it


class Assignment(Frozen):
    asset: str
    owner: str


class ReceiptOrder(Frozen):
    id: str
    status: str


class Notice(Frozen):
    id: str
    occasion: str


class News(Frozen):
    """What has happened to a change outside its workflow."""

    superseded: str | None = None  # why
    look_again: bool = False
    merge: MergeState | None = None


class ReconcileOrder(Frozen):
    shop: str
