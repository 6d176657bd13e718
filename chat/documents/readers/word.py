"""Word's files, as Word shows them.

It reads the XML itself. python-docx's text leaves out clause numbers, notes, equations and tracked insertions.
"""

import re
import zipfile
from collections.abc import Iterator
from typing import Any

from chat.documents.readers import archives, equations
from chat.documents.readers.archives import attribute, child, name_of, setting
from chat.documents.readers.found import SYMBOL_FONT, Found, lowered, raised, struck, table_row
from chat.documents.readers.numbering import WordLists

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
MOST_COLUMNS = 64
SLIGHT_LIFT = 3  # half-points

# What stands for each of these, in place of anything inside it.
_STAND_INS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_STAND_INS |= dict.fromkeys(["pPr", "rPr", "sdtPr", "moveFrom", "del", "Fallback", "rt"], "")
_NOTES = {"footnoteReference": "footnote", "endnoteReference": "endnote", "commentReference": "comment"}
# The commonest characters of the Symbol and Wingdings fonts, which have codes of their own.
_SYMBOLS = {"F0FC": "✓", "F0FB": "✗", "F0FE": "☑", "F0A8": "☐", "F0B1": "±", "F0B4": "×", "F0A3": "≤", "F0B3": "≥"}
_SYMBOLS |= {"F06D": "μ", "F0B0": "°", "F061": "α", "F062": "β", "F070": "π", "F044": "Δ", "F0E0": "→", "F0AE": "→"}
_SPLIT_POWER = re.compile(r"(?>(?:\^\([^()]{1,20}\)){2,20})")
_OFF = ("0", "false", "off")


