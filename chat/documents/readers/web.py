"""Web pages and EPUB books, as Markdown."""

import posixpath
import re
import zipfile
from typing import Any
from urllib.parse import unquote

from bs4 import BeautifulSoup
from lxml import etree
from markdownify import MarkdownConverter

from chat.documents.readers import archives, mathml
from chat.documents.readers.found import Found, Unreadable, lowered, raised, table_row
from chat.documents.readers.numbering import LETTER_STYLES, spelt

MOST_SPAN = 1000

_BLOCKS = ["address", "header", "footer", "nav", "main", "aside", "details", "summary", "fieldset", "legend", "center"]
_LOOKS = {"line-through": "del", "vertical-align:super": "sup", "vertical-align:sub": "sub"}


def read(html: str | bytes) -> Found:
    page = BeautifulSoup(html, "lxml")
    pictures = len(page.find_all(["img", "svg"]))
    for unseen in page.find_all(["script", "style", "template", "svg"]) + page.find_all(_is_hidden):
        unseen.extract()
    for formula in page.find_all(re.compile(r"(^|:)math$")):
        formula.replace_with(f" {mathml.written(_as_xml(formula))} ")
    for font in page.find_all("font"):  # old pages leave hundreds of them open
        font.unwrap()
    for block in page.find_all(_BLOCKS):
        block.name = "div"
    for span in page.find_all("span", style=True):
        span.name = next((name for look, name in _LOOKS.items() if look in str(span["style"]).replace(" ", "")), "span")
    for listing in page.find_all("ol"):
        _number_items(listing)
    converter = _Converter(heading_style="ATX", escape_asterisks=False, escape_underscores=False)
    return {"text": converter.convert_soup(page).strip(), "gaps": {"pictures": pictures}}


def _is_hidden(element: Any) -> bool:
    return element.has_attr("hidden") or "display:none" in element.get("style", "").replace(" ", "")


def _as_xml(element: Any) -> Any:
    copy = etree.Element(element.name.rpartition(":")[2], linethickness=element.get("linethickness", ""))
    children = element.find_all(True, recursive=False)
    copy.extend(map(_as_xml, children))
    copy.text = "" if children else element.get_text()
    return copy


def _number_items(listing: Any) -> None:
    number = _whole_number(listing, "start", 1) - 1
    for item in listing.find_all("li", recursive=False):
        number = _whole_number(item, "value", number + 1)
        item["data-label"] = f"{spelt(number, LETTER_STYLES.get(listing.get('type'), ''))}."


def read_epub(archive: zipfile.ZipFile) -> Found:
    package_path = archives.xml(archive, "META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    package = archives.xml(archive, package_path)
    paths = {item.get("id"): unquote(item.get("href")) for item in package.iterfind(".//{*}item")}
    locks = archives.xml(archive, "META-INF/encryption.xml")
    locked = {unquote(each.get("URI")) for each in locks.iterfind(".//{*}CipherReference")}
    chapters = []
    for entry in package.iterfind(".//{*}itemref"):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(package_path), paths[entry.get("idref")]))
        if path in locked:
            raise Unreadable("locked")
        chapters.append(read(archive.read(path)))
    return {
        "media_type": "application/epub+zip",
        "text": "\n\n".join(chapter["text"] for chapter in chapters),
        "gaps": {"pictures": sum(chapter["gaps"]["pictures"] for chapter in chapters)},
    }


class _Converter(MarkdownConverter):
    """Its own way would run 10<sup>6</sup> together, keep images as base64, and shift cells under a tall one."""

    def convert_sup(self, _element: Any, text: str, **_: Any) -> str:
        return raised(text)

    def convert_sub(self, _element: Any, text: str, **_: Any) -> str:
        return lowered(text)

    def convert_img(self, element: Any, _text: str, **_: Any) -> str:
        return f" (picture: {element['alt']}) " if element.get("alt") else ""

    def convert_strike(self, element: Any, text: str, **options: Any) -> Any:
        return self.convert_del(element, text, **options)  # type: ignore[attr-defined]

    def convert_title(self, _element: Any, text: str, **_: Any) -> str:
        return f"{text}\n\n"

    def convert_input(self, element: Any, _text: str, **_: Any) -> str:
        kind = element.get("type", "text").lower()
        if kind in ("checkbox", "radio"):
            return " ☑ " if element.has_attr("checked") else " ☐ "
        return "" if kind in ("hidden", "password") else f" {element.get('value', '')} "

    def convert_select(self, element: Any, _text: str, **_: Any) -> str:
        chosen = element.find_all("option", selected=True) or element.find_all("option", limit=1)
        return f" {', '.join(option.get_text(strip=True) for option in chosen)} "

    def convert_li(self, element: Any, text: str, **_: Any) -> str:
        return f"{element.get('data-label', '-')} " + text.strip().replace("\n", "\n  ") + "\n"

    def convert_td(self, element: Any, text: str, **_: Any) -> str:
        element.converted = text  # for its table, which is converted after it
        return ""

    convert_th = convert_td

    def convert_tr(self, _element: Any, _text: str, **_: Any) -> str:
        return ""

    def convert_table(self, element: Any, caption: str, **_: Any) -> str:
        rows = [row for row in element.find_all("tr") if row.find_parent("table") is element]
        grid: list[dict[int, str]] = [{} for _row in rows]
        for top, row in enumerate(rows):
            left = 0
            for cell in (each for each in row.find_all(["td", "th"]) if each.find_parent("tr") is row):
                while left in grid[top]:
                    left += 1
                columns = range(left, left + _span(cell, "colspan"))
                for covered in grid[top : top + _span(cell, "rowspan")]:
                    covered.update(dict.fromkeys(columns, cell.converted or ""))
        lines = [table_row(cells.get(left, "") for left in range(max(cells, default=0) + 1)) for cells in grid]
        return "\n".join(["\n", caption.strip(), *lines, "\n"])


def _span(cell: Any, name: str) -> int:
    return max(1, min(_whole_number(cell, name, 1), MOST_SPAN))


def _whole_number(element: Any, name: str, default: int) -> int:
    given = str(element.get(name, ""))
    return int(given[:9]) if given.isdecimal() else default
