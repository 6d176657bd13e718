"""PowerPoint's slides, each a page, with their tables, charts and notes."""

import io
from collections.abc import Iterator
from typing import Any

import pptx

from chat.documents.readers import equations
from chat.documents.readers.archives import attribute, child, name_of
from chat.documents.readers.found import Found, lowered, raised, struck, table_row
from chat.documents.readers.numbering import spelt

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
MOST_POINTS = 10_000

_NUMBER_STYLES = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}


def read(data: bytes) -> Found:
    slides = list(pptx.Presentation(io.BytesIO(data)).slides)
    pictures = sum(1 for slide in slides for _picture in slide.element.iter("{*}pic"))
    return {"media_type": MEDIA_TYPE, "pages": list(map(_slide, slides)), "gaps": {"pictures": pictures}}


def _slide(slide: Any) -> str:
    lines = ["(A hidden slide)"] if slide.element.get("show") == "0" else []
    lines += _shapes(slide.shapes)
    # python-pptx skips the shapes that hold equations, and does not open diagrams.
    lines += [_text(choice) for choice in slide.element.iterfind(".//{*}spTree//{*}Choice/{*}sp")]
    diagrams = [link.target_part for link in slide.part.rels.values() if link.reltype.endswith("/diagramData")]
    lines += [_text(pptx.oxml.parse_xml(diagram.blob)) for diagram in diagrams]
    notes = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
    if notes is not None and (said := _text(notes.element)):
        lines.append(f"(Speaker's notes: {said})")
    return "\n".join(filter(None, lines))


def _shapes(shapes: Any) -> Iterator[str]:
    """Keep the file's order, which has each column's heading with its list, but put the title first."""
    title = getattr(shapes, "title", None)
    for shape in sorted(shapes, key=lambda each: title is None or each.element is not title.element):
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif getattr(shape, "has_table", False):
            yield from _table(shape.table)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)
        else:
            yield _text(shape.element)


def _table(table: Any) -> Iterator[str]:
    above: list[str] = []
    for row in table.rows:
        cells: list[str] = []
        for cell in row.cells:
            if cell._tc.hMerge:
                cells.append(cells[-1])
            else:
                cells.append(above[len(cells)] if cell._tc.vMerge else _text(cell._tc))
        yield table_row(cells)
        above = cells


def _chart(chart: Any) -> Iterator[str]:
    yield f"(Chart) {_text(chart._chartSpace)}".strip()
    for series in chart._chartSpace.iter("{*}ser"):
        for part in series:
            points = {int(point.get("idx")): point.findtext("{*}v") for point in part.iter("{*}pt")}
            if points:  # a blank one is left out of the file
                yield table_row(points.get(index, "") for index in range(min(max(points), MOST_POINTS) + 1))


def _text(element: Any) -> str:
    lines = []
    counts: dict[str, int] = {}  # of a numbered list, by level
    for paragraph in element.iter("{*}p"):
        text = "".join(map(_run, paragraph))
        level, numbering = attribute(child(paragraph, "pPr"), "lvl", "0"), child(paragraph, "pPr/buAutoNum")
        counts = {
            each: count for each, count in counts.items() if each < level or (each == level and numbering is not None)
        }
        if numbering is not None and text.strip():
            counts[level] = counts.get(level, int(attribute(numbering, "startAt", "1")) - 1) + 1
            style = _NUMBER_STYLES.get(attribute(numbering, "type")[:7], "")
            text = f"{spelt(counts[level], style)}. {text}"
        lines.append(text)
    return "\n".join(filter(str.strip, lines))


def _run(run: Any) -> str:
    if name_of(run) == "br":
        return "\n"
    if name_of(run) == "AlternateContent":
        return "".join(map(_run, run[0]))
    if name_of(run) == "m":
        return "".join(map(equations.written, run))
    text = "".join(each.text or "" for each in run.iter("{*}t"))
    look = child(run, "rPr")
    if (baseline := attribute(look, "baseline", "0")).strip("0%"):
        text = lowered(text) if baseline.startswith("-") else raised(text)
    return text if attribute(look, "strike", "noStrike") == "noStrike" else struck(text)
