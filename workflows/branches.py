"""The two ways in which a change is done with a branch of its own."""

from activities.pull_requests import withdraw_fix
from changegate.model.orders import Withdrawal
from workflows.run import Run


def leave_branch(run: Run) -> None:
    """Somebody merged or closed it."""
    assert run.standing.outcome
    patched = (*run.delivery.patched, run.standing.outcome.applied_plan)
    run.update_delivery(awaits_merge=False, may_have_pushed=False, patched=patched)


async def withdraw(run: Run, why: str) -> None:
    """Closes its pull request, or deletes it. A later fix gets a branch with another name."""
    if not run.delivery.may_have_pushed:
        return
    await run.execute(withdraw_fix, Withdrawal(id=run.id, standing=run.standing, why=f"changegate: {why}"))
    run.update_delivery(awaits_merge=False, may_have_pushed=False)
    if not run.standing.ending:
        run.update(round=run.standing.round + 1, outcome=None)
