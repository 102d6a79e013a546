"""A message for the next page. It is signed, so that nobody else can make the desk say "approved"."""

from typing import NamedTuple
from urllib.parse import quote, unquote

from fastapi import Request, Response

from changegate.config.secrets import same
from changegate.web.desk.sessions import cookie_of, desk_of, form_token
from changegate.web.desk.wording import clip

LONGEST = 250  # a cookie holds 4,096 bytes, and a character may take 12 of them


class Said(NamedTuple):
    result: str
    stage: str  # of the change that it is about
    text: str


def leave(request: Request, response: Response, said: Said) -> None:
    message = quote(f"{said.result} {said.stage} {clip(said.text, LONGEST)}", safe="")
    signed = f"{_seal(request, message)}.{message}"
    response.set_cookie(_name(request), signed, max_age=30, path=response.headers["location"], httponly=True)


def read(request: Request) -> Said | None:
    seal, _, message = request.cookies.get(_name(request), "").partition(".")
    if not same(_seal(request, message), seal):
        return None
    return Said(*unquote(message).split(" ", 2))


def forget(request: Request, response: Response) -> None:
    if _name(request) in request.cookies:
        response.delete_cookie(_name(request), path=request.url.path)


def _name(request: Request) -> str:
    return f"{desk_of(request).cookie}_said"


def _seal(request: Request, message: str) -> str:
    return form_token(request, f"{cookie_of(request)} said {message}")