def read(archive: zipfile.ZipFile) -> Found:
    main = next(path for path in archive.namelist() if re.fullmatch(r"word/document\d*\.xml", path))
    body = archives.xml(archive, main)
    reader = _Reader(archive)
    margins = {kind: reader.margins(kind) for kind in ("header", "footer")}
    sections = [*margins["header"], reader.text(body).strip(), *margins["footer"]]
    drawn = body.iter("{*}pic", "{*}chart", "{*}relIds", "{*}OLEObject")
    return {
        "media_type": MEDIA_TYPE,
        "text": "\n\n".join(filter(None, sections)),
        "gaps": {"pictures": sum(1 for _picture in drawn)},
    }


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._lists = WordLists(archives.xml(archive, "word/numbering.xml"))
        self._styles = {attribute(each, "styleId"): each for each in archives.xml(archive, "word/styles.xml")}
        self._notes = {
            kind: {attribute(note, "id"): note for note in archives.xml(archive, f"word/{kind}s.xml")}
            for kind in _NOTES.values()
        }
        self._note_counts = dict.fromkeys(_NOTES.values(), 0)
        self._paragraph_styles: list[Any] = []
        self._below: list[str] = []  # the notes and text boxes of the open paragraph, which follow it

    def margins(self, kind: str) -> list[str]:
        paths = sorted(path for path in self._archive.namelist() if re.fullmatch(rf"word/{kind}\d*\.xml", path))
        texts = dict.fromkeys(self.text(archives.xml(self._archive, path)).strip() for path in paths)
        return [f"({kind.title()}: {text})" for text in texts if text]

    def text(self, element: Any) -> str:
        name = name_of(element)
        if name in _STAND_INS:
            return _STAND_INS[name]
        if name in _NOTES:
            return self._note(_NOTES[name], attribute(element, "id"))
        match name:
            case "t":
                return element.text or ""
            case "p":
                return self._paragraph(element)
            case "r":
                return self._run(element)
            case "tbl":
                return self._table(element)
            case "oMath":
                return f" {equations.written(element)} "
            case "sym":
                return _SYMBOLS.get(attribute(element, "char").upper(), "(symbol)")
            case "checkBox":
                state = (
                    child(element, "checked") if child(element, "checked") is not None else child(element, "default")
                )
                return "☑" if _is_on(state) else "☐"
            case "ddList":
                entries = [attribute(entry, "val") for entry in element.iterfind("{*}listEntry")]
                return "".join(entries[int(setting(element, "result", "0")) :][:1])
            case "txbxContent":
                text = self._inside(element).strip()
                self._below.append(f"(Text box: {text})")
                return ""
        return self._inside(element)

    def _inside(self, element: Any) -> str:
        return "".join(map(self.text, element))

    def _paragraph(self, paragraph: Any) -> str:
        outer, self._below = self._below, []
        outer_styles = self._paragraph_styles
        self._paragraph_styles = list(self._style_and_bases(setting(paragraph, "pPr/pStyle")))
        label = self._label(paragraph)
        text = _joined(self._inside(paragraph))
        self._paragraph_styles = outer_styles
        below, self._below = self._below, outer
        return "\n".join([f"{label} {text}" if label else text, *below]) + "\n"

    def _label(self, paragraph: Any) -> str:
        if child(paragraph, "pPr/rPr/del") is not None:
            return ""
        style = setting(paragraph, "pPr/pStyle")
        holders = [paragraph, *self._paragraph_styles]
        list_id = next(filter(None, (setting(holder, "pPr/numPr/numId") for holder in holders)), "")
        if not list_id:
            return ""
        depth = next(filter(None, (setting(holder, "pPr/numPr/ilvl") for holder in holders)), "")
        return self._lists.next_label(list_id, int(depth) if depth else self._lists.level_of_style(list_id, style))

    def _style_and_bases(self, name: str) -> Iterator[Any]:
        seen = set()
        while name and name in self._styles and name not in seen:
            seen.add(name)
            yield self._styles[name]
            name = setting(self._styles[name], "basedOn")

    def _run(self, run: Any) -> str:
        text = self._inside(run)
        if not text or any(name_of(each) in _NOTES for each in run):
            return text
        holders = [run, *self._style_and_bases(setting(run, "rPr/rStyle")), *self._paragraph_styles]
        looks = {name_of(each): each for holder in reversed(holders) for each in holder.iterfind("{*}rPr/*")}
        if _is_on(looks.get("vanish")):
            return ""
        if attribute(looks.get("rFonts"), "ascii") == "Symbol":
            text = text.translate(SYMBOL_FONT)
        alignment = attribute(looks.get("vertAlign"), "val")
        lift = attribute(looks.get("position"), "val")
        if alignment == "superscript" or (lift.isdecimal() and int(lift) > SLIGHT_LIFT):
            text = raised(text)
        elif alignment == "subscript":
            text = lowered(text)
        return struck(text) if _is_on(looks.get("strike")) or _is_on(looks.get("dstrike")) else text

    def _note(self, kind: str, note_id: str) -> str:
        note = self._notes[kind].pop(note_id, None)
        if note is None:
            return ""
        self._note_counts[kind] += 1
        name = f"{kind} {self._note_counts[kind]}"
        author = f", by {attribute(note, 'author')}" if attribute(note, "author") else ""
        text = self._inside(note).strip()
        self._below.append(f"({name.capitalize()}{author}: {text})")
        return f" ({name})"

    def _table(self, table: Any) -> str:
        """Repeat a merged cell in each place that it covers."""
        lines = []
        above: list[str] = []
        for row in _own(table, "tr"):
            if child(row, "trPr/del") is not None:
                continue
            cells = [""] * min(int(setting(row, "trPr/gridBefore", "0")), MOST_COLUMNS)
            for cell in _own(row, "tc"):
                text = self._inside(cell)
                if child(cell, "tcPr/vMerge") is not None and setting(cell, "tcPr/vMerge") != "restart":
                    text = above[len(cells)] if len(cells) < len(above) else ""
                cells += [text] * min(int(setting(cell, "tcPr/gridSpan", "1")), MOST_COLUMNS)
            lines.append(table_row(cells))
            above = cells
        return "\n".join(lines) + "\n"


def _own(parent: Any, name: str) -> Iterator[Any]:
    """Yield the rows or cells of this very table, also from inside a form's controls."""
    for each in parent:
        if name_of(each) == name:
            yield each
        elif name_of(each) in ("sdt", "sdtContent", "customXml"):
            yield from _own(each, name)


def _is_on(switch: Any) -> bool:
    return switch is not None and attribute(switch, "val") not in _OFF


def _joined(text: str) -> str:
    """Join struck or raised runs, since Word splits a run wherever it was once edited."""
    return _SPLIT_POWER.sub(lambda found: found[0].replace(")^(", ""), text.replace("~~~~", ""))
