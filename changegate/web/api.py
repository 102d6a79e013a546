"""The JSON API."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import ValidationError

from changegate.errors import BadInput, NotFound
from changegate.kinds.protocol import Submission
from changegate.model import signals
from changegate.model.access import Principal
from changegate.model.base import Frozen
from changegate.model.report import Answer, ChangeView, QueueFilter, QueuePage
from changegate.service.changes import Changes
from changegate.web.bearer import caller_of
from changegate.web.bodies import limited_body

_ANSWER_STATUS = {"accepted": 200, "pending": 202, "refused": 409}


class SubmittedFile(Frozen):
    name: str
    content: str


class SubmittedChange(Frozen):
    files: list[SubmittedFile]
    shop: str | None = None
    repo: str | None = None
    dialect: str | None = None


class Submitted(Frozen):
    id: str


def router(changes: Changes) -> APIRouter:
    routes = APIRouter(prefix="/api/changes", tags=["changes"])
    caller = Depends(caller_of(changes.runtime))

    @routes.get("")
    def list_changes(
        wanted: Annotated[QueueFilter, Query()], principal: Annotated[Principal, caller]
    ) -> QueuePage:
        """The queue: what waits for a person first, by severity and age."""
        return changes.queue(principal, wanted)

    file = {"type": "object", "properties": {"name": {"type": "string"}, "content": {"type": "string"}}}
    shape: dict[str, Any] = SubmittedChange.model_json_schema() | {"$defs": {}}
    shape["properties"]["files"]["items"] = file

    @routes.post("", status_code=202, openapi_extra=_json_body(shape))
    async def submit(request: Request, principal: Annotated[Principal, caller]) -> Submitted:
        """Starts a workflow for one Shopify payload or export, or for migration files in their order."""
        body = await limited_body(request)
        sent = _object(body)
        if "files" not in sent:
            return Submitted(
                id=await changes.submit(
                    principal,
                    Submission([("payload.json", body)], request.query_params.get("shop")),
                    by_worker=True,
                )
            )
        try:
            order = SubmittedChange.model_validate(sent)
        except ValidationError as error:
            problem = error.errors()[0]
            raise BadInput(
                f"`{'.'.join(map(str, problem['loc']))}`: {problem['msg']}", "See /api/docs."
            ) from None
        files = [(file.name, file.content.encode()) for file in order.files]
        return Submitted(
            id=await changes.submit(
                principal, Submission(files, order.shop, order.repo, order.dialect), by_worker=True
            )
        )

    @routes.get("/{change_id}")
    def show(change_id: str, principal: Annotated[Principal, caller]) -> ChangeView:
        """One change, as `show --json` prints it."""
        return changes.view(principal, change_id)

    payloads = {"anyOf": [payload.model_json_schema() for payload in signals.PAYLOADS.values()]}

    @routes.post("/{change_id}/{signal}", openapi_extra=_json_body(payloads))
    async def send_signal(
        change_id: str,
        signal: str,
        request: Request,
        response: Response,
        principal: Annotated[Principal, caller],
    ) -> Answer:
        """Signs and sends one of the five signals. 409 if it is refused, 202 while no worker answers."""
        if signal not in signals.PAYLOADS:
            raise NotFound("There is no such signal", f"The signals are: {', '.join(signals.PAYLOADS)}.")
        answer = await changes.signal(
            principal, change_id, signal, _object(await limited_body(request) or b"{}")
        )
        response.status_code = _ANSWER_STATUS[answer.result]
        return answer

    return routes


def _object(body: bytes) -> dict[str, Any]:
    try:
        sent = json.loads(body)
    except (ValueError, RecursionError):
        sent = None
    if not isinstance(sent, dict):
        raise BadInput("The body is not a JSON object", "The request's shape is at /api/docs.")
    return sent


def _json_body(schema: dict[str, Any]) -> dict[str, Any]:
    """Bodies are read by hand, after the token and up to the limit, so their shape is declared here."""
    return {"requestBody": {"content": {"application/json": {"schema": schema}}}}
