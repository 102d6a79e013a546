"""The activities of a change."""

import threading
from collections.abc import Callable
from typing import Any

from temporalio import activity

from activities.threads import in_thread
from changegate.intake.reconcile import reconcile
from changegate.model.orders import (
    Assignment,
    Clearance,
    Heard,
    Inquiry,
    Look,
    Looked,
    Narration,
    News,
    Notice,
    Patch,
    PullRequestOrder,
    ReceiptOrder,
    ReconcileOrder,
    Withdrawal,
)
from changegate.model.state import Outcome, ReceiptState, Transition
from changegate.review.markdown import gate_details
from changegate.runtime import Runtime
from changegate.steps import clearance, look, narrate, news, patch, pull_requests, receipt, record, telling
from changegate.steps.view import view_of

# Looks are heavy on processor and memory; more at once would only starve the heartbeats.
LOOKS_AT_ONCE = 6


class Activities:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._looking = threading.Semaphore(LOOKS_AT_ONCE)

    def all(self) -> list[Callable[..., Any]]:
        return [
            getattr(self, name) for name in vars(Activities) if name != "all" and not name.startswith("_")
        ]

    @activity.defn
    async def record(self, transition: Transition) -> str:
        """Gives the text that the Temporal UI is to show."""

        def write() -> str:
            record.record(self._runtime, transition)
            return gate_details(view_of(self._runtime, transition.change_id))

        return await in_thread(write)

    @activity.defn
    async def note_closing_run(self, change_id: str) -> None:
        run_id = activity.info().workflow_run_id
        assert run_id
        await in_thread(record.note_closing_run, self._runtime, change_id, run_id)

    @activity.defn
    async def trace_assess_draft(self, order: Look) -> Looked:
        def in_turn() -> Looked:
            with self._looking:
                return look.look(self._runtime, order)

        return await in_thread(in_turn)

    @activity.defn
    async def narrate(self, order: Narration) -> str:
        return await in_thread(narrate.narrate, self._runtime, order)

    @activity.defn
    async def check_sender(self, heard: Heard) -> Clearance:
        return await in_thread(clearance.clear, self._runtime, heard)

    @activity.defn
    async def assign_owner(self, order: Assignment) -> None:
        await in_thread(lambda: self._runtime.catalog.assign_owner(order.asset, order.owner))

    @activity.defn
    async def patch_and_test(self, order: Patch) -> Outcome:
        return await in_thread(patch.patch, self._runtime, order)

    @activity.defn
    async def open_pull_request(self, order: PullRequestOrder) -> Outcome:
        return await in_thread(pull_requests.open_pull_requests, self._runtime, order.id, order.outcome)

    @activity.defn
    async def withdraw_fix(self, order: Withdrawal) -> None:
        await in_thread(pull_requests.withdraw, self._runtime, order)

    @activity.defn
    async def write_receipt(self, order: ReceiptOrder) -> ReceiptState:
        return await in_thread(receipt.write_receipt, self._runtime, order)

    @activity.defn
    async def gather_news(self, inquiry: Inquiry) -> News:
        return await in_thread(news.news, self._runtime, inquiry)

    @activity.defn
    async def tell_owners(self, notice: Notice) -> list[str]:
        return await in_thread(telling.tell_owners, self._runtime, notice)

    @activity.defn
    async def tell_author(self, change_id: str) -> None:
        await in_thread(telling.tell_author, self._runtime, change_id)

    @activity.defn
    async def reconcile(self, order: ReconcileOrder) -> str | None:
        return await in_thread(reconcile, self._runtime, order.shop)
