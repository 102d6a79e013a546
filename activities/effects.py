"""The one check before every effect: a push, a pull request, a status or a write to the catalog."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio import activity

from activities.definition import on_event_loop
from changegate.approval import permissions
from changegate.client import is_current_attempt, is_interrupted
from changegate.errors import ChangegateError, Refused, Unavailable
from changegate.model import signals
from changegate.model.orders import Approvals, ApprovalsInForce
from changegate.model.process import Stage
from changegate.runtime import Runtime
from changegate.store import changes, unconfirmed_effects


@contextmanager
def effect(runtime: Runtime, approvals: Approvals | None = None) -> Iterator[None]:
    """Lets the effect happen only if the change is open, this attempt is current and the approvals hold.

    An effect that its workflow may not learn of stays noted in the store, and is withdrawn from there.
    """
    info = activity.info()
    assert info.workflow_id
    db, change_id, name = runtime.db, info.workflow_id, info.activity_type
    follows_an_unconfirmed_one = unconfirmed_effects.note(db, change_id, name)
    try:
        _check(runtime, info, approvals)
    except ChangegateError:
        if not follows_an_unconfirmed_one:
            unconfirmed_effects.forget(db, change_id, name)
        raise
    try:
        yield
    finally:
        if on_event_loop(is_current_attempt(activity.client(), info)):
            unconfirmed_effects.forget(db, change_id, name)
        else:
            # A later attempt, or the withdrawal itself, may have removed the first note meanwhile.
            withdrawn_at_once = approvals and info.workflow_type != signals.V1_WORKFLOW
            unconfirmed_effects.note(db, change_id, unconfirmed_effects.LATE if withdrawn_at_once else name)


def approvals_in_force(runtime: Runtime, approvals: Approvals) -> ApprovalsInForce:
    with runtime.db.read() as session:
        record = changes.record_of(session, approvals.id)
    return permissions.in_force(runtime.config, approvals, record.shop, record.repo)


def _check(runtime: Runtime, info: activity.Info, approvals: Approvals | None) -> None:
    if not on_event_loop(_may_act(info, hears_rejections=approvals is not None)):
        raise Unavailable("The change has ended or moved on, so this attempt did nothing")
    if approvals:
        with runtime.db.read() as session:
            if Stage(changes.record_of(session, approvals.id).stage).ended:
                raise Refused("The change has ended, so nothing was done", "Submit it again.")
    if approvals and not approvals_in_force(runtime, approvals).allow(dry_run=False):
        raise Unavailable("The approvals no longer hold under today's users and policy")


async def _may_act(info: activity.Info, *, hears_rejections: bool) -> bool:
    client = activity.client()
    asks_workflow = hears_rejections and info.workflow_type != signals.V1_WORKFLOW
    # A rejection that Temporal holds is heard first: it either ends this attempt, or is refused.
    while asks_workflow and await is_interrupted(client, info) and await is_current_attempt(client, info):
        await asyncio.sleep(0.05)
    return await is_current_attempt(client, info)
