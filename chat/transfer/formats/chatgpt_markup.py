"""What only ChatGPT's own page can show, as Markdown: the markers in its replies, and its canvases."""

import json
import re
from typing import Any

from memory.values import Json

CANVAS_TOOLS = ("canmore.create_textdoc", "canmore.update_textdoc")
LANGUAGE_CHARACTERS = 30

# A marker is its kind and its fields, between private-use characters.
_MARKER = re.compile("\ue200([^\ue200\ue201]*+)\ue201")
_FIELD_SEPARATOR = "\ue202"
_CITATIONS_AND_STRAYS = re.compile(
    r"【[^【】†]*+†[^【】]*+】|:contentReference\[oaicite:\d++\]\{index=\d++\}|\ue200cite[\ue202\w]*+|[\ue200-\ue206]"
)
_WRITING_BLOCK = re.compile(r"^:::writing\{(.*+)\n((?>(?:(?!:::).*+\n)*)):::$", re.M)
_SUBJECT = re.compile(r'subject="([^"]++)"')
_BACKTICKS = re.compile("`{3,}")


def as_markdown(text: str) -> str:
    """Keep the words of the sentence that markers hold, and drop citations and widgets."""
    if not text.isascii() or ":contentReference" in text:
        text = _CITATIONS_AND_STRAYS.sub("", _MARKER.sub(_words_of_marker, text))
    return _WRITING_BLOCK.sub(_letter, text) if ":::writing" in text else text


def fenced(code: str, language: str) -> str:
    fence = "`" * (max(map(len, _BACKTICKS.findall(code)), default=2) + 1)
    return f"{fence}{language}\n{code}\n{fence}"


class Canvas:
    """Follows one chat's calls of the canvas, since an update does not say whether its document is code."""

    def __init__(self) -> None:
        self._language = ""  # empty for prose

    def written_by(self, call: str) -> str:
        """Return the text that a call writes. An update's patterns are never run, since they could take any time."""
        match _decoded(call):
            case {"content": str(content), **document}:
                kind, _slash, language = str(document.get("type")).partition("/")
                self._language = language[:LANGUAGE_CHARACTERS] if kind == "code" else ""
                return f"**{document.get('name') or 'Canvas'}**\n\n{self._as_block(content)}"
            case {"updates": list(updates)}:
                return "\n\n".join(self._update(update) for update in updates if isinstance(update, dict))
        return call

    def _update(self, update: Json) -> str:
        replaces_all = update.get("pattern") in (".*", "(?s).*", "[\\s\\S]*")
        heading = "[The canvas, rewritten]" if replaces_all else "[A changed passage of the canvas]"
        return f"{heading}\n\n{self._as_block(str(update.get('replacement') or ''))}"

    def _as_block(self, content: str) -> str:
        return fenced(content.rstrip("\n"), self._language) if self._language else as_markdown(content)


def _letter(block: re.Match[str]) -> str:
    attributes, body = block.groups()
    subject = _SUBJECT.search(attributes)
    return f"**{subject[1]}**\n\n{body}" if subject else body


def _words_of_marker(marker: re.Match[str]) -> str:
    kind, *fields = marker[1].split(_FIELD_SEPARATOR)
    if not fields:
        return ""
    if kind in ("url", "link", "link_title", "video"):
        has_address = fields[-1].startswith("http") and len(fields) > 1
        return f"[{fields[0]}]({fields[-1]})" if has_address else fields[0]
    match _decoded(fields[0]):
        case [_type, str(name), *_details] if kind.endswith("entity"):
            return name
        case {"name": str(name)} if kind.endswith("entity"):
            return name
        case None if kind.endswith("entity"):  # the model wrote broken JSON, as with a quotation mark in the name
            return "".join(fields[0].replace('", "', '","').split('","')[1:2]).removesuffix('"]')
        case {"selections": list(products)}:
            return "".join(f"\n- {product[1]}" for product in products if isinstance(product, list) and product[1:])
        case dict(widgets) if kind == "genui":
            maths = [widget for name, widget in widgets.items() if name.startswith("math")]
            formulas = [widget.get("content") if isinstance(widget, dict) else widget for widget in maths]
            return "".join(f"$${formula}$$" for formula in formulas if formula)
    return ""


def _decoded(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
