"""The HTTP routes of the embedded catalog."""

import json
import sqlite3
from collections.abc import Callable, Mapping
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from changegate.catalog.validity import WRONG_SHAPE
from changegate.embedded.catalog.api import Api
from changegate.errors import BadInput, Forbidden, NotFound, Unavailable

MAX_BODY_BYTES = 64 * 1024 * 1024

# Takes the path's and the query's parameters, and the parsed body.
Handler = Callable[[Mapping[str, str], Any], Any]


def application(api: Api) -> Starlette:
    aspect_actions: dict[str, Callable[[Any], Any]] = {
        "ingestProposal": lambda body: api.ingest([body["proposal"]]),
        "ingestProposalBatch": lambda body: api.ingest(body["proposals"]),
        "getTimeseriesAspectValues": api.timeseries,
    }
    entity_actions: dict[str, Callable[[Any], Any]] = {
        "ingest": api.ingest_snapshot,
        "delete": lambda body: api.erase(body["urn"]),
    }
    handlers: dict[str, Handler] = {
        "GET /config": lambda at, body: api.config(),
        "GET /health": lambda at, body: {},
        "POST /api/graphql": lambda at, body: api.graphql(body),
        "GET /aspects/{urn:path}": lambda at, body: api.aspect(at["urn"], at["aspect"]),
        "GET /entitiesV2/{urn:path}": lambda at, body: api.entity(at["urn"], _listed(at.get("aspects", ""))),
        "POST /aspects": lambda at, body: aspect_actions[at["action"]](body),
        "POST /entities": lambda at, body: entity_actions[at["action"]](body),
        "POST /openapi/v2/entity/batch/{kind}": lambda at, body: api.batch_v2(body),
        "POST /openapi/v3/entity/{kind}/batchGet": lambda at, body: api.batch_v3(
            body, with_versions=at.get("systemMetadata") == "true"
        ),
        "POST /openapi/v3/entity/{kind}": lambda at, body: api.ingest_v3(at["kind"], "UPSERT", body),
        "PATCH /openapi/v3/entity/{kind}": lambda at, body: api.ingest_v3(at["kind"], "PATCH", body),
        "DELETE /openapi/v3/entity/{kind}/{urn:path}": lambda at, body: api.erase(at["urn"]),
    }
    return Starlette(routes=[_route(line, handler) for line, handler in handlers.items()])


def _listed(restli_list: str) -> list[str]:
    return [name for name in restli_list.removeprefix("List(").removesuffix(")").split(",") if name]


def _route(line: str, handler: Handler) -> Route:
    method, path = line.split()

    async def endpoint(request: Request) -> Response:
        # There is no login, so a web page open on this machine must not be able to write here.
        if "origin" in request.headers:
            return _failure(403, "The embedded catalog does not answer browsers")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                return _failure(413, f"The request is larger than {MAX_BODY_BYTES} bytes")
        # The store serves one request at a time, so a thread would add only its hand-over.
        return _answer(handler, {**request.query_params, **request.path_params}, body)

    return Route(path, endpoint, methods=[method])


def _answer(handler: Handler, parameters: Mapping[str, str], body: bytearray) -> Response:
    # Bad input gets a 4xx, because the SDK retries a 5xx.
    try:
        return _json(200, handler(parameters, json.loads(body) if body else None))
    except NotFound as error:
        return _failure(404, error.cause)
    except Forbidden as error:
        return _failure(403, error.cause)
    except Unavailable as error:
        return _failure(500, error.cause)
    except BadInput as error:
        return _failure(422, error.cause)
    except (*WRONG_SHAPE, IndexError, RecursionError) as error:
        return _failure(400, f"The request is malformed or not supported: {error!r}")
    except sqlite3.Error as error:
        return _failure(503, f"The embedded catalog's database failed: {error}")


def _failure(status: int, message: str) -> Response:
    return _json(status, {"status": status, "message": message})


def _json(status: int, value: Any) -> Response:
    return Response(json.dumps(value, separators=(",", ":")), status, media_type="application/json")
