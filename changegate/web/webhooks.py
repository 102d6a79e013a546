"""The routes that Shopify and GitHub post to."""

from collections.abc import Callable, Mapping

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from changegate.config.settings import Config
from changegate.errors import BadInput, ChangegateError, Forbidden
from changegate.intake import github, shopify
from changegate.intake.inbox import Inbox
from changegate.runtime import Runtime
from changegate.store.deliveries import DeliveryRow

MOST_BYTES = 5_000_000

Verify = Callable[[Config, Mapping[str, str], bytes], DeliveryRow | None]


class TooLarge(BadInput):
    def __init__(self) -> None:
        super().__init__("The body is over 5 MB", "Hand in a large file with `changegate submit`.")


def router(runtime: Runtime, wake: Callable[[], None]) -> APIRouter:
    routes = APIRouter(prefix="/webhooks", tags=["webhooks"])
    inbox = Inbox(runtime, wake)

    async def receive(request: Request, verify: Verify) -> Response:
        try:
            delivery = verify(runtime.config, request.headers, await _body(request))
            if delivery is None:
                return JSONResponse({"status": "ignored"})
            await inbox.keep(delivery)
        except ChangegateError as error:
            return JSONResponse({"cause": error.cause, "remedy": error.remedy}, _status(error))
        return JSONResponse({"status": "stored", "delivery": delivery.id})

    @routes.post("/shopify")
    async def shopify_webhook(request: Request) -> Response:
        return await receive(request, shopify.verify)

    @routes.post("/github")
    async def github_webhook(request: Request) -> Response:
        return await receive(request, github.verify)

    return routes


async def _body(request: Request) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MOST_BYTES:
        raise TooLarge
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                raise TooLarge
    except ClientDisconnect:
        raise BadInput("The body was cut short", "Send the delivery again.") from None
    return bytes(body)


def _status(error: ChangegateError) -> int:
    statuses = ((TooLarge, 413), (BadInput, 400), (Forbidden, 401))
    return next((status for kind, status in statuses if isinstance(error, kind)), 503)
