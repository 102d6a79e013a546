"""Listing, showing, submitting and signalling changes, for a given person."""

import asyncio
import itertools
import secrets
import time
from collections.abc import Sequence
from typing import Any

from changegate.client import Workflows
from changegate.errors import BadInput, Forbidden, NotFound
from changegate.model import signals
from changegate.model.access import Capability, Principal
from changegate.model.base import digest
from changegate.model.process import Stage
from changegate.model.report import Answer, ChangeView, QueueFilter, QueuePage
from changegate.model.state import Incoming, State, Transition
from changegate.review import gate, signing
from changegate.runtime import Runtime
from changegate.service.choices import name_in, repo_for_migration
from changegate.service.files import NamedFile, is_schema_change
from changegate.steps.clearance import attestable, why_not_allowed
from changegate.steps.view import first_standing, view_of
from changegate.store import changes, outbox, queue, transitions
from changegate.store.changes import ChangeRecord
from changegate.store.database import now
from changegate.store.queue import Pulse

ANSWER_SECONDS = 20.0


class Changes:
    def __init__(self, runtime: Runtime, workflows: Workflows | None = None) -> None:
        self.runtime = runtime
        self.workflows = workflows or Workflows(runtime.config)

    def queue(self, principal: Principal, wanted: QueueFilter) -> QueuePage:
        require(principal, Capability.VIEW)
        with self.runtime.db.read() as session:
            return queue.page(session, principal, wanted)

    def view(self, principal: Principal, change_id: str) -> ChangeView:
        require(principal, Capability.VIEW)
        return view_of(self.runtime, self._reached(principal, change_id).id)

    def pulse(self, principal: Principal, change_id: str) -> Pulse:
        """Moves with the change, and costs far less than `view`."""
        require(principal, Capability.VIEW)
        record = self._reached(principal, change_id)
        with self.runtime.db.read() as session:
            return queue.pulse(session, record)

    async def submit(
        self,
        principal: Principal,
        files: Sequence[NamedFile],
        *,
        shop: str | None = None,
        repo: str | None = None,
        dialect: str | None = None,
    ) -> str:
        """The same files give the same id for as long as their change is open."""
        require(principal, Capability.SUBMIT)
        await self.workflows.client()
        if is_schema_change(files):
            change_id = await asyncio.to_thread(self._open_migration, principal, files, repo, dialect)
        else:
            change_id = await asyncio.to_thread(self._open_shop_change, principal, files[0], shop)
        await self.start(await asyncio.to_thread(self._reached, principal, change_id))
        return change_id

    async def start(self, record: ChangeRecord) -> None:
        if record.started:
            return
        state = State(
            id=record.id,
            timers=self.runtime.config.timers,
            standing=first_standing(record.kind),
            announces=record.pull_number is not None,
        )
        await self.workflows.start(state, record.title)
        await asyncio.to_thread(outbox.started, self.runtime.db, record.id)

    def sign(
        self, principal: Principal, change_id: str, signal: str, fields: dict[str, Any]
    ) -> dict[str, Any]:
        """The payload to send. A user signs as themselves; the operator names the person."""
        record = self._reached(principal, change_id)
        by = (fields.get("by") or principal.name) if principal.operator else principal.name
        if fields.get("by") not in (None, "", by):
            raise Forbidden(f"This token is {by}'s, and cannot sign for another name", "Leave `by` out.")
        if refusal := why_not_allowed(self.runtime.config, principal, by, signal, record.shop, record.repo):
            raise Forbidden(refusal, "Use the token of a user who may.")
        said = {name: value for name, value in fields.items() if value is not None and name != "signature"}
        parsed = gate.parse(Incoming.of(signal, [{**said, "by": by, "nonce": secrets.token_hex(8)}]))
        if isinstance(parsed, str):
            raise BadInput(parsed)
        payload = parsed.model_dump(exclude_none=True)
        statement = signing.decision_statement(change_id, signal, payload)
        return {**payload, "signature": signing.sign(self.runtime.signing_key, signing.DECISION, statement)}

    async def signal(
        self, principal: Principal, change_id: str, signal: str, fields: dict[str, Any]
    ) -> Answer:
        payload = await asyncio.to_thread(self.sign, principal, change_id, signal, fields)
        record = await asyncio.to_thread(self._reached, principal, change_id)

        def answer(result: Any, text: str, stage: str) -> Answer:
            return Answer(id=change_id, signal=signal, result=result, text=text, stage=Stage(stage))

        if Stage(record.stage).ended:
            return answer("refused", f"The change has ended as {record.stage}.", record.stage)
        await self.start(record)
        try:
            await self.workflows.signal(change_id, signal, payload)
        except NotFound:
            return answer("refused", "The change's workflow has ended.", record.stage)
        deadline = time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < deadline:
            if heard := await asyncio.to_thread(self._answer_to, change_id, payload["nonce"]):
                text = heard.refusal.reason if heard.refusal else heard.text
                return answer("refused" if heard.refusal else "accepted", text, heard.standing.stage)
            await asyncio.sleep(0.05)
        return answer("pending", "Temporal holds the signal until a worker takes it up.", record.stage)

    def obstacles(self, principal: Principal, view: ChangeView) -> dict[str, str | None]:
        """For each signal, why this person cannot send it now. The workflow has the last word."""
        config = self.runtime.config
        listed = config.approval.approvers
        name = listed[0] if principal.operator and listed else principal.name
        return {
            signal: why_not_allowed(config, principal, name, signal, view.shop, view.repo)
            or _in_the_way(signal, view)
            for signal in signals.PAYLOADS
        }

    def _reached(self, principal: Principal, change_id: str) -> ChangeRecord:
        with self.runtime.db.read() as session:
            record = changes.record_of(session, change_id.replace("\0", ""))
        if not principal.reaches(record.shop, record.repo):
            raise NotFound(f"There is no change {change_id!r}", "`changegate list` shows the ids.")
        return record

    def _answer_to(self, change_id: str, nonce: str) -> Transition | None:
        with self.runtime.db.read() as session:
            return transitions.answer_to(session, change_id, nonce)

    def _open_shop_change(self, principal: Principal, file: NamedFile, shop: str | None) -> str:
        from changegate.intake.shopify import submit

        shops = list(self.runtime.config.shops)
        shop = shop or (shops[0] if len(shops) == 1 else None)
        if not principal.reaches(shop, None):
            raise Forbidden(f"{principal.name} is limited to other shops", "Name one of yours.")
        return submit(self.runtime, shop, name_in(None, file[0]), file[1])

    def _open_migration(
        self, principal: Principal, files: Sequence[NamedFile], repo: str | None, dialect: str | None
    ) -> str:
        from changegate.steps.schema_change import read_change

        config = self.runtime.config
        repo = repo_for_migration(config, repo, files[0][0])
        if not repo:
            raise BadInput(
                "The config has no repo to draft the fix in", "Add one under `repos`, or use `check`."
            )
        if not principal.reaches(None, repo):
            raise Forbidden(f"{principal.name} is limited to other repos", "Name one of yours.")
        named = [(name_in(config.repos[repo].url, name), content) for name, content in files]
        tree = self.runtime.repo(repo).tree()
        change = read_change(
            named, config=config, repo=repo, tree=tree, dialect=dialect, origin="submit", now=now()
        )
        stem = (
            "schema-"
            + digest(
                [
                    repo,
                    change.migration.dialect,
                    [file.digest for file in change.files],
                    change.migration.operations,
                ]
            )[:12]
        )
        with self.runtime.db.write(lock=stem) as session:
            ids = (stem if n == 1 else f"{stem}-{n}" for n in itertools.count(1))
            return next(
                i for i in ids if changes.open_change(session, i, change) or changes.still_open(session, [i])
            )


def require(principal: Principal, capability: Capability) -> None:
    if not principal.can(capability):
        raise Forbidden(f"{principal.name} lacks the `{capability}` capability", "Ask an admin to add it.")


def _in_the_way(signal: str, view: ChangeView) -> str | None:
    if view.stage.ended:
        return f"The change has ended as {view.stage}."
    if signal == signals.RECHECK:
        return None
    if signal == signals.APPROVE and view.posture and not view.plan:
        return gate.why_not_approvable(view.posture, view.reason)
    if signal == signals.APPROVE and view.stage is not Stage.WAITING:
        return (
            "The change is not at its gate yet."
            if view.stage is Stage.TRACING
            else "The plan is already approved."
        )
    if view.stage is Stage.APPLYING and not (signal == signals.REJECT and view.cause):
        return "An approved plan is being applied."
    if signal == signals.REJECT and view.stage is Stage.PROPOSED and view.branch:
        return "Close its pull request, or delete its branch, to reject it."
    if signal == signals.ATTEST and not attestable(view):
        return "There is no gap or unknown consumer that a person's word can settle."
    if signal == signals.ASSIGN_OWNER and not view.graph.nodes:
        return "No asset of this change is known yet."
    return None
