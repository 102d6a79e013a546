"""DataHub's official MCP server, run in this process and called through `mcp`'s client."""

import atexit
import json
import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import Any

from anyio.from_thread import start_blocking_portal
from datahub.sdk.main_client import DataHubClient
from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from mcp import ClientSession
from mcp.shared.memory import create_connected_server_and_client_session
from mcp.types import TextContent
from mcp_server_datahub import graphql_helpers
from mcp_server_datahub.mcp_server import register_search_tools
from mcp_server_datahub.search_flags import SearchFlagsOverride
from mcp_server_datahub.tool_context import ToolContext

from changegate.catalog.connection import Connection, recorded
from changegate.catalog.relationships import Json
from changegate.errors import Refused, Unavailable
from changegate.model.catalog import ToolCall

logging.getLogger("fastmcp").setLevel(logging.CRITICAL)
logging.getLogger("mcp.server.lowlevel.server").setLevel(logging.WARNING)

# The budget protects a model's context. Here it would only make one answer cost many calls.
graphql_helpers.TOOL_RESPONSE_TOKEN_LIMIT = 10**9


class _Explain(Middleware):
    """A tool's failure crosses MCP as text, so it is classified while it is still an exception."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def on_call_tool(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        try:
            return await call_next(context)
        except Exception as error:
            fault = self._connection.explain(error)
            raise ToolError(json.dumps([isinstance(fault, Refused), fault.cause, fault.remedy])) from None


@asynccontextmanager
async def _session(connection: Connection) -> AsyncIterator[ClientSession]:
    # The stock app is one per process, bound to one URL, and cannot skip the lineage cache.
    server = FastMCP[None]("datahub", middleware=[_Explain(connection)])
    register_search_tools(server, is_oss=True)
    context = ToolContext([SearchFlagsOverride({"skipCache": True})])
    with graphql_helpers.with_datahub_client(DataHubClient(graph=connection.graph), context):
        async with create_connected_server_and_client_session(server._mcp_server) as session:
            await session.list_tools()
            yield session


class McpTools:
    """One warm session, which any thread may call."""

    def __init__(self, connection: Connection) -> None:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._session = stack.enter_context(self._portal.wrap_async_context_manager(_session(connection)))
            self._open = stack.pop_all()
        # Left to the interpreter's last collection, closing would wait for a thread that no longer runs.
        atexit.register(self.close)

    def call(self, tool: str, arguments: Json, calls: list[ToolCall]) -> Json:
        with recorded(calls, "mcp", tool, arguments):
            result = self._portal.call(self._session.call_tool, tool, arguments)
            if result.isError:
                text = "".join(part.text for part in result.content if isinstance(part, TextContent))
                if not text.startswith("["):
                    raise Unavailable(f"DataHub's MCP server failed in {tool}: {text[:400]}")
                refused, cause, remedy = json.loads(text)
                raise (Refused if refused else Unavailable)(cause, remedy)
            return result.structuredContent or {}

    def close(self) -> None:
        atexit.unregister(self.close)
        self._open.close()
