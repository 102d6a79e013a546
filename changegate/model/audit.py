"""What an audit finds."""

from changegate.model.base import Frozen
from changegate.model.process import Decision, Refusal, Stage


class Check(Frozen):
    name: str
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what could not be checked, for a reason that is no fault


class Audit(Frozen):
    id: str | None = None
    ok: bool
    state: str | None = None  # closed or open, when it was exported
    stage: Stage | None = None
    checks: tuple[Check, ...]
    decisions: tuple[Decision, ...] = ()
    refusals: tuple[Refusal, ...] = ()
