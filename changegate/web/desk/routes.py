"""Puts the desk on an application."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse

from changegate.service import sign_in
from changegate.service.changes import Changes
from changegate.web.desk.sessions import Desk, set_cookie


def mount(app: FastAPI, changes: Changes) -> None:
    app.state.desk = Desk.over(changes)

    @app.get("/sign-in", include_in_schema=False)
    def follow_link(request: Request, link: str) -> Response:
        response = RedirectResponse("/", 303)
        set_cookie(request, response, sign_in.session_for_link(changes.runtime, link))
        return response
