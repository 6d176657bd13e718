"""What changed from one version of an agent to the next."""

import difflib
from typing import NamedTuple

from django.utils.translation import gettext as _

from chat.agents import versions
from memory.models import AgentVersion

_TAGS = {"+": "ins", "-": "del", " ": "span"}
_HEADER_LINES = 3  # two file names, and the place of the first change


class Line(NamedTuple):
    tag: str  # of HTML
    text: str


def between(old: AgentVersion | None, new: AgentVersion) -> list[Line]:
    old_lines = _lines(old) if old else []
    diff = list(difflib.unified_diff(old_lines, _lines(new), lineterm="", n=2))
    lines = []
    for line in diff[_HEADER_LINES:]:
        mark = line[0]
        if mark in _TAGS:
            lines.append(Line(_TAGS[mark], line[1:]))
        else:  # a jump to the next change
            lines.append(Line("span", "…"))
    return lines


def _lines(version: AgentVersion) -> list[str]:
    return [
        _("Model: %(provider)s/%(model)s") % {"provider": version.provider, "model": version.model},
        _("Reasoning effort: %(reasoning_effort)s") % {"reasoning_effort": version.reasoning_effort or "default"},
        *(_("Tool: %(tool)s") % {"tool": tool} for tool in versions.tools_of(version)),
        *(_("Document: %(line)s") % {"line": line} for line in version.documents.splitlines()),
        *version.system_prompt.splitlines(),
    ]
