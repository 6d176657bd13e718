"""PowerPoint's slides, each a page, with their tables, charts and notes."""

import io
from collections.abc import Iterator
from typing import Any

import pptx

from chat.documents.readers import equations
from chat.documents.readers.archives import attribute, child, name_of
from chat.documents.readers.found import Found, lowered, raised, struck, table_row

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.presentationml.presentation"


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
    for shape in sorted(shapes, key=lambda each: each.top or 0):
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
            if values := [value.text or "" for value in part.iter("{*}v")]:
                yield table_row(values)


def _text(element: Any) -> str:
    paragraphs = ("".join(map(_run, paragraph)) for paragraph in element.iter("{*}p"))
    return "\n".join(filter(str.strip, paragraphs))


def _run(run: Any) -> str:
    if name_of(run) == "br":
        return "\n"
    if name_of(run) == "m":
        return equations.written(run)
    text = "".join(each.text or "" for each in run.iter("{*}t"))
    look = child(run, "rPr")
    if (baseline := attribute(look, "baseline", "0")).strip("0%"):
        text = lowered(text) if baseline.startswith("-") else raised(text)
    return text if attribute(look, "strike", "noStrike") == "noStrike" else struck(text)
