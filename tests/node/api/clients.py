"""Real clients of a node's surfaces."""

import json
import os
from contextlib import asynccontextmanager

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from tests.world import Daemon, free_port


def listen(world, home):
    """A running node, with its URL."""
    port = free_port()
    arguments = ["node", "serve", "--home", home, "--listen", f"127.0.0.1:{port}"]
    node = Daemon(world, world.folder / f"node-{port}.log", arguments, [port]).start()
    node.url = f"http://127.0.0.1:{port}"
    return node


class Agent:
    def __init__(self, client):
        self.client = client

    async def use(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert json.loads(result.content[0].text) == result.structured_content
        assert result.is_error == ("error" in result.structured_content)
        return result.structured_content

    async def call(self, operation, **arguments):
        return await self.use("call", operation=operation, arguments=arguments)


@asynccontextmanager
async def over_stdio(added):
    """From the very configuration that `agent add` gave."""
    server = added["mcp"]["mcpServers"]["tidings"]
    with open(os.devnull, "w") as log:  # noqa: ASYNC230, PTH123
        async with mcp.Client(mcp.stdio_client(mcp.StdioServerParameters(**server), log)) as client:
            yield Agent(client)


@asynccontextmanager
async def over_http(node, token, **how):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http,
        mcp.Client(streamable_http_client(f"{node.url}/mcp", http_client=http), **how) as client,
    ):
        yield Agent(client)
