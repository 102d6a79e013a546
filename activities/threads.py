"""Runs the library's blocking code for an activity."""

import asyncio
import logging
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError

from changegate.config.secrets import scrub
from changegate.errors import ChangegateError, Unavailable
from changegate.logs import change_id
from changegate.model.signals import NEEDS_PERSON, OUTAGE

P = ParamSpec("P")
T = TypeVar("T")

HEARTBEAT_SECONDS = 1
LONGEST_CAUSE = 1000


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Heartbeats meanwhile. A failure enters the history as its cause alone: no stack, no secret."""
    change_id.set(activity.info().workflow_id)
    running = asyncio.ensure_future(asyncio.to_thread(work, *args, **kwargs))
    while not (await asyncio.wait([running], timeout=HEARTBEAT_SECONDS))[0]:
        activity.heartbeat()
    error = running.exception()
    if error is None:
        return running.result()
    if isinstance(error, ChangegateError):
        cause, heals = str(error), isinstance(error, Unavailable)
    else:
        logging.getLogger(__name__).error("An activity failed unexpectedly", exc_info=error)
        cause, heals = f"changegate failed with {type(error).__name__}. The worker's log has more.", True
    raise ApplicationError(
        scrub(cause)[:LONGEST_CAUSE], type=OUTAGE if heals else NEEDS_PERSON, non_retryable=not heals
    )
