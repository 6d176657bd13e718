"""Tells dollars that mean money, or a shell's variables, from those around a formula."""

import re

CONTEXT = 4  # characters that are looked at on each side

_LATEX = re.compile(r"\\[A-Za-z]|[\^_][{\w+*-]")
_SURELY_LATEX = re.compile(r"\\[A-Za-z]|\^|_\{|^_")
_MATHS_SIGN = re.compile(r"[\\^_=+<>]")
# Two terms with only a space between them, a word in brackets, bold text, or a script that formulas do not use.
_WORDS = re.compile(r"[\w)][,.;:!?]? \(?[^\W\d]|[^\W\d]{2} \d|\([A-Za-z]{3}|\*\*|[\u0400-\u1fff\u3000-\uffef]")
_TWO_WORDS = re.compile(r"[^\W\d]{2},? [^\W\d]{2}")
_WORD = re.compile(r"[^\W\d]{2}|[\u0400-\u1fff\u3000-\uffef]")
_LONE_WORD = re.compile(r"(?!d[xyzt]$)[a-z]{2,}|[\W_]*")
_ORDINAL_OR_PLURAL = re.compile(r"(?:st|nd|rd|th|s)\b")
_ENDS_IN_AMOUNT = re.compile(r"\d\s?\Z")
_BEGINS_WITH_AMOUNT = re.compile(r"\s?\d")
_ROWS_OR_WORDS = re.compile(r"\n[ \t]*+(?:\||[-*] |\d++\. )|\s[^\W\d]{2,}+\s")
_NEXT_ROW = re.compile(r"\|[ \t]*+\n[ \t]*+\|")
_DANGLING = tuple("-–—/,;:(~+=|")


def lies_between_prices(before: str, between: str, after: str) -> bool:
    """Say whether the text between two single dollars is no formula. "$5 or $10" has none, and "$1 - p$" is one."""
    is_padded = between != between.strip()
    begins_a_name = (_is_in_a_word(after[:1]) or after[:1] == "{") and not _ORDINAL_OR_PLURAL.match(after)
    if _is_in_a_word(before[-1:]) or begins_a_name:  # US$5 and $HOME/$USER, but also H$_2$O
        return is_padded or not _SURELY_LATEX.search(between) or bool(_TWO_WORDS.search(between))
    if is_padded:
        return _lies_between_spaced_prices(before, between, after)
    if not between[0].isdigit():
        return between.endswith("/") or between.startswith((")", "/"))  # Price ($), and ($/kg)
    return not _LATEX.search(between) and (between.endswith(_DANGLING) or _reads_as_words(between))


def lies_between_price_bands(between: str) -> bool:
    """`$$` also rates a restaurant. What lies between two is then rows, items or words, with no sign of mathematics."""
    margins_cut = between.strip(" \t>")
    if margins_cut.startswith("\n") and margins_cut.endswith("\n"):  # each has a line to itself
        return False
    if _NEXT_ROW.search(between):
        return "\\" not in between
    return bool(_ROWS_OR_WORDS.search(between)) and not _MATHS_SIGN.search(between)


def _lies_between_spaced_prices(before: str, between: str, after: str) -> bool:
    inner = between.strip()
    if _SURELY_LATEX.search(inner):
        return bool(_TWO_WORDS.search(inner)) and "\\" not in inner
    is_padded_evenly = between[0].isspace() and between[-1].isspace()
    has_only_variables = not _WORD.search(inner)
    is_algebra = has_only_variables and inner[:1].isalpha() and _MATHS_SIGN.search(inner)  # Step 1 $ x + y $
    touches_an_amount = (_ENDS_IN_AMOUNT.search(before) and not is_algebra) or _BEGINS_WITH_AMOUNT.match(after)
    if not is_padded_evenly or touches_an_amount or _LONE_WORD.fullmatch(inner) or " | " in between[:3]:
        return True
    return inner.endswith(_DANGLING[:-1]) or (_reads_as_words(inner) and not has_only_variables)


def _reads_as_words(text: str) -> bool:
    pattern = _TWO_WORDS if _MATHS_SIGN.search(text) else _WORDS
    return bool(pattern.search(text))


def _is_in_a_word(character: str) -> bool:
    return character.isascii() and character.isalnum()
