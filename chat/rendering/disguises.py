"""Hides from the Markdown parser the marks that a model meant as text, and helps it see those that it would miss.

Private-use characters stand in for them. All text is `restored` on its way out, so one inside code does no harm.
"""

import re

from chat.rendering import links

PIPE = "\ue0f2"
_TILDE = "\ue0f3"
_BRACKET = "\ue0f4"
_UNDERSCORE = "\ue0f5"
_LETTER = "\ue0f6"  # it stands for nothing, but the parser takes it for a letter

_OURS = re.compile("[\ue0f0-\ue0f8]")  # with those of maths.py and direction.py
_REFERENCE_TO_OURS = re.compile(r"&(?=#(?:x0*+e0f[0-8]|0*+575(?:8[4-9]|9[0-2]));)", re.I)
_ORIGINALS = str.maketrans({PIPE: "|", _TILDE: "~", _BRACKET: "[", _UNDERSCORE: "_", _LETTER: None})

_LONE_TILDE = re.compile(r"(?<![~\\])~(?!~)")  # "about", and never a strike
_UNESCAPED_UNDERSCORE = re.compile(r"(?<!\\)_")
# CommonMark sees no emphasis with punctuation on its inside and a letter on its outside. That suits languages which
# put spaces between words and particles.
_PUNCTUATION = r"[^\w\s*~\\]"
_WIDE_PUNCTUATION = r"[“”‘’\u3001-\u3003\u3008-\u301f\uff01-\uff0f\uff1a-\uff1f]"
_WIDE_QUOTATION_MARK = r"[“”‘’\u300a-\u300f]"  # a single star beside a bracket is more often a product
_NON_LATIN = r"[^\W\x00-\u024f]"
_INSIDE_OF_EMPHASIS = re.compile(
    rf"""(?<={_PUNCTUATION})(?=(?:\*{{2,3}}|~~){_NON_LATIN})                # closing: 50%**를
    | (?<={_WIDE_PUNCTUATION})(?=\*{{2,3}}[\w\ue0f0])                       # 注意：**a, or a formula
    | (?<={_WIDE_QUOTATION_MARK}|[：。！？])(?=\*\w)
    | (?<={_NON_LATIN}[:.!?])(?=\*\*[\w\ue0f0])
    | (?<=\w[:.!?])(?=\*\*[A-Z])                                            # Note:**Save
    | (?:(?<={_NON_LATIN}\*\*) | (?<={_NON_LATIN}\*\*\*) | (?<={_NON_LATIN}~~))(?={_PUNCTUATION})  # opening: 见**[
    | (?<=\w\*\*)(?={_WIDE_PUNCTUATION} | {_PUNCTUATION}{_NON_LATIN})
    | (?<=\w\*)(?={_WIDE_QUOTATION_MARK})""",
    re.X,
)
_DEFINITION = re.compile(r"^([ >]*+(?:[-*] )?)\[(?!\^)([^\[\]\n]{1,100})\]: *+<?([^\s>]++)", re.M)


def without_ours(text: str) -> str:
    return text if text.isascii() else _OURS.sub("", text)


def disguised(text: str) -> str:
    if "&#" in text:
        text = _REFERENCE_TO_OURS.sub(f"&{_LETTER}", text)
    if "~" in text:
        text = _LONE_TILDE.sub(_TILDE, text)
    if "*" in text or "~" in text:
        text = _INSIDE_OF_EMPHASIS.sub(_LETTER, text)
    if "://" in text:
        text = links.BARE_ADDRESS.sub(_with_underscores_hidden, text)
    if "]:" in text:
        text = _with_sources_shown(text)
    return text


def restored(text: str) -> str:
    return text if text.isascii() else text.translate(_ORIGINALS)


def _with_underscores_hidden(address: re.Match[str]) -> str:
    """Keep `/__init__.py` from turning bold. Those at its end may close emphasis around it."""
    kept = address[0].rstrip("_.,;:!?*")
    return _UNESCAPED_UNDERSCORE.sub(_UNDERSCORE, kept) + address[0][len(kept) :]


def _with_sources_shown(text: str) -> str:
    """Keep a line such as `[1]: Almanac` in sight, which the parser would take for a link's definition."""
    definitions = []

    def shown(line: re.Match[str]) -> str:
        margin, label, target = line.groups()
        if links.is_safe(target):
            if not label.isdigit():
                return line[0]
            definitions.append(f"[{label}]: <{target}>\n\n")  # so that `[1]` above still links
        return margin + _BRACKET + line[0][len(margin) + 1 :]

    body = _DEFINITION.sub(shown, text)
    return "".join(definitions) + body
