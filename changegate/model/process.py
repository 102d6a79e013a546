"""Where a change stands."""

from datetime import datetime, timedelta
from enum import StrEnum

from changegate.model.base import Frozen
from changegate.model.values import Duration


class Stage(StrEnum):
    TRACING = "tracing"
    WAITING = "waiting"
    APPLYING = "applying"
    PROPOSED = "proposed"
    CLEAR = "clear"
    RESOLVED = "resolved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    SUPERSEDED = "superseded"

    @property
    def ended(self) -> bool:
        return self not in OPEN_STAGES


OPEN_STAGES = (Stage.TRACING, Stage.WAITING, Stage.APPLYING, Stage.PROPOSED)


class Timers(Frozen):
    remind: Duration = timedelta(days=1)
    escalate: Duration = timedelta(days=3)
    expire: Duration = timedelta(days=30)
    poll: Duration = timedelta(seconds=5)  # doubles each time that nothing has moved
    poll_max: Duration = timedelta(minutes=30)


class Decision(Frozen):
    """A signal that was accepted."""

    signal: str
    by: str
    at: datetime
    signed: bool  # false: the sender's name is self-declared
    authenticated: bool = False  # signed for a configured user, not for a name that the operator gave
    plan: str | None = None
    evidence_hash: str | None = None
    subject: str | None = None
    note: str | None = None
    dry_run: bool = False


class Refusal(Frozen):
    signal: str
    reason: str
    at: datetime
    by: str | None = None
