"""The rules in effect, and the health of each connection."""

from pathlib import PurePath
from urllib.parse import urlsplit

from fastapi import Request, Response

from changegate.model.access import Capability, Principal
from changegate.model.commerce import Surface
from changegate.model.report import Health
from changegate.service.changes import require
from changegate.service.overview import effective_rules, health_for, repos_of, shops_of
from changegate.web.desk.guard import Person, desk_router
from changegate.web.desk.rendering import page
from changegate.web.desk.sessions import desk_of

router = desk_router()


@router.get("/settings")
def settings(request: Request, person: Person) -> Response:
    """Leaves the connections to a second request, since one that is down answers slowly."""
    require(person, Capability.VIEW)
    return _page(request, person, None)


@router.get("/settings/health")
async def settings_with_health(request: Request, person: Person) -> Response:
    desk = desk_of(request)
    return _page(request, person, await health_for(desk.runtime, desk.changes.workflows, person))


def _page(request: Request, person: Principal, health: list[Health] | None) -> Response:
    config = desk_of(request).runtime.config
    return page(
        request,
        "settings.html",
        person,
        health=health,
        shops=shops_of(config, person),
        repos=repos_of(config, person),
        approval=config.approval,
        timers=config.timers,
        has_users=bool(config.users),
        rules_of=effective_rules,
        read_from=_read_from,
    )


def _read_from(surface: Surface) -> str:
    """Of a URL only the host, and of a command only the program: the rest may hold a key."""
    if surface.url:
        return f"a page at {urlsplit(surface.url).hostname}"
    if surface.command:
        return f"the output of {PurePath(surface.command[0]).name}"
    return surface.file or "nowhere"
