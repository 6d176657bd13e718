"""Web pages and EPUB books, as Markdown."""

import posixpath
import zipfile
from typing import Any
from urllib.parse import unquote

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

from chat.documents.readers import archives
from chat.documents.readers.found import Found, Unreadable, lowered, raised, table_row

MOST_SPAN = 1000


def read(html: str | bytes) -> Found:
    page = BeautifulSoup(html, "lxml")
    for unseen in page.find_all(["script", "style", "template", "svg", "annotation"]):
        unseen.decompose()
    pictures = len(page.find_all("img"))
    converter = _Converter(heading_style="ATX", escape_asterisks=False, escape_underscores=False)
    return {"text": converter.convert_soup(page).strip(), "gaps": {"pictures": pictures}}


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

    def convert_mfrac(self, element: Any, _text: str, **_: Any) -> str:
        return "/".join(f"({part})" for part in self._children(element))

    def convert_msup(self, element: Any, _text: str, **_: Any) -> str:
        base, *power = self._children(element) or [""]
        return base + raised("".join(power))

    def convert_msub(self, element: Any, _text: str, **_: Any) -> str:
        base, *index = self._children(element) or [""]
        return base + lowered("".join(index))

    def convert_msqrt(self, _element: Any, text: str, **_: Any) -> str:
        return f"sqrt({text})"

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
            for cell in row.find_all(["td", "th"], recursive=False):
                while left in grid[top]:
                    left += 1
                columns = range(left, left + _span(cell, "colspan"))
                for covered in grid[top : top + _span(cell, "rowspan")]:
                    covered.update(dict.fromkeys(columns, cell.converted or ""))
        lines = [table_row(cells.get(left, "") for left in range(max(cells, default=0) + 1)) for cells in grid]
        return "\n".join(["\n", caption.strip(), *lines, "\n"])

    def _children(self, element: Any) -> list[str]:
        return [child.converted or child.get_text() for child in element.find_all(True, recursive=False)]

    def process_tag(self, node: Any, parent_tags: Any = None) -> str:
        text: str = super().process_tag(node, parent_tags)  # type: ignore[misc]
        if node.name.startswith("m"):
            node.converted = text.strip()
        return text


def _span(cell: Any, name: str) -> int:
    given = str(cell.get(name, ""))
    return max(1, min(int(given[:6]), MOST_SPAN)) if given.isdecimal() else 1
