"""The activities of the first release's workflow, under the names that its histories hold."""

from dataclasses import replace
from datetime import timedelta

from activities.approval import authorize_signal
from activities.definition import attempts, defn
from activities.lineage import poll_for_changes, trace_lineage
from activities.notifications import notify_author, notify_owners
from activities.record import record_transition
from activities.remediation import draft_remediation
from activities.rules import run_rules
from changegate.model.base import Frozen
from changegate.model.orders import ReviewRequest
from changegate.model.state import Verdict
from changegate.runtime import Runtime


class Looked(Frozen):
    verdict: Verdict | None = None
    superseded: str | None = None


@defn(timedelta(hours=12), attempts(2))
def trace_assess_draft(runtime: Runtime, request: ReviewRequest) -> Looked:
    if request.unless and not poll_for_changes(runtime, request):
        return Looked()
    traced = trace_lineage(runtime, request)
    if traced.superseded:
        return Looked(superseded=traced.superseded)
    return Looked(verdict=draft_remediation(runtime, run_rules(runtime, traced)))


record = replace(record_transition, name="record")
check_sender = replace(authorize_signal, name="check_sender")
tell_owners = replace(notify_owners, name="tell_owners")
tell_author = replace(notify_author, name="tell_author")
