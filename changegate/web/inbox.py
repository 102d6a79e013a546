"""Makes deliveries durable. Those that arrive during one commit share the next."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from changegate.errors import Unavailable
from changegate.runtime import Runtime
from changegate.store.deliveries import DeliveryRow

# Shopify hangs up after five seconds. Its retry is harmless if the commit lands after all.
TIMEOUT_SECONDS = 4.5

_COLUMNS = tuple(name for name in DeliveryRow.model_fields if name != "seq")


class Inbox:
    def __init__(self, runtime: Runtime, stored: Callable[[], None]) -> None:
        self._runtime = runtime
        self._stored = stored
        self._waiting: list[tuple[DeliveryRow, asyncio.Future[None]]] = []
        self._committing: asyncio.Task[None] | None = None
        # Its own thread, so that slow API requests cannot use up the threads that it needs.
        self._writer = ThreadPoolExecutor(1, "inbox")

    async def keep(self, delivery: DeliveryRow) -> None:
        """Returns once the delivery, or an earlier one with its id, is committed."""
        committed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, committed))
        if not self._committing or self._committing.done():
            self._committing = asyncio.create_task(self._commit_all())
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await committed
        except TimeoutError:
            raise Unavailable("The store did not answer in time", "Send the delivery again.") from None

    async def _commit_all(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            await self._commit([(delivery, future) for delivery, future in group if not future.done()])
        # Once for a whole run of commits: the processing that this wakes would only slow them down.
        self._stored()

    async def _commit(self, group: list[tuple[DeliveryRow, asyncio.Future[None]]]) -> None:
        if not group:
            return
        rows = [{name: getattr(delivery, name) for name in _COLUMNS} for delivery, _ in group]
        try:
            await asyncio.get_running_loop().run_in_executor(self._writer, self._insert, rows)
        except Exception as error:
            for member in group:
                if len(group) > 1 and not isinstance(error, Unavailable):
                    await self._commit([member])  # one row's fault must not fail the others
                elif not member[1].done():
                    member[1].set_exception(error)
            return
        for _, future in group:
            if not future.done():
                future.set_result(None)

    def _insert(self, rows: list[dict[str, Any]]) -> None:
        db = self._runtime.db
        # The lock keeps two starters that hold the same repeats from deadlocking in PostgreSQL.
        with db.write(lock="inbox") as session:
            session.connection().execute(db.insert(DeliveryRow).on_conflict_do_nothing(), rows)
