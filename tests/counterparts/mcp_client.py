"""Starts the command in its arguments as an MCP server, and calls each of its tools through the official SDK."""

import asyncio
import sys
from typing import Any

import jsonschema  # type: ignore[import-untyped]
from mcp import Client, StdioServerParameters


async def main(command: str, *args: str) -> None:
    async with Client(StdioServerParameters(command=command, args=list(args))) as client:
        schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        unused = set(schemas)

        async def call(tool: str, **arguments: object) -> Any:
            jsonschema.validate(arguments, schemas[tool])
            unused.discard(tool)
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.structured_content

        census = (await call("create_task", task="count the sheep", runtime="cli"))["taskId"]
        await call("report_progress", id=census, summary="40 so far")
        assert "40 so far" in (await call("session_status"))["text"]
        waiting = asyncio.create_task(call("wait_for_task", id=census, seconds=60))
        await call("finish_task", id=census, status="succeeded", summary="99 sheep")
        assert (await waiting)["terminalSummary"] == "99 sheep"

        recount = (await call("create_task", task="count again", notifyPolicy="silent"))["taskId"]
        await call("cancel_task", id=recount)
        assert (await call("show_task", id=recount))["status"] == "cancelled"
        assert [task["taskId"] for task in (await call("list_tasks"))["tasks"]] == [recount, census]
        assert (await client.call_tool("show_task", {"id": "missing"})).is_error
        for tool, arguments in [("ask_user", {"text": " "}), ("wait_for_answer", {"questionId": "missing"})]:
            jsonschema.validate(arguments, schemas[tool])
            unused.discard(tool)
            assert (await client.call_tool(tool, arguments)).is_error
        assert not unused, unused


asyncio.run(main(*sys.argv[1:]))
