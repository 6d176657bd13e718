"""Markdown and LaTeX that are not quite standard, but that models write every day."""

import html
import random
import re
from pathlib import Path

import pytest

from chat.rendering.markdown import render
from tests.unit.test_markdown import streamed

FORMULAS = (Path(__file__).parent / "data" / "formulas.txt").read_text().splitlines()
README = "# Tide\n\n```{}\nmake install\n```\n\nRun it."


def inside(tag, text):
    """The text of each such element."""
    found = re.findall(rf"<{tag}\b[^>]*>(.*?)</{tag}>", render(text), re.S)
    return [html.unescape(re.sub("<[^>]*>", "", content)) for content in found]


@pytest.mark.parametrize(
    ("text", "tag", "expected"),
    [
        ("**注意：**先保存。叫做**“快照”**的功能", "strong", ["注意：", "“快照”"]),
        ("これは**「重要」**です。**50%**를, **(주)**는", "strong", ["「重要」", "50%", "(주)"]),
        ("使用**`pip`**安装，见**[文档](https://a.org)**即可", "strong", ["pip", "文档"]),
        ("例如：**重点**和**“其他”**。", "strong", ["重点", "“其他”"]),
        ('قال و**"النص"** هنا', "strong", ['"النص"']),
        ("**价格:**100元，使用API**(重要)**吧", "strong", ["价格:", "(重要)"]),
        ("**答案：**$x=1$", "strong", ["答案："]),
        ("总价=单价*（1+税率）*数量\n\n5*（3+2）*4", "em", []),
        ("s/[^0]//g and &#xe0f0;0&#57585; $x$", "p", ["s/[^0]//g and &#xe0f0;0&#57585; x"]),
        ("**Note:**Save first", "strong", ["Note:"]),
        ("这是*“强调”*的和~~“删除”~~的", "em", ["“强调”"]),
        ("a*(b)*c\n\n2**(n)**3", "p", ["a*(b)*c", "2**(n)**3"]),
        ("`提醒：**出` ~a", "code", ["提醒：**出"]),
        ("(~$3) or (~$25), 3~5 or 6~8, ~/a and ~/b~, but ~~gone~~", "del", ["gone"]),
    ],
)
def test_emphasis(text, tag, expected):
    assert inside(tag, text) == expected
    assert not re.search("[\ue000-\uf8ff]", render(text))


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("打开 https://a.org/form，再提交", "https://a.org/form"),
        ("（https://a.org/x）。", "https://a.org/x"),
        ("https://a.org/docsをご覧ください", "https://a.org/docs"),
        ("https://a.org에서 확인", "https://a.org"),
        ("见 https://zh.a.org/wiki/北京。", "https://zh.a.org/wiki/北京"),
        ("راجع https://ar.a.org/wiki/عمان،ثم", "https://ar.a.org/wiki/عمان"),
        ("见 https://zh.a.org/wiki/C语言。", "https://zh.a.org/wiki/C语言"),
        ("https://ja.a.org/wiki/Goをご覧ください", "https://ja.a.org/wiki/Go"),
        (r"[it](https://a.org/a\_b)", "https://a.org/a_b"),
        ("See https://a.org/wiki/Go_(game).", "https://a.org/wiki/Go_(game)"),
        ("(see https://a.org/wiki/Go_(game))", "https://a.org/wiki/Go_(game)"),
        ("(https://a.org/x), then", "https://a.org/x"),
        ("https://a.org/pkg/__init__.py?a=1&b=~2", "https://a.org/pkg/__init__.py?a=1&b=~2"),
        ("_at https://a.org/a_b_", "https://a.org/a_b"),
        ("[it](https://a.org/~me/a_b)", "https://a.org/~me/a_b"),
    ],
)
def test_where_an_address_ends(text, address):
    assert [html.unescape(found) for found in re.findall('href="(.*?)"', render(text))] == [address]


