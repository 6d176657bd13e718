"""Text from outside takes time in proportion to its length, whatever it is.

Each text is a few marks, repeated. The measure is how processor time grows, so a slow machine passes too.
FUZZ_TEXTS=3000 makes a longer search of it.
"""

import io
import json
import os
import random
import time

import pytest

from chat.providers import failures
from chat.rendering import code, markdown
from chat.rendering.growing import GrowingMarkdown
from chat.transfer import json_stream
from chat.transfer.formats import chatgpt, open_webui
from memory import excerpts, splitting, words

TEXTS = int(os.environ.get("FUZZ_TEXTS", "25"))
SHORT = 3000  # characters
TIMES = 8
MOST_GROWTH = 3 * TIMES  # quadratic time would give TIMES squared
TOO_QUICK_TO_JUDGE = 0.01  # seconds

MARKDOWN = [
    *[
        "$",
        "$$",
        "\\(",
        "\\)",
        "\\[",
        "\\]",
        "\\",
        "\\\\",
        "{",
        "}",
        "^",
        "_",
        "=",
        "1",
        "a",
        "*",
        "**",
        "`",
        "```",
        "~",
        "~~",
        "|",
        "|-",
        "[",
        "]",
        "](",
        "(",
        ")",
        "[^",
        "]:",
        "<",
        ">",
        "<a",
        "-",
        "#",
        "&",
        "&#",
        ".",
        ",",
        ":",
        "%",
        "+",
        "C#",
        "!",
        "字",
        "：",
        "ع",
    ],
    *[
        " ",
        " a",
        "\t",
        "\n",
        "\n\n",
        "\n> ",
        "\n- ",
        "\n```md\n",
        "\n|-|-|\n",
        "https://a",
        "\\text{",
        "\\begin{array}",
    ],
]
KNOWN_MARKDOWN = [
    lambda size: ("$" + "1" * (size // 30) + " a" * (size // 60) + "=$ ") * 15,
    lambda size: "|a" * (size // 6) + "\n" + "|-" * (size // 6) + "\n" + "a\n" * (size // 6),
    lambda size: " " * (size // 2) + "```\n" + "\n\t" * (size // 4),
    lambda size: "$$" + "a+" * (size // 16) + "a$$ " + "&#xe0f0;0&#xe0f1;" * (size // 20),
    lambda size: "$" + "\\def\\a#1{\\a{#1#1}}\\a x" + "$ " + "a " * size,
]


def from_chatgpt(text):
    message = {"author": {"role": "assistant"}, "content": {"content_type": "text", "parts": [text]}}
    chatgpt.read({"mapping": {"a": {"message": message}}})


# Each has the work, the marks that mean something to it, and the texts that once made it slow.
WORK = {
    "markdown": (markdown.render, MARKDOWN, KNOWN_MARKDOWN),
    "streamed markdown": (lambda text: GrowingMarkdown().changes(text, done=False), MARKDOWN, []),
    "chatgpt": (
        from_chatgpt,
        [*'\ue200\ue201\ue202【】†["a ', "entity", "\ue200entity\ue202", ":::writing{", "\n"],
        [],
    ),
    "open webui": (
        lambda text: open_webui.read({"messages": [{"role": "assistant", "content": text}]}),
        ["<details", ' type="reasoning"', ' type="tool_calls"', "</details>", *'<> a="&\n', "&gt;", "</summary>"],
        [
            lambda size: "<details" + " " * size,
            lambda size: '<details type="tool_calls"' + ' a="' * size + "></details>",
        ],
    ),
    "json": (
        lambda text: list(json_stream.items(io.BytesIO(json.dumps([text]).encode()), lambda size: None)),
        ["\\", "\ud800", "\udc00", "u", "d", "😀"],
        [],
    ),
    "search": (
        lambda text: (
            words.terms(text),
            excerpts.excerpt(text, words.sought("zebra 字 a"), 160),
            splitting.pieces(text),
            words.date_in(text),
        ),
        [*"a 字\u0301\u0316\u0640ﷺ1.", "ال", "لل", "May"],
        [lambda size: "a" + "\u0301\u0316" * (size // 2)],
    ),
    "a provider's refusal": (
        lambda text: failures._TOO_LONG.search(text),
        ["maximum", "tokens", "context", " "],
        [lambda size: "maximum tokens " * (size // 15)],
    ),
}


def random_text(marks, chance):
    """Return a function from a size to a text: up to three repeated runs, with other marks between them."""
    pieces = [
        ["".join(chance.choices(marks, k=chance.randint(1, 4))) for _ in "12"] for _ in range(chance.randint(1, 3))
    ]
    end = chance.choice(marks)
    return lambda size: "".join(once + run * (size // len(pieces) // len(run)) for once, run in pieces) + end


def seconds(work, text):
    began = time.thread_time()
    work(text)
    return time.thread_time() - began


def grows_too_quickly(work, text_of_size):
    short, long = text_of_size(SHORT), text_of_size(SHORT * TIMES)
    # Only a result that comes three times counts, since one can be a collection of garbage.
    return all(
        (taken := seconds(work, long)) > TOO_QUICK_TO_JUDGE and taken > MOST_GROWTH * seconds(work, short)
        for _ in range(3)
    )


@pytest.mark.parametrize("name", WORK)
def test_time_grows_no_faster_than_the_text(name):
    work, marks, known = WORK[name]
    chance = random.Random(13)
    texts = [*known, *(random_text(marks, chance) for _ in range(TEXTS))]
    assert [text(60) for text in texts if grows_too_quickly(work, text)] == []


def test_the_check_finds_quadratic_work():
    assert grows_too_quickly(
        lambda text: [text.count("b", start) for start in range(len(text))], lambda size: "a" * size
    )


def test_a_table_that_is_mostly_padding_is_shown_as_text():
    text = KNOWN_MARKDOWN[1](6000)
    assert len(markdown.render(text)) < 3 * len(text)
    assert "<table>" in markdown.render("|a|b|c|\n|-|-|-|\n" + "|a|\n" * 100)


def test_past_the_limit_a_text_is_plain_and_whole():
    html = markdown.render("**a**\n\n" + "word " * (markdown.MAX_CHARACTERS // 5) + "**<z>**")
    assert "<strong>a</strong>" in html
    assert html.endswith("word **&lt;z&gt;**</div>")


def test_code_that_a_lexer_cannot_finish_is_plain_and_is_tried_once(monkeypatch):
    slow = "```js\n" + "/* a\n" * 19_000 + "```"
    assert '<span class="' not in markdown.render(slow)
    assert '<span class="k' in markdown.render("```js\nreturn\n```")
    monkeypatch.setattr(code._colourer, "_ask", lambda job: pytest.fail("it was tried again"))
    assert markdown.render(slow).count("/* a") == 19_000


def test_code_is_coloured_again_after_its_process_has_died():
    markdown.render("```js\nlet a\n```")
    code._colourer._process.kill()
    code._colourer._process.wait()
    assert '<span class="k' in markdown.render("```js\nlet b\n```")
