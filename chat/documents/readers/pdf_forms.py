"""What was typed into a PDF: its form's values, each beside its label, and its comments."""

from collections import Counter
from typing import Any

import pypdf

Box = tuple[float, float, float, float]  # left, bottom, right, top

LABEL_POINTS = 220  # how far from a field its label may begin
LINE_POINTS = 16
_PUSH_BUTTON = 1 << 16
_PASSWORD = 1 << 13


def filled_in(text: str, letters: Any, page: pypdf.PageObject) -> str:
    annotations = [each.get_object() for each in page.annotations or ()]
    annotations = [each for each in annotations if isinstance(each, dict)]
    fields = [each for each in annotations if each.get("/Subtype") == "/Widget"]
    boxes = list(map(_box, fields))
    valued = [(field, value) for field in fields if (value := _value(field))]
    labels = [_label(field, boxes, letters) for field, _value_of_it in valued]
    uses = Counter(labels)
    below = []
    for (field, value), label in zip(valued, labels, strict=True):
        if label and uses[label] == 1 and text.count(label) == 1:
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


def _label(field: Any, boxes: list[Box], letters: Any) -> str:
    """Find a field's label: before it or above it, or on the nearer side of a box that is ticked."""
    left, bottom, right, top = _box(field)
    middle = (bottom + top) / 2
    in_row = [box for box in boxes if box[1] <= middle <= box[3]]
    start = max([left - LABEL_POINTS, *(box[2] for box in in_row if box[2] <= left)])
    end = min([right + LABEL_POINTS, *(box[0] for box in in_row if box[0] >= right)])
    first_line = max(bottom, top - LINE_POINTS * 1.5)

    def text_within(*place: float) -> str:
        return " ".join(letters.get_text_bounded(*place).split())

    before = text_within(start, first_line, left, top)
    if _inherited(field, "/FT") != "/Btn":
        heading = _top_of_column(field, boxes)
        return before or text_within(left, heading, right, heading + LINE_POINTS)
    after = text_within(right, first_line, end, top)
    # The row's last box shows on which side the labels are.
    last = max(box[2] for box in in_row)
    return after if text_within(last, first_line, last + LABEL_POINTS, top) else before


def _top_of_column(field: Any, boxes: list[Box]) -> float:
    """Step over the fields that stand right above this one, as in a grid."""
    left, _bottom, right, top = _box(field)
    for box in sorted(box for box in boxes if box[0] == left and box[2] == right):
        if 0 <= box[1] - top < LINE_POINTS / 2:
            top = box[3]
    return top


def _box(field: Any) -> Box:
    x1, y1, x2, y2 = (float(each.get_object()) for each in field["/Rect"])
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)


def _inherited(field: Any, name: str) -> Any:
    return field.get_inherited(name)
