"""Office's equations, in a notation close to LaTeX."""

import re
from typing import Any

from chat.documents.readers.archives import child, name_of, setting

# How each structure is written from its parts.
_FORMS = {
    "f": "({num})/({den})",
    "sSup": "{e}^({sup})",
    "sSub": "{e}_({sub})",
    "sSubSup": "{e}_({sub})^({sup})",
    "sPre": "_({sub})^({sup}){e}",
    "func": "{fName}({e})",
    "limLow": "{e}_({lim})",
    "limUpp": "{e}^({lim})",
    "bar": "bar({e})",
}


class _Parts(dict[str, str]):
    def __missing__(self, key: str) -> str:
        return ""


def written(element: Any) -> str:
    name = name_of(element)
    if name == "t":
        return element.text or ""
    if name.endswith("Pr") or name == "del":
        return ""
    pieces = [(name_of(each), written(each)) for each in element]
    parts = _Parts(pieces)
    items = [text for kind, text in pieces if kind in ("e", "mr")]
    if name.startswith("sS") and re.search(r".[-+−×/=·]", parts["e"]) and not parts["e"].startswith("("):
        parts["e"] = f"({parts['e']})"
    match name:
        case "f" if setting(element, "fPr/type") == "noBar":
            return f"{parts['num']} over {parts['den']}"
        case "rad":
            return f"root({parts['deg']}, {parts['e']})" if parts["deg"] else f"sqrt({parts['e']})"
        case "nary":
            limits = "".join(f"{mark}({parts[end]})" for mark, end in (("_", "sub"), ("^", "sup")) if parts[end])
            return f"{setting(element, 'naryPr/chr', '∫')}{limits} {parts['e']}"
        case "d":
            brackets = child(element, "dPr")
            inner = setting(brackets, "sepChr", "|").join(items)
            return setting(brackets, "begChr", "(") + inner + setting(brackets, "endChr", ")")
        case "acc":
            return parts["e"] + setting(element, "accPr/chr", "\N{COMBINING CIRCUMFLEX ACCENT}")
        case "mr":
            return ", ".join(items)
        case "m" | "eqArr":
            return "; ".join(items)
    return _FORMS[name].format_map(parts) if name in _FORMS else "".join(text for _kind, text in pieces)
