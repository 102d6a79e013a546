"""Keeps each run's history once it has closed, since Temporal deletes it after its retention."""

import asyncio
import json

from changegate.audit.history import History, first_run, next_run, readable
from changegate.audit.record import record
from changegate.client import Workflows
from changegate.errors import NotFound
from changegate.kinds.registry import first_standing
from changegate.model.process import Stage
from changegate.model.state import Transition
from changegate.runtime import Runtime
from changegate.store import blobs, changes, runs, transitions
from changegate.store.database import now
from changegate.store.runs import RunRow

BATCH = 50


async def archive_closed_runs(runtime: Runtime, workflows: Workflows) -> None:
    def pending() -> list[RunRow]:
        with runtime.db.read() as session:
            return runs.unarchived(session, BATCH)

    def keep(run: RunRow, history: History | None) -> None:
        with runtime.db.write() as session:
            run.history = blobs.put(session, run.change_id, history)
            session.merge(run)

    for run in await asyncio.to_thread(pending):
        try:
            if not await workflows.is_running(run.change_id, run.run_id):
                await asyncio.to_thread(
                    keep, run, readable(await workflows.history(run.change_id, run.run_id))
                )
        except NotFound:
            await workflows.ping()  # a wrong namespace is not a lost history
            await asyncio.to_thread(keep, run, None)


async def end_those_cut_short(runtime: Runtime, workflows: Workflows) -> None:
    """A workflow that somebody terminated cannot say so itself, and would look open for ever."""

    def looks_open(change_id: str) -> bool:
        with runtime.db.read() as session:
            known = session.get(changes.ChangeRecord, change_id)
        return known is not None and not Stage(known.stage).ended

    def end(change_id: str, run_id: str, how: str) -> None:
        with runtime.db.read() as session:
            known = changes.record_of(session, change_id)
            head = transitions.last_row(session, change_id)
        text = f"Its workflow was {how} in Temporal, so nothing more was done and no receipt was written."
        standing = head.transition.standing if head else first_standing(known.kind)
        ended = standing.model_copy(update={"stage": Stage.EXPIRED, "cause": text})
        seq = head.seq + 1 if head else 1
        with runtime.db.write() as session:
            runs.closing(session, change_id, run_id)
        record(
            runtime,
            Transition(change_id=change_id, seq=seq, at=now(), what="cut_short", text=text, standing=ended),
        )

    async for change_id, run_id, how in workflows.cut_short():
        # A reset terminates one run and starts another.
        if await asyncio.to_thread(looks_open, change_id) and not await workflows.is_running(change_id):
            await asyncio.to_thread(end, change_id, run_id, how)


async def histories_of(runtime: Runtime, workflows: Workflows, change_id: str) -> list[History]:
    """Every run, first to last: from the archive where it is there, else from Temporal."""
    with runtime.db.read() as session:
        known = runs.runs_of(session, change_id)
        archived = {
            run.run_id: json.loads(blobs.get_bytes(session, run.history)) for run in known if run.history
        }
    run_id: str | None = known[0].run_id if known else first_run(readable(await workflows.history(change_id)))
    histories: list[History] = []
    while run_id:
        histories.append(archived.get(run_id) or readable(await workflows.history(change_id, run_id)))
        run_id = next_run(histories[-1])
    return histories
