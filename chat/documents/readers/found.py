"""What a reader makes of a file."""

from collections.abc import Callable, Iterable
from typing import TypedDict

Progress = Callable[[float], None]  # given the share that is done


class Unreadable(Exception):
    """Its one argument is a key of chat.documents.faults.SENTENCES."""


class Picture(TypedDict):
    data: str  # base64
    media_type: str
    tokens: int


class Gaps(TypedDict, total=False):
    """What a file holds that its text does not."""

    scans: list[int]  # pages
    pictures: int
    formulas: bool  # whose values the file does not hold


class Found(TypedDict, total=False):
    media_type: str
    text: str  # of a format that has no pages
    title: str  # of a web page
    pages: list[str]
    picture: Picture  # of a file that is an image
    scans: dict[str, Picture]  # by page
    encoding: str  # unless it is UTF-8
    gaps: Gaps
    sheets: dict[str, list[list[str]]]  # by name, if a spreadsheet's cells were asked for


RAISED_DIGITS = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
# The Symbol font draws these letters for those that are typed: 5 μg is stored as "5 mg".
SYMBOL_FONT = str.maketrans("abgdezhqiklmnxoprstufcywDGQLPSFYW£³´¥®»¹", "αβγδεζηθικλμνξοπρστυφχψωΔΓΘΛΠΣΦΨΩ≤≥×∞→≈≠")


def table_row(cells: Iterable[str]) -> str:
    """Write a row on one line, with its empty cells, so that every value stays in its column."""
    return " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells)


def raised(text: str) -> str:
    return f"^({text})" if text.strip() else text


def lowered(text: str) -> str:
    return f"_({text})" if text.strip() else text


def struck(text: str) -> str:
    return f"~~{text}~~" if text.strip() else text
