"""Who is calling the API."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from changegate.config.people import holder_of
from changegate.errors import Forbidden
from changegate.model.access import Capability, Principal
from changegate.runtime import Runtime
from changegate.service.changes import require
from changegate.web.desk.sessions import signed_in

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class NotSignedIn(Forbidden):
    pass


def caller_of(runtime: Runtime) -> Callable[..., Principal]:
    def caller(bearer: Bearer) -> Principal:
        if not bearer:
            raise NotSignedIn("The request has no token", "Send `Authorization: Bearer <token>`.")
        try:
            return holder_of(runtime.config, bearer.credentials)
        except Forbidden as error:
            raise NotSignedIn(error.cause, error.remedy) from None

    return caller


def admin_guard(runtime: Runtime) -> Callable[..., Principal]:
    """For pages that an admin opens in a browser, so the desk's session counts too."""

    def admin(request: Request, bearer: Bearer) -> Principal:
        principal = (None if bearer else signed_in(request)) or caller_of(runtime)(bearer)
        require(principal, Capability.ADMIN)
        return principal

    return admin
