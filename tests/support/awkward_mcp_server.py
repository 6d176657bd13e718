"""An MCP server with sessions, written out by hand so that it can do what its SDK would not."""

import asyncio
import json
import secrets
import sys

from aiohttp import web

EITHER = {"anyOf": [{"properties": {"id": {"type": "integer"}}}, {"properties": {"name": {"type": "string"}}}]}
LINK = {"type": "resource_link", "name": "Report", "uri": "https://example.org/report"}
RESULTS = {
    "report": {"content": [{"type": "text", "text": "Found one."}, LINK], "structuredContent": {"total": 4711}},
    "large": {"content": [{"type": "text", "text": "x" * 2_000_000}]},
}
sessions, released, held = set(), asyncio.Event(), asyncio.Event()


async def call(request, name):
    if name == "drop":
        await held.wait()
        request.transport.abort()
    elif name == "hold":
        held.set()
        await released.wait()
    elif name == "release":
        released.set()
    elif name == "expire":
        sessions.clear()
    return RESULTS.get(name, {"content": [{"type": "text", "text": f"{name} done"}]})


async def post(request):
    message, headers = await request.json(), {}
    method = message["method"]
    if method == "initialize":
        headers["mcp-session-id"] = secrets.token_hex(8)
        sessions.add(headers["mcp-session-id"])
        result = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "t", "version": "1"},
        }
    elif request.headers.get("mcp-session-id") not in sessions:
        return web.Response(status=404 if "mcp-session-id" in request.headers else 400)
    elif "id" not in message:
        return web.Response(status=202)
    elif method == "tools/list":
        names = [*RESULTS, "drop", "hold", "release", "expire"]
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"} | EITHER} for name in names]}
    else:
        result = await call(request, message["params"]["name"])
    event = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})
    return web.Response(text=f"data: {event}\n\n", content_type="text/event-stream", headers=headers)


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.post("/mcp", post)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None)
