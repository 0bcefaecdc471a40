"""Through the MCP SDK's own client, over standard input and output."""

import asyncio

import pytest
from mcp import Client, StdioServerParameters

from tests.support.programs import MEMSTORE, environment

READING = {"list", "search", "read", "history"}


def talk(user, stores, conversation):
    async def main():
        arguments = [*MEMSTORE[1:], "mcp", "--store", *(store.id for store in stores)]
        async with Client(
            StdioServerParameters(command=MEMSTORE[0], args=arguments, env=environment(**user.env))
        ) as client:

            async def call(tool, refused=False, **arguments):
                result = await client.call_tool(tool, arguments)
                assert result.is_error == refused, result
                return result.content[0].text

            return await conversation(client, call)

    return asyncio.run(main())


def test_every_tool_works_by_path(remote):
    store = remote.store({"a.md": "Likes kiwis."}, description="About the owner")
    other = remote.store({"b.md": "Kiwi farm."}, name="work", description="About the job")

    async def conversation(client, call):
        assert all(words in client.instructions for words in ("About the owner", "About the job"))
        assert {tool.name for tool in (await client.list_tools()).tools} == READING | {
            "write",
            "edit",
            "rename",
            "delete",
        }
        assert await call("list") == "a.md (12 bytes)"
        assert len((await call("search", query="kiwi?")).splitlines()) == 2
        assert await call("read", path="b.md", store="work") == "Kiwi farm."
        await call("write", path="/n/新.md", content='{"json": "stays text"}')
        await call("edit", path="n/新.md", old_str="stays", new_str="is")
        await call("rename", old_path="n/新.md", new_path="c.md")
        assert store.files()["c.md"] == '{"json": "is text"}'
        await call("delete", path="c.md")
        assert "stays text" in await call("history", path="c.md")
        assert "segment" in await call("write", refused=True, path="../x", content="")
        assert "no memory" in await call("read", refused=True, path="a")

    talk(remote, [store, other], conversation)


def test_no_change_overwrites_one_that_the_agent_has_not_seen(remote):
    store = remote.store({"a.md": "one two"})

    async def conversation(client, call):
        assert "not read it" in await call("write", refused=True, path="a.md", content="blind")
        await call("edit", path="a.md", old_str="one", new_str="1")
        await call("delete", refused=True, path="a.md")
        await call("read", path="a.md")
        store.update(store.at("a.md"), "1 two three")
        await call("rename", old_path="a.md", new_path="b.md")
        for tool, arguments in [
            ("write", {"content": "x"}),
            ("edit", {"old_str": "two", "new_str": "2"}),
            ("delete", {}),
        ]:
            assert "has changed" in await call(tool, refused=True, path="b.md", **arguments)
        await call("write", path="b.md", content=await call("read", path="b.md") + " four")

    talk(remote, [store], conversation)
    assert store.files() == {"b.md": "1 two three four"}


@pytest.mark.parametrize("kind", ["token", "session"])
def test_a_reader_is_offered_no_writing_tools(remote, kind):
    store = remote.store()
    reader = (
        remote.server.user(remote.name, read_only=True)
        if kind == "token"
        else remote.as_session(remote.session(store, access="read_only"))
    )
    assert {tool.name for tool in talk(reader, [store], lambda client, call: client.list_tools()).tools} == READING
