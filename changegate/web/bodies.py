"""Request bodies, up to a limit."""

from fastapi import Request
from starlette.requests import ClientDisconnect

from changegate.errors import BadInput

MOST_BYTES = 5_000_000


class TooLarge(BadInput):
    def __init__(self) -> None:
        super().__init__("The body is over 5 MB", "Hand in a large file with `changegate submit`.")


async def limited_body(request: Request) -> bytes:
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
        raise BadInput("The body was cut short", "Send it again.") from None
    return bytes(body)
