"""The starter's background work. Every job can be repeated, by any number of starters at once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from changegate.audit import archive
from changegate.errors import ChangegateError, NotFound, Unavailable
from changegate.kinds.commerce import intake as shopify
from changegate.kinds.schema import deliveries as github
from changegate.model import signals
from changegate.runtime import Runtime
from changegate.service.changes import Changes
from changegate.store import outbox, retention
from changegate.store.changes import ChangeRecord

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._runtime = changes.runtime
        self._delivered = {
            shopify.process_deliveries: asyncio.Event(),
            github.process_deliveries: asyncio.Event(),
        }
        self._opened = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def wake(self) -> None:
        """A delivery was stored. Only saves waiting for the next round."""
        for event in self._delivered.values():
            if self._loop and not event.is_set():
                self._loop.call_soon_threadsafe(event.set)

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        runtime, workflows = self._runtime, self._changes.workflows
        await asyncio.gather(
            *(_every(0.25, partial(self._pump, pump), event) for pump, event in self._delivered.items()),
            _every(0.25, self._empty_outbox, self._opened),
            _every(1, partial(archive.archive_closed_runs, runtime, workflows)),
            _every(15, partial(archive.end_those_cut_short, runtime, workflows)),
            _every(3600, self._schedule_reconciles),
            _every(3600, partial(asyncio.to_thread, self._prune)),
        )

    async def _pump(self, pump: Callable[[Runtime], object]) -> None:
        await asyncio.to_thread(pump, self._runtime)
        self._opened.set()

    async def _empty_outbox(self) -> None:
        for record in await asyncio.to_thread(outbox.due, self._runtime.db):
            try:
                await self._send(record)
            except Unavailable as error:
                await asyncio.to_thread(outbox.show_cause, self._runtime.db, str(error))
                raise

    async def _send(self, record: ChangeRecord) -> None:
        await self._changes.start(record)
        if record.nudges:
            with suppress(NotFound):
                await self._changes.workflows.signal(record.id, signals.NUDGE)
            await asyncio.to_thread(outbox.nudged, self._runtime.db, record)

    async def _schedule_reconciles(self) -> None:
        for domain, shop in self._runtime.config.shops.items():
            await self._changes.workflows.schedule_reconcile(
                domain, shop.admin.reconcile_every if shop.admin else None
            )

    def _prune(self) -> None:
        if keep := self._runtime.config.store.keep_evidence:
            retention.prune(self._runtime.db, keep)


async def _every(
    seconds: float, job: Callable[[], Awaitable[object]], sooner: asyncio.Event | None = None
) -> None:
    sooner, last_failure = sooner or asyncio.Event(), None
    while True:
        sooner.clear()
        try:
            await job()
            last_failure = None
        except Exception as error:  # one job's fault must not end the others, nor its own next round
            if str(error) != last_failure:
                log.warning("%s", error, exc_info=not isinstance(error, ChangegateError))
            last_failure = str(error)
            await asyncio.sleep(1)
            continue
        with suppress(TimeoutError):
            await asyncio.wait_for(sooner.wait(), seconds)
