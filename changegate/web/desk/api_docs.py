"""The OpenAPI description as a page. Swagger UI would load from another host and break the content policy."""

from typing import Any

from fastapi import Request, Response

from changegate.web.desk.guard import desk_router
from changegate.web.desk.rendering import page
from changegate.web.desk.sessions import signed_in

router = desk_router()


@router.get("/api/docs")
def api_docs(request: Request) -> Response:
    described = request.app.openapi()
    operations = [
        {"method": method.upper(), "path": path, **operation}
        for path, methods in described.get("paths", {}).items()
        for method, operation in methods.items()
    ]
    operations.sort(key=lambda operation: not operation["path"].startswith("/api/"))
    return page(
        request,
        "api_docs.html",
        signed_in(request),
        info=described["info"],
        source=request.app.openapi_url,
        operations=operations,
        shapes=described.get("components", {}).get("schemas", {}),
        choices=_choices,
    )


def _choices(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """The types of a union, or the one type."""
    return list(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf") or [schema])
