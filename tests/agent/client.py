"""The official MCP client, on a real `changegate mcp` process."""

import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

CHANGEGATE = [sys.executable, "-m", "changegate"]
IMPORTABLE = {"PYTHONPATH": str(Path(__file__).parents[2])}


class Agent:
    def __init__(self, portal, session):
        self._portal, self._session = portal, session

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._session.list_tools).tools}

    def call(self, tool, **arguments):
        result = self._portal.call(self._session.call_tool, tool, arguments)
        assert not result.isError, result.content
        return result.structuredContent

    def refusal(self, tool, **arguments):
        result = self._portal.call(self._session.call_tool, tool, arguments)
        assert result.isError, result.structuredContent
        return result.content[0].text


@contextmanager
def connected(folder, *options, **env):
    server = StdioServerParameters(
        command=CHANGEGATE[0], args=[*CHANGEGATE[1:], "mcp", *options], cwd=folder, env=IMPORTABLE | env
    )
    unreadable = []

    async def hear(message):
        if isinstance(message, Exception):
            unreadable.append(message)

    @asynccontextmanager
    async def session():
        async with (
            stdio_client(server, errlog=sys.__stderr__) as streams,
            ClientSession(*streams, message_handler=hear) as opened,
        ):
            await opened.initialize()
            yield opened

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(session()) as opened:
        yield Agent(portal, opened)
    assert unreadable == [], "something other than the protocol was written to standard output"
