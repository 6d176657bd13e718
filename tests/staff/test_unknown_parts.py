"""A part of a type that this release does not know is kept, and otherwise ignored."""

import pytest

from tests.staff.conftest import signed_in

SOURCE = {"type": "reasoning-file", "sourceId": "1", "url": "https://example.org/zebras"}


@pytest.fixture
def cast(cast):
    cast.reply.parts = [SOURCE, {"type": "text", "text": "Zebras have stripes."}]
    cast.reply.save()
    return cast


def test_rest_gives_it_as_it_is(cast):
    messages = signed_in(cast.owner).get("/api/v1/chats/c/messages").json()["results"]
    assert messages[-1]["parts"][0] == SOURCE


@pytest.mark.parametrize("path", ["/chat/c", "/chat/c/thread", "/admin/memory/chat/{pk}/change/"])
def test_no_page_draws_it_as_a_tool(cast, path):
    reader = signed_in(cast.moderator if "admin" in path else cast.owner)

    def page():
        return reader.get(path.format(pk=cast.chat.pk)).content.decode()

    with_it = page()
    assert "Zebras have stripes." in with_it
    assert "reasoning-file" not in with_it
    cast.reply.parts = cast.reply.parts[1:]
    cast.reply.save()
    assert with_it.count("<details") == page().count("<details")
