"""What a cell of an .xlsx shows beyond its value: an error, a percentage, a power, struck text or a comment."""

import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from lxml import etree

from chat.documents.readers import archives
from chat.documents.readers.archives import attribute, child, setting
from chat.documents.readers.found import lowered, raised, struck

Place = tuple[int, int]  # row and column, from 0
Look = Callable[[str], str]  # from the cell's plain text

_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_CURRENCY = re.compile(r'\[\$([^\]-]+)|(?<!\[)([$€£¥₹])|"([A-Z]{3})"')


class Workbook:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.lacks_values = False  # whether some formula was never worked out
        links = self._links("xl/workbook.xml")
        sheets = archives.xml(archive, "xl/workbook.xml").iter("{*}sheet")
        self._paths = {sheet.get("name"): links.get(attribute(sheet, "id"), "") for sheet in sheets}
        strings = enumerate(archives.xml(archive, "xl/sharedStrings.xml"))
        self._rich = {str(index): _rich_text(each) for index, each in strings if child(each, "r") is not None}
        styles = archives.xml(archive, "xl/styles.xml")
        formats = _BUILT_IN_FORMATS | {
            each.get("numFmtId"): each.get("formatCode") for each in styles.iter("{*}numFmt")
        }
        fonts = styles.findall("{*}fonts/{*}font")
        struck_fonts = {str(index) for index, font in enumerate(fonts) if _is_struck(font)}
        kinds = dict(enumerate(styles.iterfind("{*}cellXfs/{*}xf")))
        self._numbers = {
            str(index): _number_look(formats.get(each.get("numFmtId"), "")) for index, each in kinds.items()
        }
        self._struck = {str(index) for index, each in kinds.items() if each.get("fontId") in struck_fonts}

    def looks(self, sheet: str) -> dict[Place, list[Look]]:
        looks: dict[Place, list[Look]] = defaultdict(list)
        path = self._paths.get(sheet, "")
        if not path.endswith(".xml") or path not in self._archive.NameToInfo:
            return looks
        for _event, cell in etree.iterparse(self._archive.open(path), tag="{*}c", resolve_entities=False):
            if cell.get("r") and (own := self._looks_of(cell)):
                looks[_place(cell.get("r"))] = own
            cell.clear()
        for linked in self._links(path).values():
            for comment in archives.xml(self._archive, linked).iter("{*}comment") if "comments" in linked else ():
                looks[_place(comment.get("ref"))].append(_followed_by(f" (Comment: {_rich_text(comment)})"))
        return looks

    def _looks_of(self, cell: Any) -> list[Look]:
        kind, style, value = cell.get("t", "n"), cell.get("s"), cell.findtext("{*}v")
        self.lacks_values |= not value and kind == "n" and child(cell, "f") is not None
        looks: list[Look] = []
        if kind == "e":
            looks.append(lambda _text: value or "")
        elif kind == "s" and value in self._rich:
            looks.append(lambda _text: self._rich[value])
        elif kind == "inlineStr" and child(cell, "is/r") is not None:
            rich = _rich_text(cell)
            looks.append(lambda _text: rich)
        elif kind == "n" and value and (look := self._numbers.get(style)):
            looks.append(look)
        return [*looks, struck] if style in self._struck else looks

    def _links(self, path: str) -> dict[str, str]:
        folder, name = posixpath.split(path)
        links = archives.xml(self._archive, f"{folder}/_rels/{name}.rels")
        return {
            each.get("Id"): posixpath.normpath(posixpath.join(folder, each.get("Target"))).lstrip("/") for each in links
        }


def _number_look(code: str) -> Look | None:
    if "%" in re.sub(r'"[^"]*"|\\.', "", code):
        return lambda text: f"{float(text) * 100:.13g}%"
    if re.fullmatch("0{2,30}", code):  # as for a postcode
        return lambda text: text.zfill(len(code))
    currency = _CURRENCY.search(code)
    return _followed_by(f" {currency[currency.lastindex or 0]}") if currency else None


def _followed_by(ending: str) -> Look:
    return lambda text: text + ending


def _rich_text(element: Any) -> str:
    pieces = []
    for letters in element.iter("{*}t"):
        look = child(letters.getparent(), "rPr")
        text = {"superscript": raised, "subscript": lowered}.get(setting(look, "vertAlign"), str)(letters.text or "")
        pieces.append(struck(text) if _is_struck(look) else text)
    return "".join(pieces)


def _is_struck(font: Any) -> bool:
    return child(font, "strike") is not None and setting(font, "strike") not in ("0", "false")


def _place(name: str) -> Place:
    letters = name.rstrip("0123456789")
    column = sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
    return int(name[len(letters) :]) - 1, column - 1
