"""The formulas of web pages, books and LibreOffice, in the notation of chat.documents.readers.equations."""

from typing import Any

from chat.documents.readers.archives import name_of

_FORMS = {
    "mfrac": "({0})/({1})",
    "msup": "{0}^({1})",
    "msub": "{0}_({1})",
    "msubsup": "{0}_({1})^({2})",
    "mover": "{0}^({1})",
    "munder": "{0}_({1})",
    "munderover": "{0}_({1})^({2})",
    "mroot": "root({1}, {0})",
}
_SEPARATORS = {"mtable": "; ", "mtr": ", ", "mfenced": ", ", "mmultiscripts": " "}


def written(element: Any) -> str:
    name = name_of(element)
    if name.startswith("annotation"):
        return ""
    parts = [written(each) for each in element]
    if name == "mfrac" and element.get("linethickness", "").rstrip("ptxem") == "0":
        return " over ".join(parts)
    if name in _FORMS:
        is_compound = name != "mfrac" and len(element) and name_of(element[0]) == "mrow" and len(element[0]) > 1
        return _FORMS[name].format(f"({parts[0]})" if is_compound else "".join(parts[:1]), *parts[1:], "", "")
    inner = (element.text or "").strip() + _SEPARATORS.get(name, "").join(parts)
    return {"msqrt": f"sqrt({inner})", "mfenced": f"({inner})"}.get(name, inner)