def test_footnotes_and_lists_of_sources_stay_in_sight():
    notes = "Opened.[^1][^old] Not [^a-z].\n\n[^1]: Archive\n[^old]: https://a.org/b"
    assert inside("sup", notes) == ["1", "old", "1", "old"]
    assert inside("p", notes) == ["Opened.1old Not [^a-z].", "Archive", "https://a.org/b"]
    sources = "See [1].\n\n[1]: https://a.org\n[2]: Almanac"
    assert inside("p", sources) == ["See 1.", "[1]: https://a.org[2]: Almanac"]
    assert inside("a", "See [the map][m].\n\n[m]: https://a.org") == ["the map"]


@pytest.mark.parametrize(
    ("outer", "content"),
    [
        ("markdown", README.format("bash")),
        ("md", README.format("")),
        ("", README.format("bash") + "\n\n```py\nx\n```"),
        ("python", '"""\n```python\nf()\n```\n"""'),
    ],
)
def test_a_fenced_file_may_hold_fences(outer, content):
    text = f"Here:\n\n```{outer}\n{content}\n```\n\nAnd a **licence**?\n\n```sh\nls\n```\n"
    assert inside("pre", text) == [content, "ls"]
    assert inside("strong", text) == ["licence"]
    if outer.startswith("m"):
        assert streamed(text, random.Random(0))[0][-1] == render(text)


def test_fences_that_only_follow_each_other_stay_apart():
    assert inside("pre", "```md\n# A\n\n```\nThen:\n\n```\nb\n```") == ["# A\n", "b"]
    assert inside("pre", "```md\n# A\n```\n\n```sh\nb\n```") == ["# A", "b"]
    assert inside("pre", "```\n```python\n```\nClose it with:\n```\nx\n```\nDone") == ["```python", "x"]
    assert inside("pre", "- a\n  ```sh\n  ls\n\nThen:\n\n```py\nx\n```\n\n```\ny\n```")[1:] == ["x", "y"]


@pytest.mark.parametrize(
    "text",
    [
        "```go\nf {\n\t\tx\t// y\n}\n```",
        "```robotframework\nf {\n\t\tx\t// y\n}\n```",
        " ```go\nf {\n\t\tx\t// y\n}\n ```",
        "1. Write:\n   ```go\n   f {\n\t\tx\t// y\n   }\n   ```",
        "1. Write:\n   ```go\n   f {\n   \t\tx\t// y\n   }\n   ```",
    ],
)
def test_code_keeps_its_tabs(text):
    assert inside("pre", text) == ["f {\n\t\tx\t// y\n}"]


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("| `ls | wc` | counts |", ["ls | wc", "counts"]),
        ("`a || b` | `x | y`", ["a || b", "x | y"]),
        (r"| `a \| b` | or |", ["a | b", "or"]),
        ("| $|x|$ | size |", ["|x|", "size"]),
        ("| chance | P(A|B) of it |", ["chance", "P(A|B) of it"]),
        ("| ` | ` |", ["`", "`"]),
        ("| a | b | |", ["a", "b"]),
    ],
)
def test_a_pipe_inside_a_cell_loses_nothing(row, cells):
    assert inside("td", f"| `x|y` | z |\n|---|---|\n{row}") == cells


@pytest.mark.parametrize(
    ("table", "cells"),
    [
        ("| Price ($) | Cost ($) |\n|-|-|\n|1|2|", ["1", "2"]),
        ("| Tea ($/kg) | Salt ($/kg) |\n|-|-|\n|1|2|", ["1", "2"]),
        ("|a|b|\n|-|-|\n| $$ | 4+ |\n| $$ | 3+ |", ["$$", "4+", "$$", "3+"]),
        ("|a|\n|-|\n|1|\n# Wider\n|a|b|\n|-|-|\n|2|3|", ["1", "2", "3"]),
    ],
)
def test_a_table_keeps_its_cells(table, cells):
    assert inside("td", table) == cells


