"""Table rows as models write them, with pipes inside their cells."""

import re

from chat.rendering.disguises import PIPE

MAX_MISSING_CELLS = 5000

_DELIMITER_ROW = re.compile(r"[ \t>|:-]++")
_HEADING = re.compile(r"[ >]*+#{1,6} [^|]*+$")
_PIPE = re.compile(r"(?<!\\)\|")
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3}+)(?!`)[^`]++\1(?!`)")


def with_whole_cells(text: str) -> str:
    """Disguise the pipes that would give a row more cells than its table has, since those cells would be dropped."""
    if "|" not in text:
        return text
    lines = text.split("\n")
    columns = 0
    for number, line in enumerate(lines):
        if _is_blank(line) or _HEADING.match(line):
            columns = 0
        elif columns:
            lines[number] = _with_surplus_joined(_with_code_whole(line, columns), columns)
        elif number and _is_delimiter_row(line):
            columns = len(_borders(line)) + 1
            lines[number - 1] = _with_code_whole(lines[number - 1], columns)
    return "\n".join(lines)


def are_mostly_padding(text: str) -> bool:
    """Say whether short rows under a wide header would be filled up to far more cells than were written."""
    if "|" not in text:
        return False
    missing = 0
    widest = 0
    for line in text.split("\n"):
        if _is_blank(line):
            widest = 0
        elif _is_delimiter_row(line):
            widest = max(widest, line.count("|"))
        missing += max(0, widest - len(_PIPE.findall(line))) if widest else 0
    return missing > MAX_MISSING_CELLS


def _is_blank(line: str) -> bool:
    return not line.strip(" \t>")


def _is_delimiter_row(line: str) -> bool:
    return "|" in line and "-" in line and bool(_DELIMITER_ROW.fullmatch(line))


def _borders(row: str) -> list[int]:
    """Return the places of the pipes that stand between two cells."""
    first = len(row) - len(row.lstrip(" \t>"))
    last = len(row.rstrip()) - 1
    return [pipe.start() for pipe in _PIPE.finditer(row) if first < pipe.start() < last]


def _with_code_whole(row: str, columns: int) -> str:
    if len(_borders(row)) < columns:
        return row
    return _CODE_SPAN.sub(lambda span: _PIPE.sub(PIPE, span[0]), row)


def _with_surplus_joined(row: str, columns: int) -> str:
    surplus = _borders(row)[columns - 1 :]
    if not surplus or not row[surplus[0] :].strip("| \t"):
        return row
    start, end = surplus[0], surplus[-1] + 1
    return row[:start] + _PIPE.sub(PIPE, row[start:end]) + row[end:]
