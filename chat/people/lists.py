"""Reads a list of people, as CSV or a spreadsheet, into rows whose columns are known."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, pairwise

from django.utils.translation import gettext as _

from chat import limits
from chat.documents import extract, extracting, faults
from chat.documents.readers import text
from chat.documents.readers.found import Unreadable
from chat.errors import Refusal, TooLarge
from chat.people.headings import Column, column_of
from memory.values import clean

HEADER_WITHIN = 50  # rows
LINES_OF_A_ROW = 50
READ_SECONDS = 30
_SEPARATORS = ",;\t|"
_UNSEEN = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff\u00ad]")  # which come along with pasted text
_IDENTIFYING = {Column.USERNAME, Column.EMAIL, Column.NAME, Column.FIRST_NAME}

# A control code, or a symbol or a capital within a word.
_GARBLED = re.compile(r"[\x80-\x9f]|[a-zA-Z][‚„†‡ˆ‰‹•™¡¢£¤¥][a-z]|[a-z][‚‰‹ŠŽŸŒ]")

Cells = list[str]


class _Unclosed(Cells):
    """A line with a quotation mark that is not closed."""


@dataclass(frozen=True)
class Row:
    sheet: str  # empty unless several sheets have people
    number: int  # as a spreadsheet shows it
    values: dict[Column, str]
    groups: list[str]  # each of its cells that names any
    fault: str = ""


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # headings, and sheets that have no header


def read(data: bytes, name: str) -> Table:
    """Raises Refusal if the file is no list of people."""
    if len(data) > limits.LIST_BYTES:
        raise TooLarge(_("A list may be %(limit)s MB at most.") % {"limit": limits.LIST_BYTES // limits.MB})
    sheets = _sheets(data, name)
    headers = {sheet: header for sheet, rows in sheets.items() if (header := _header_of(rows)) is not None}
    if not headers:
        sentence = _("%(name)s has no header that Rawi knows. Name a column username, email or name.")
        raise Refusal(sentence % {"name": name}, "no_header")
    table = Table(ignored=[sheet for sheet, rows in sheets.items() if sheet not in headers and any(map(any, rows))])
    for sheet, header in headers.items():
        _read_sheet(table, sheet if len(headers) > 1 else "", sheets[sheet], header)
    table.ignored = list(dict.fromkeys(table.ignored))
    return table


def _sheets(data: bytes, name: str) -> dict[str, list[Cells]]:
    kind = extract.kind_of(data)
    try:
        if kind == "text":
            return {"": _split(_decoded(data, name))}
        if kind in ("zip", "old office"):
            found = extracting.cells(data, READ_SECONDS)
            return {clean(sheet): [list(map(_tidied, row)) for row in rows] for sheet, rows in found.items()}
    except Unreadable as fault:
        if str(fault) in ("encoding", "heavy"):
            raise faults.refusal(str(fault), name) from None
    except csv.Error:
        sentence = _("%(name)s has a quotation mark that is never closed, or a cell that is far too long.")
        raise Refusal(sentence % {"name": name}, "file_damaged") from None
    sentence = _("%(name)s cannot be read as a list. Save it as CSV, or as an unlocked file of Excel or LibreOffice.")
    raise Refusal(sentence % {"name": name}, "file_unsupported")


def _split(whole: str) -> list[Cells]:
    """Split by the separator that gives the fullest header. A title above it may hold any of them."""
    lines = io.StringIO(whole).readlines()

    def rows(separator: str) -> Iterator[Cells]:
        for cells in _records(lines, separator):
            yield type(cells)(map(_tidied, cells[: limits.LIST_COLUMNS]))

    def known_headings(separator: str) -> int:
        return max((len(_columns(cells)) for cells in islice(rows(separator), HEADER_WITHIN)), default=0)

    best = max(_SEPARATORS, key=known_headings)
    found = list(islice(rows(best), 10 * limits.LIST_ROWS + 1))  # with room for empty ones
    if len(found) > 10 * limits.LIST_ROWS:
        raise _too_many_rows()
    return found


def _records(lines: list[str], separator: str) -> Iterator[Cells]:
    """A quotation mark that is not closed spoils its own line, and not those after it."""
    read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    start = 0
    while start < len(lines):
        reader = read(lines[start : start + LINES_OF_A_ROW])
        cells, length = next(reader), reader.line_num
        if length > 1:
            try:
                next(read(lines[start : start + length], strict=True))
            except csv.Error:
                cells, length = _Unclosed(next(read([lines[start]]))), 1
        yield cells
        start += length


def _decoded(data: bytes, name: str) -> str:
    whole, encoding = text.decoded(data)
    if not encoding.startswith("utf") and _GARBLED.search(whole):
        sentence = _("%(name)s has garbled letters, as CSV for Macintosh or MS-DOS has. Save it as CSV UTF-8.")
        raise Refusal(sentence % {"name": name}, "file_encoding")
    return whole


def _tidied(cell: str) -> str:
    seen = unicodedata.normalize("NFC", _UNSEEN.sub("", clean(cell)))
    # A line break stays, since it parts groups, and elsewhere betrays a quotation mark that was not closed.
    lines = (" ".join(line.split()) for line in seen.splitlines())
    tidy = "\n".join(filter(None, lines))
    kept_as_text = re.fullmatch(r'="(.*)"|\'(.*[^\'])', tidy)  # as spreadsheets guard a number's leading zeros
    return (kept_as_text[1] or kept_as_text[2] or "") if kept_as_text else tidy


def _columns(header: Cells) -> dict[int, Column]:
    return {place: column for place, heading in enumerate(header) if heading and (column := column_of(heading))}


def _header_of(rows: list[Cells]) -> int | None:
    """Return the place of the row with the most headings. A line such as "Class: 7A" above it has fewer."""
    found = [_columns(cells) for cells in rows[:HEADER_WITHIN]]
    possible = [place for place, columns in enumerate(found) if _IDENTIFYING & set(columns.values())]
    return max(possible, key=lambda place: (not _is_a_form(rows[place]), len(found[place])), default=None)


def _is_a_form(cells: Cells) -> bool:
    """Say whether it has labels with their values, as in "Name:", "Ms Khan", "Class:", "7A"."""
    return any(label.endswith(":") and value and not value.endswith(":") for label, value in pairwise(cells))


def _read_sheet(table: Table, sheet: str, rows: list[Cells], header_place: int) -> None:
    header = rows[header_place]
    columns = _first_of_each(_columns(header))
    table.ignored += [heading for place, heading in enumerate(header) if heading and place not in columns]
    for number, cells in enumerate(rows[header_place + 1 :], start=header_place + 2):
        is_header_again = cells[: len(header)] == header  # as on each page of a printed list
        if is_header_again or not any(cells):
            continue
        if len(table.rows) == limits.LIST_ROWS:
            raise _too_many_rows()
        filled = [(column, cells[place]) for place, column in columns.items() if place < len(cells) and cells[place]]
        values: dict[Column, str] = {column: value for column, value in filled if column is not Column.GROUPS}
        groups = [value for column, value in filled if column is Column.GROUPS]
        fault = _("It has a quotation mark that is not closed.") if isinstance(cells, _Unclosed) else ""
        if surplus := list(filter(None, cells[len(header) :])):
            if columns.get(len(header) - 1) is Column.GROUPS:  # several, typed with no quotation marks
                groups += surplus
            else:
                fault = _("It has more cells than the header. Put quotation marks around one that holds a separator.")
        table.rows.append(Row(sheet, number, values, groups, fault))


def _first_of_each(columns: dict[int, Column]) -> dict[int, Column]:
    """Only groups may have several columns. Beside a first or a last name, a plain "Name" is the other."""
    lacking = {Column.FIRST_NAME, Column.LAST_NAME} - set(columns.values())
    if len(lacking) == 1:
        (other,) = lacking
        columns = {place: other if each is Column.NAME else each for place, each in columns.items()}
    kept: dict[int, Column] = {}
    for place, column in columns.items():
        if column is Column.GROUPS or column not in kept.values():
            kept[place] = column
    return kept


def _too_many_rows() -> Refusal:
    return TooLarge(_("A list may have %(limit)s rows at most.") % {"limit": f"{limits.LIST_ROWS:,}"})