@pytest.mark.parametrize(
    "text",
    [
        *("$$\n|x - y|\n$$", "$$\nf(x) dx\n$$", "$ (a, b) $", "$ dx $", "Step 1 $ x + y $", "$2(ab)$"),
        "A[^1]\n\n[^1]: B\n\n    So $x^2$.",
        *("$1 - p$", "$2a - b$", "the $n$th", "$(n+1)$st", "$2x$", "$5$", "$1, 2, 3$", "$0^+$", "$2 + 2 = 4$"),
        *("H$_2$O", r"5$\times$3", r"3 $\mu$m", "$5 and $x$", "设$x$为", "$a - 5$."),
        *(r"$ \pi r^2 $", "$ r = 3 $", "$ x $", "$ f(x) $", "$ a + b $", "$ |x| $", "$ F = m a $", r"step 2 $ \to $ 3"),
        *(r"\begin{align*} a &= b \end{align*}", "\\begin{pmatrix}\na \\\\\nb\n\\end{pmatrix}"),
        *(r"\[\begin{cases} a \\[2mm] b \end{cases}\]", r"$$a \\[1ex] b$$", r"\(\begin{matrix} a \\(b) \end{matrix}\)"),
    ],
)
def test_this_holds_one_formula(text):
    (formula,) = inside("math", text)
    assert not re.search(r"\\|\$|mm|ex", formula)
    assert streamed(text, random.Random(0))[0][-1] == render(text)


@pytest.mark.parametrize(
    "text",
    [
        *("5 $ or 8 $", "5$ or 8$", "5 $ - 8 $", "5 $ + 3 $ = 8 $", "$ 5 + $ 3 = $ 8", "$5 + $3", "$5k-$10k", "$5/$10"),
        *("$4 e R$ 5", "from $ 5 to $ 8", "use $ or $ here", "$5，约合$ 8", "$5 a day, or 30$", "| $ | $ |"),
        *(
            "$HOME/$USER",
            "$a + $b",
            "$(pwd)/$(id)",
            "${a}${b}",
            "$x = $y",
            "$my_a and $my_b",
            "$a_b/$c_d",
            "$5 for each m^2, or US$7",
        ),
        r"\begin{itemize} \end{itemize}",
    ],
)
def test_this_holds_none(text):
    assert inside("p", text) == [text]


@pytest.mark.parametrize("latex", FORMULAS)
def test_a_formula_is_drawn_or_shown_as_it_was_written(latex):
    written = f"$${latex}$$"
    if latex.startswith((r"\ce", r"\newcommand")):
        assert inside("code", written) == [written]
    else:
        (drawn,) = inside("math", written)
        assert "\\" not in drawn


@pytest.mark.parametrize(
    ("latex", "marks"),
    [
        (r"a \not= b", ["(≠|=\u0338)"]),
        (r"\cancel{2} \boxed{x} \overline{y}", ["updiagonalstrike", "boxed", "overline"]),
        (r"\begin{array}{c|c} a & b \\ \hline c & d \\ \hline \end{array}", ["rule-right", "rule-top", "rule-bottom"]),
        (r"\begin{aligned} a &= b \end{aligned}", ['"right tight-right"', '"left tight-left"']),
        (r"a = b \\ c = d", ["<mtr>.*<mtr>"]),
        (r"50% + x", ["%.*x"]),
    ],
)
def test_what_carries_meaning_is_kept(latex, marks):
    assert [mark for mark in marks if not re.search(mark, render(f"$${latex}$$"))] == []


@pytest.mark.parametrize(
    "text",
    [
        "أحب C# و Visual C++ عند -5 لا كوفيد-19",
        "- لغة برمجة حديثة\n- C#\n- لغة Visual C++\n- و-5",
        "| لغة | أخرى | رقم |\n|-|-|-|\n| C# | Visual C++ | -5 |",
    ],
)
def test_symbols_keep_their_side_among_arabic_words(text):
    assert inside("bdi", text) == ["C#", "Visual C++", "-5"]


def test_what_needs_no_help_gets_none():
    assert inside("bdi", "استخدم معيار C++17 بنسبة 5%-10% عند 20°-30°") == []


def test_english_needs_no_such_help():
    assert inside("bdi", "مرحبا\n\nI like C# at -5.") == []
