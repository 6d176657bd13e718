"""Spreadsheets: every sheet by name, and each row by its number."""

import io
import re
import zipfile
from datetime import datetime, time
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from chat.documents.readers.found import Found, table_row

_FORMULA_WITHOUT_VALUE = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_SHEET_PATH = re.compile(r"xl/worksheets/[^/]+\.xml")


def read(data: bytes, media_type: str, archive: zipfile.ZipFile | None = None) -> Found:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sections = []
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet:
            remark = "" if about.visible == SheetVisibleEnum.Visible else " (hidden)"
            sections.append("\n".join([f"# Sheet: {about.name}{remark}", *_rows(book.get_sheet_by_name(about.name))]))
    paths = archive.namelist() if archive else []
    sheets = (archive.read(path) for path in paths if archive and _SHEET_PATH.fullmatch(path))
    return {
        "media_type": media_type,
        "text": "\n\n".join(sections) if any("\n" in section for section in sections) else "",
        "gaps": {
            "formulas": any(map(_lacks_values, sheets)),
            "pictures": sum(path.startswith(("xl/media/", "xl/charts/chart", "Pictures/")) for path in paths),
        },
    }


def _lacks_values(sheet: bytes) -> bool:
    """Say whether a program wrote formulas that no spreadsheet has worked out. A formula's empty text is a value."""
    cells = (
        sheet[sheet.rfind(b"<c ", 0, found.start()) : found.end()] for found in _FORMULA_WITHOUT_VALUE.finditer(sheet)
    )
    return any(b't="str"' not in cell for cell in cells)


def _rows(sheet: Any) -> list[str]:
    if sheet.start is None:
        return []
    lines = []
    for number, row in enumerate(sheet.to_python(), start=sheet.start[0] + 1):
        cells = list(map(_cell, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            lines.append(f"Row {number}: {table_row(cells)}")
    return lines


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as a spreadsheet shows
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
