"""The rules for addresses, as pure functions. Nothing here connects to anything."""

import json
import random
from ipaddress import ip_address

import pytest

from chat.browsing import addresses, pages
from chat.documents.readers import articles
from memory import parts, tool_calls, web


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "0.0.0.0",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.169.254",
        "100.64.0.1",
        "168.63.129.16",
        "192.0.0.192",
        "198.18.0.1",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "fe80::1",
        "fd00:ec2::254",
        "fec0::1",
        "ff02::1",
        "::ffff:127.0.0.1",
        "::127.0.0.1",
        "2001:db8::1",
        "64:ff9b::a00:1",
        "64:ff9b:1::1",
        "2002:7f00:1::",
        "2001::1",
    ],
)
def test_an_address_that_is_not_public(address):
    assert not addresses.is_public(ip_address(address))


@pytest.mark.parametrize(
    "address", ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
)
def test_a_public_address(address):
    assert addresses.is_public(ip_address(address))


def test_a_listed_host_is_that_host_alone_and_that_port_if_it_names_one():
    listed = [("wiki.example", None), ("10.0.0.5", 8080)]
    asked = [("wiki.example", 443), ("10.0.0.5", 8080), ("10.0.0.5", 80), ("a.wiki.example", 443)]
    assert [addresses.is_listed(*each, listed) for each in asked] == [True, True, False, False]


@pytest.mark.parametrize(
    ("typed", "asked", "opened"),
    [
        ("See https://a.example/x.", "https://a.example/x", "https://a.example/x"),
        (
            "(at https://a.example/Mercury_(planet))",
            "https://a.example/Mercury_(planet)",
            "https://a.example/Mercury_(planet)",
        ),
        ("[this](https://a.example/x?q=1), please", "https://a.example/x?q=1", "https://a.example/x?q=1"),
        (
            "اقرأ https://a.example/عمّان، من فضلك",
            "https://a.example/%D8%B9%D9%85%D9%91%D8%A7%D9%86",
            "https://a.example/عمّان",
        ),
        ("what is on a.example/news?", "https://www.a.example/news/", "https://a.example/news"),
        ("[it](https://a.example/Yahoo!).", "https://a.example/Yahoo!", "https://a.example/Yahoo!"),
        ("https://a.example/Inc.", "https://a.example/Inc.", "https://a.example/Inc."),
        # The model's own spelling could carry a message, and so is never what is opened.
        ("https://a.example/abc", "http://A.EXAMPLE/%61b%63#secret", "https://a.example/abc"),
        ("https://a.example/x", "https://a.example/x?secret", None),
        ("https://a.example/x", "https://a.example/X", None),
        ("https://a.example/x", "https://a.example/", None),
        ("https://a.example/x", "https://secret.a.example/x", None),
        ("https://a.example", "https://a.example@b.example", None),
        ("https://me:pw@a.example/", "https://me:pw@a.example/", None),
        ("file:///etc/hosts", "file:///etc/hosts", None),
        ("no address", "", None),
    ],
)
def test_only_what_was_typed_is_opened(typed, asked, opened):
    assert addresses.pick(asked, addresses.given_in("user", [parts.text_part(typed)])) == opened


def test_no_address_is_given_by_the_model_a_snippet_another_tool_or_a_shared_chat():
    text = parts.text_part("https://a.example/said")
    found = {"sources": [web.source("https://a.example/found", snippet="https://a.example/echoed")]}
    search = tool_calls.succeed(tool_calls.new("web_search", "a", {"query": "https://a.example/asked"}), found)
    other = tool_calls.succeed(tool_calls.new("echo", "b", {}), {"sources": [web.source("https://a.example/other")]})
    chosen = tool_calls.by_the_provider(tool_calls.new("read_page", "c", {}))
    chosen = tool_calls.succeed(chosen, {"sources": [web.source("https://a.example/chosen")]})
    assert list(addresses.given_in("assistant", [text, search, other, chosen])) == ["https://a.example/found"]
    assert list(addresses.given_in("user", [text, parts.copied_mark()])) == []


@pytest.mark.parametrize("seed", range(5))
def test_a_pages_parts_lose_nothing_and_each_fits(seed):
    chance = random.Random(seed)
    text = "".join(chance.choice(["word ", '"', "\n", "\x01", "كلمة", "x" * 700]) for _ in range(800))
    room = chance.randrange(200, 5000)
    split = list(pages.in_parts(text, room))
    assert "".join(split) == text
    assert all(0 < len(json.dumps(part, ensure_ascii=False)) - 2 <= room for part in split)


PROSE = "<p>The harbour opens an hour before high water, and larger boats should wait for the flood.</p>"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("".join(f"<font size=2>Item {number} is here.<br>" for number in range(600)), "Item 599"),
        (
            f'<base href="/b/">{PROSE}<a href="http://[your-domain]/">Bad</a> <a href="x">Good</a>',
            "https://a.example/b/x",
        ),
        (f'{PROSE}<p>See <a href="/My File\x01.pdf">this</a> too.</p>', "https://a.example/My%20File.pdf"),
        (f"<html><body>{PROSE}</body></html><p>This came after the end, as on many pages.</p>", "after the end"),
        ("<h1>Reports</h1><ul>" + "".join(f'<li><a href="/{n}.pdf">Year {n}</a>' for n in range(9)), "a.example/8.pdf"),
    ],
    ids=["deep", "base", "odd link", "early end", "only links"],
)
def test_a_page_as_sites_really_write_it_loses_nothing(html, expected):
    assert expected in articles.read(html.encode(), "https://a.example/")["text"]
