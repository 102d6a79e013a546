"""The one way out. Whatever ended the change, its unmerged fix is withdrawn and its receipt is written."""

from activities.notifications import notify_author
from activities.receipts import write_receipt
from activities.record import note_closing_run
from changegate.model.orders import ReceiptOrder
from changegate.model.process import Stage
from changegate.model.state import Ending, Standing, Step
from workflows import notices
from workflows.branches import withdraw
from workflows.run import Run
from workflows.signals import hear
from workflows.waiting import retrying


async def close(run: Run, ending: Ending) -> Standing:
    stage, progress = ending.stage, run.progress
    notices.narrate(run, None)
    run.fault, progress.wait, progress.approvals = None, None, []
    run.update(step=Step.CLOSE, ending=ending, cause=None)
    leaves_receipt = stage is not Stage.CLEAR or bool(progress.attestations) or run.verdict.accepted
    if leaves_receipt or progress.announces:
        await run.record("ending", ending.reason)

    await retrying(run, lambda: withdraw(run, f"this change is {stage}."))
    if leaves_receipt:
        order = ReceiptOrder(id=run.id, status=stage)
        run.update(receipt=await retrying(run, lambda: run.execute(write_receipt, order)))
    if progress.announces and stage is Stage.CLEAR:
        # The green status is all that a clear review leaves, so it must land before the end.
        await retrying(run, lambda: run.execute(notify_author, run.id))
    run.update(stage=stage, cause=ending.reason)
    await run.record(stage, ending.reason)

    if stage is Stage.EXPIRED:
        await notices.to_owners(run, "expired")
    if progress.announces and stage is not Stage.SUPERSEDED:
        await notices.to_author(run)
    await run.execute(note_closing_run, run.id)
    while progress.inbox:
        await hear(run, progress.inbox[0])
    return run.recorded
