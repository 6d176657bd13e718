"""What was typed into a PDF: its form's values, each beside its label, and its comments."""

from collections.abc import Iterator
from typing import Any

import pypdf

LABEL_POINTS = 220  # how far from a field its label may begin
LINE_POINTS = 16
_PUSH_BUTTON = 1 << 16
_PASSWORD = 1 << 13


def filled_in(text: str, letters: Any, page: pypdf.PageObject) -> str:
    annotations = [each.get_object() for each in page.annotations or ()]
    annotations = [each for each in annotations if isinstance(each, dict)]
    fields = [each for each in annotations if each.get("/Subtype") == "/Widget"]
    below = []
    for field in fields:
        if not (value := _value(field)):
            continue
        label = next(filter(None, _labels(field, fields, letters)), "")
        if label and text.count(label) == 1:
            text = text.replace(label, f"{label} {value}")
        else:
            name = _inherited(field, "/TU") or _inherited(field, "/T") or ""
            below.append(f"{label.rstrip(':')} ({name}): {value}" if label else f"{name}: {value}")
    remarks = (each["/Contents"] for each in annotations if "/Contents" in each and each.get("/Subtype") != "/Link")
    return "\n".join([text, *below, *(f"(Comment: {remark})" for remark in dict.fromkeys(map(str, remarks)) if remark)])


def _value(field: Any) -> str:
    kind = _inherited(field, "/FT")
    flags = _inherited(field, "/Ff") or 0
    value = _inherited(field, "/V")
    if kind == "/Btn":
        is_ticked = field.get("/AS", value) not in (None, "/Off")
        return "" if flags & _PUSH_BUTTON else "[ticked]" if is_ticked else "[not ticked]"
    if kind == "/Sig":
        return "[signed]" if value else ""
    if isinstance(value, pypdf.generic.StreamObject):
        value = pypdf.generic.create_string_object(value.get_data())
    if not value or (kind == "/Tx" and flags & _PASSWORD):
        return ""
    shown = {str(option[0]): str(option[1]) for option in _inherited(field, "/Opt") or () if isinstance(option, list)}
    chosen = value if isinstance(value, list) else [value]
    return ", ".join(shown.get(str(each), str(each)) for each in chosen).replace("\r", "\n")


def _labels(field: Any, fields: list[Any], letters: Any) -> Iterator[str]:
    """Yield the text where a label may be, the likeliest place first. It ends at the next field in the row."""
    left, bottom, right, top = _box(field)
    middle = (bottom + top) / 2
    in_row = [box for box in map(_box, fields) if box[1] <= middle <= box[3]]
    start = max([left - LABEL_POINTS, *(box[2] for box in in_row if box[2] <= left)])
    end = min([right + LABEL_POINTS, *(box[0] for box in in_row if box[0] >= right)])
    first_line = max(bottom, top - LINE_POINTS * 1.5)
    before = (start, first_line, left, top)
    after = (right, first_line, end, top)
    above = (left, top, right, top + LINE_POINTS)
    for place in (after, before) if _inherited(field, "/FT") == "/Btn" else (before, above):
        yield " ".join(letters.get_text_bounded(*place).split())


def _box(field: Any) -> tuple[float, float, float, float]:
    x1, y1, x2, y2 = (float(each.get_object()) for each in field["/Rect"])
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)


def _inherited(field: Any, name: str) -> Any:
    return field.get_inherited(name)
