"""LibreOffice's texts, slides and spreadsheets."""

import posixpath
import zipfile
from typing import Any

from chat.documents.readers import archives, mathml
from chat.documents.readers.archives import attribute, child, name_of
from chat.documents.readers.found import SYMBOL_FONT, Found, Unreadable, lowered, raised, struck, table_row
from chat.documents.readers.numbering import LETTER_STYLES, spelt

MOST_REPEATS = 256

_STAND_INS = {"tab": "\t", "line-break": "\n"}
_STAND_INS |= dict.fromkeys(["tracked-changes", "note-citation", "creator", "date", "binary-data", "forms"], "")


def read(archive: zipfile.ZipFile, media_type: str) -> Found:
    if archives.xml(archive, "META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
        raise Unreadable("locked")
    content, styles = (archives.xml(archive, path) for path in ("content.xml", "styles.xml"))
    body = child(content, "body")
    reader = _Reader(archive, content, styles)
    drawn = [frame for frame in body.iter("{*}frame") if {"image", "object"} & set(map(name_of, frame))]
    pictures = sum(not reader.formula(child(frame, "object")) for frame in drawn)
    found: Found = {"media_type": media_type, "gaps": {"pictures": pictures}}
    if slides := body.findall("{*}presentation/{*}page"):
        return found | {"pages": [reader.text(slide).strip() for slide in slides]}
    if sheets := body.findall("{*}spreadsheet/{*}table"):
        return found | {"text": "\n\n".join(map(reader.sheet, sheets))}
    margins = [(name_of(each).title(), reader.text(each).strip()) for each in styles.iter("{*}header", "{*}footer")]
    sections = [reader.text(body).strip(), *(f"({kind}: {text})" for kind, text in dict.fromkeys(margins) if text)]
    return found | {"text": "\n\n".join(sections)}


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, *roots: Any) -> None:
        self._archive = archive
        self._looks = {attribute(each, "name"): each for root in roots for each in root.iter("{*}style")}
        self._lists = {attribute(each, "name"): each for root in roots for each in root.iter("{*}list-style")}
        self._outline = next((each for root in roots for each in root.iter("{*}outline-style")), None)
        self._headings: list[int] = []
        self._items: list[int] = []  # the number of the open item at each level
        self._list_style: Any = None
        self._last_numbers: dict[str, int] = {}  # by style, for a list that carries on

    def text(self, element: Any) -> str:
        name = name_of(element)
        match name:
            case "s":
                return " " * min(int(attribute(element, "c", "1")), MOST_REPEATS)
            case "p":
                return f"{self._styled(element)}\n"
            case "h":
                return f"{self._heading_label(element)} {self._styled(element)}\n".lstrip()
            case "span":
                return self._styled(element)
            case "list":
                return self._list(element)
            case "object":
                return f" {self.formula(element)} "
            case "table-row":
                return table_row(self._cells(element)) + "\n"
            case "note" | "annotation" | "text-box" | "notes" if name != "text-box" or self._is_in_a_line(element):
                kind = {"annotation": "Comment", "text-box": "Text box"}.get(name, "Note")
                return f" ({kind}: {text}) " if (text := self._inside(element).strip()) else ""
        return _STAND_INS[name] if name in _STAND_INS else self._inside(element)

    def formula(self, embedded: Any) -> str:
        """Return an embedded object as text, if it is a formula."""
        path = posixpath.normpath(f"{attribute(embedded, 'href', 'none')}/content.xml")
        root = archives.xml(self._archive, path)
        return mathml.written(root) if name_of(root) == "math" else ""

    def sheet(self, table: Any) -> str:
        lines = [f"# Sheet: {attribute(table, 'name')}"]
        number = 1
        for row in table.iter("{*}table-row"):
            repeats = int(attribute(row, "number-rows-repeated", "1"))
            if cells := table_row(self._cells(row)).rstrip(" |"):
                lines += [f"Row {number + repeat}: {cells}" for repeat in range(min(repeats, MOST_REPEATS))]
            number += repeats
        return "\n".join(lines)

    def _cell(self, cell: Any) -> str:
        """Return what is shown, except that a date is written so that its day and month cannot be confused."""
        return attribute(cell, "date-value").removesuffix("T00:00:00").replace("T", " ") or self._inside(cell)

    def _inside(self, element: Any) -> str:
        if name_of(element) not in ("p", "h") and not self._is_in_a_line(element):  # where space only indents the XML
            return "".join(map(self.text, element))
        return (element.text or "") + "".join(self.text(each) + (each.tail or "") for each in element)

    def _is_in_a_line(self, element: Any) -> bool:
        return next(element.iterancestors("{*}p", "{*}h"), None) is not None

    def _styled(self, element: Any) -> str:
        text = self._inside(element)
        look = child(self._looks.get(attribute(element, "style-name")), "text-properties")
        if attribute(look, "font-name").rstrip("0123456789") == "Symbol":
            text = text.translate(SYMBOL_FONT)
        position = attribute(look, "text-position", "0").split()[0]
        if position.startswith(("sub", "-")):
            text = lowered(text)
        elif position not in ("0", "0%"):
            text = raised(text)
        return text if attribute(look, "text-line-through-style", "none") == "none" else struck(text)

    def _cells(self, row: Any) -> list[str]:
        cells: list[str] = []
        spanned = 0
        for cell in row:
            is_covered = name_of(cell) == "covered-table-cell"
            for _repeat in range(min(int(attribute(cell, "number-columns-repeated", "1")), MOST_REPEATS)):
                cells.append((cells[-1] if spanned > 0 else "(as above)") if is_covered else self._cell(cell))
                spanned = spanned - 1 if is_covered else int(attribute(cell, "number-columns-spanned", "1")) - 1
        return cells

    def _heading_label(self, heading: Any) -> str:
        if self._items:  # it has its list's number
            return ""
        depth = min(int(attribute(heading, "outline-level", "1")), 10)
        self._headings = (self._headings + [0] * depth)[:depth]
        self._headings[-1] += 1
        return _label(self._outline, self._headings)

    def _list(self, element: Any) -> str:
        style_name = attribute(element, "style-name")
        is_outermost = not self._items
        if is_outermost:
            self._list_style = self._lists.get(style_name)
        carries_on = attribute(element, "continue-numbering") == "true" or attribute(element, "continue-list")
        start = int(attribute(_level(self._list_style, len(self._items) + 1), "start-value", "1"))
        self._items.append(self._last_numbers.get(style_name, 0) if carries_on and is_outermost else start - 1)
        lines = []
        for item in element:
            is_numbered = name_of(item) == "list-item" and len(item) and name_of(item[0]) != "list"
            if is_numbered:
                self._items[-1] = int(attribute(item, "start-value", str(self._items[-1] + 1)))
            label = f"{_label(self._list_style, self._items) or '-'} " if is_numbered else ""
            lines.append(label + self._inside(item))
        last = self._items.pop()
        if is_outermost:
            self._last_numbers[style_name] = last
        return "".join(lines)


def _level(style: Any, depth: int) -> Any:
    return next((each for each in (() if style is None else style) if attribute(each, "level") == str(depth)), None)


def _label(style: Any, numbers: list[int]) -> str:
    level = _level(style, len(numbers))
    if not attribute(level, "num-format"):
        return ""
    kinds = [attribute(_level(style, depth + 1), "num-format") for depth in range(len(numbers))]
    written = [spelt(max(1, number), LETTER_STYLES.get(kind, "")) for number, kind in zip(numbers, kinds, strict=True)]
    shown = written[-int(attribute(level, "display-levels", "1")) :]
    return attribute(level, "num-prefix") + ".".join(shown) + attribute(level, "num-suffix")
