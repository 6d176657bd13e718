"""Excel's files: every sheet by name, and each row by its number."""

import io
import zipfile
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from chat import limits
from chat.documents.readers import cell_looks
from chat.documents.readers.cell_looks import Look, Place
from chat.documents.readers.found import Found, Unreadable, table_row

MOST_MERGED_ROWS = 1000


def read(data: bytes, media_type: str, archive: zipfile.ZipFile | None = None) -> Found:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    details = cell_looks.Workbook(archive) if archive else None
    sections = []
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet:
            remark = "" if about.visible == SheetVisibleEnum.Visible else " (hidden)"
            rows = _rows(_sheet(book, about.name), details.looks(about.name) if details else {})
            sections.append("\n".join([f"# Sheet: {about.name}{remark}", *rows]))
    paths = archive.namelist() if archive else []
    return {
        "media_type": media_type,
        "text": "\n\n".join(sections) if any("\n" in section for section in sections) else "",
        "gaps": {
            "formulas": bool(details and details.lacks_values),
            "pictures": sum(path.startswith("xl/drawings/drawing") for path in paths),
        },
    }


def read_cells(data: bytes) -> Found:
    """Return the visible sheets as rows of text, from row 1 on. It takes LibreOffice's files too."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {}
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            sheet = _sheet(book, about.name)
            last_row, last_column = sheet.end or (0, 0)
            if last_row > 2 * limits.LIST_ROWS or last_column >= limits.LIST_COLUMNS:
                raise Unreadable("heavy")
            rows = [list(map(_cell, values)) for values in sheet.to_python(skip_empty_area=False)]
            for (first, column), (last, _right) in sheet.merged_cell_ranges or ():
                for row in rows[first + 1 : last + 1]:  # as a class's name is, beside its pupils
                    row[column : column + 1] = rows[first][column : column + 1]
            sheets[about.name] = rows
    return {"sheets": sheets}


def _sheet(book: Any, name: str) -> Any:
    try:
        return book.get_sheet_by_name(name)
    except CalamineError as error:
        raise Unreadable("heavy" if "limit" in str(error) else "damaged") from None


def _rows(sheet: Any, looks: dict[Place, list[Look]]) -> list[str]:
    cells: dict[int, dict[int, str]] = defaultdict(dict)
    top, left = sheet.start or (0, 0)
    for row, values in enumerate(sheet.to_python(), start=top):
        if values.count("") < len(values):
            cells[row] = {column: _cell(value) for column, value in enumerate(values, start=left) if value != ""}
    for (row, column), own in looks.items():
        for look in own:
            with suppress(ValueError):  # a number's format, on what calamine took for a date
                cells[row][column] = look(cells[row].get(column, ""))
    # A label that is merged downward belongs to each of its rows.
    for (first, column), (last, _right) in sheet.merged_cell_ranges or ():
        for row in range(first + 1, min(last, first + MOST_MERGED_ROWS) + 1):
            cells[row][column] = cells[first].get(column, "")
    filled = {row: {column: text for column, text in found.items() if text} for row, found in sorted(cells.items())}
    left = min((column for found in filled.values() for column in found), default=0)
    return [
        f"Row {row + 1}: {table_row(found.get(column, '') for column in range(left, max(found) + 1))}"
        for row, found in filled.items()
        if found
    ]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as a spreadsheet shows
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value < timedelta())}{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"
    return str(value)
