"""Both major versions of the MCP SDK. CrewAI and CAMEL need the first, so the second has its own folder.

As a program, it takes a URL and a key, uses the tools there, and prints what it saw.
"""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from importlib.util import find_spec

from tests.support.agents import run_python
from tests.support.tools import TOOLS, installing

SECOND = "2.4.1"


@installing("mcp")
def python_path(major):
    """The PYTHONPATH under which `import mcp` gives that version."""
    if major == 1:
        return ""
    from tests.support.installs import uv

    folder = TOOLS / f"mcp-{SECOND}-{sys.implementation.cache_tag}"
    if not (folder / "mcp").exists():
        uv(
            "pip",
            "install",
            "--python",
            sys.executable,
            "--compile-bytecode",
            "--target",
            folder,
            f"mcp=={SECOND}",
        )
    return os.fspath(folder)


def check_remote(major, url, key):
    seen = json.loads(run_python("-m", __name__, url, key, PYTHONPATH=python_path(major)))
    assert seen["version"].startswith({1: "2025", 2: "2026-07-28"}[major])
    assert seen["tools"][:3] == ["recall", "list", "remember"]
    assert "keeps bees" in seen["recall"]["structuredContent"]["result"] and not seen["recall"]["isError"]
    assert seen["forget"]["isError"] and "no memory with that id" in seen["forget"]["content"][0]["text"]


@asynccontextmanager
async def _connected(url, headers):
    import mcp
    from mcp.client import streamable_http

    if find_spec("mcp.server.mcpserver") is None:
        async with (
            streamable_http.streamablehttp_client(url, headers) as (read, write, _),
            mcp.ClientSession(read, write) as session,
        ):
            yield session, (await session.initialize()).protocolVersion
    else:
        import httpx2

        async with (
            httpx2.AsyncClient(headers=headers, timeout=60) as http,
            mcp.Client(streamable_http.streamable_http_client(url, http_client=http)) as client,
        ):
            yield client, client.protocol_version


async def _main(url, key):
    async with _connected(url, {"Authorization": f"Bearer {key}"}) as (client, version):
        seen = {"version": version, "tools": [tool.name for tool in (await client.list_tools()).tools]}
        for name, arguments in {
            "remember": {"text": "keeps bees", "categories": "farm, pets"},
            "recall": {"query": "keeps bees?", "limit": None},
            "forget": {"id": "unknown"},
        }.items():
            seen[name] = (await client.call_tool(name, arguments)).model_dump(by_alias=True, mode="json")
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))
