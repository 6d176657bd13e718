import random
import re

import pytest

from chat.rendering.growing import GrowingMarkdown
from chat.rendering.markdown import render

ANSWER = """# Plan 😀

Some **bold** and `code`, a [link](https://example.org) and \\(x^2\\).

1. one

2. two
   - nested

| a | b |
|---|--:|
| 1 | 2 |

```python
x = 1

print(x)
```

$$
a + b
$$

> مرحبا بالعالم

The end.
"""


def streamed(text, chance):
    """What a page shows after each batch, and how many characters of HTML were sent."""
    growing, blocks, frames, size, at = GrowingMarkdown(), {}, [], 0, 0
    while at < len(text):
        at += chance.randrange(1, 12)
        for change in growing.changes(text[:at], done=at >= len(text)):
            kept = blocks.get(change["block"], "").encode("utf-16-le")[: 2 * change["keep"]].decode("utf-16-le")
            blocks[change["block"]], size = kept + change["html"], size + len(change["html"])
        frames.append("".join(blocks[n] for n in sorted(blocks)))
    return frames, size


@pytest.mark.parametrize("seed", range(40))
def test_streaming_ends_as_the_whole_and_never_shows_half_written_markup(seed):
    frames, _ = streamed(ANSWER, random.Random(seed))
    assert frames[-1] == render(ANSWER)
    for frame in frames:
        assert not re.search(r"\*|`|\]\(|\||\\\(|\$\$|#", re.sub("<[^>]*>", "", frame)), frame


@pytest.mark.parametrize("line", ["- an item of a list\n", "| a | b |\n", "total = total + 1\n", "plain words "])
def test_bytes_sent_grow_with_the_block_and_no_faster(line):
    opening = {"|": "| x | y |\n|-|-|\n", "t": "```python\n"}.get(line[0], "")
    short, long = (streamed(opening + line * count, random.Random(0))[1] for count in (15, 150))
    assert long <= 12 * short


@pytest.mark.parametrize(
    "text", ["**$1.50** or $4", "R$ 12,29 e R$ 15,83", "$5-$10", "US$5 and US$7", "`$x$`", r"\$x$", "$4 or R$ 5"]
)
def test_prices_and_code_are_not_mathematics(text):
    assert "<math" not in render(text)
    assert "$" in render(text)


@pytest.mark.parametrize(
    "text",
    [
        "| a | b |\n|-|-|\n| A | $$ |\n| B | $$$ |\n| C | $$ |",
        "- **One**: $$\n- **Two**: $$",
        "One ($$) and two ($$)",
        "Expect $$ or at most $$ a head",
        "It costs $5 (US$) and more",
    ],
)
def test_price_bands_are_not_mathematics(text):
    assert render(text).count("$") == text.count("$")
    assert streamed(text, random.Random(0))[0][-1] == render(text)


@pytest.mark.parametrize("name", ["aligned", "align", "align*", "split", "cases"])
def test_formulas_of_several_lines(name):
    html = render(rf"$$\begin{{{name}}} a &< b \\ c &= \text{{ < 5}} \end{{{name}}}$$")
    assert html.count("<mtr>") == 2
    assert html.count("&lt;") == 2
    assert "&amp;" not in html


def test_a_price_does_not_break_bold_text():
    assert render("**$1.50** or $4") == '<p dir="ltr"><strong>$1.50</strong> or $4</p>'


@pytest.mark.parametrize(
    ("text", "display"),
    [
        (r"\(x^2\)", "inline"),
        ("$x^2$", "inline"),
        (r"\[x^2\]", "block"),
        ("$$\nx^2\n$$", "block"),
        ("$2x^2$", "inline"),
    ],
)
def test_mathematics(text, display):
    assert re.search(f'<math display="{display}">.*<msup><mi>x</mi><mn>2</mn></msup>', render(text))


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "a <img src=x onerror=alert(1)>",
        "[a](javascript:alert(1))",
        "![a](https://example.org/pixel.png)",
        '```"><script>\nx\n```',
        r"$\text{<img src=x onerror=alert(1)>}$",
        r"$\href{javascript:alert(1)}{x}$",
        '<button data-do="delete">x</button>',
    ],
)
def test_model_output_runs_and_loads_nothing(text):
    assert not re.search(r'<(script|img)|<[^>]* (on\w+|src|data-do)=|href="(?!https://)', render(text))


def test_direction_goes_by_the_dominant_script():
    html = render("Django هو إطار عمل رائع.\n\n- عنصر\n\n```\nاطبع\n```\n\nThe word سلام means peace.")
    assert re.findall(r'<(\w+)[^>]* dir="(\w+)"', html) == [("p", "rtl"), ("ul", "rtl"), ("div", "ltr"), ("p", "ltr")]


def test_deep_nesting_is_flattened():
    assert render(">" * 50_000 + " deep").count("<blockquote") <= 41


def test_a_sources_label_does_not_turn_a_short_arabic_paragraph():
    assert 'dir="rtl"' in render("المد [wf3a7d5].")
