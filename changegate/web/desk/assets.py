"""Serves the style sheets, the script and the icon."""

from fastapi import Response

from changegate.errors import NotFound
from changegate.web.desk.guard import desk_router
from changegate.web.desk.rendering import static_files

router = desk_router()

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@router.get("/static/{name}")
async def static_file(name: str) -> Response:
    if name not in static_files():
        raise NotFound("There is no such file", "Load the page again.")
    # Pages name each file with its digest, so a new release is never served from a cache.
    headers = {"Cache-Control": "max-age=86400"}
    return Response(static_files()[name], media_type=_TYPES[name.rpartition(".")[2]], headers=headers)
