"""Writes the receipt that a step has left due."""

from activities.receipts import write_receipt
from changegate.model.orders import ReceiptOrder
from workflows.run import Run
from workflows.waiting import retrying


async def write_due_receipt(run: Run, **then: object) -> None:
    """`then` are the fields of the standing that hold only once the receipt has been read back."""
    if status := run.progress.receipt_due:
        order = ReceiptOrder(id=run.id, status=status)
        receipt = await retrying(run, lambda: run.execute(write_receipt, order))
        run.progress.receipt_due = None
        run.update(receipt=receipt, **then)
        await run.record("receipt", f"Wrote the receipt ({status}) and read it back.")
