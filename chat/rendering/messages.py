"""A message as HTML. The page, the end of a stream and the staff's transcript share these templates."""

import json
from dataclasses import dataclass
from html import escape
from urllib.parse import urlencode

from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from chat import wording
from chat.providers.description import shown_name
from chat.rendering import citing, direction, disguises, markdown, receipts
from chat.rendering.viewing import SeenMessage, is_blocked_question
from chat.replies import rows
from chat.tools import registry
from memory import parts, references, refused, tool_calls, web
from memory.metadata import as_screened
from memory.models import Status
from memory.parts import Kind, Part
from memory.tool_calls import State
from memory.values import Json

MARKED_CHARACTERS = 200  # of a search's queries, which the links to its results carry
_DRAWN_KINDS = (Kind.TEXT, Kind.REASONING, Kind.TOOL)


@dataclass(frozen=True)
class Branch:
    """A message's place among its alternatives."""

    number: int
    count: int
    previous: str  # a key, or empty at the end
    next: str


def template_context(seen: SeenMessage, alternatives: list[str] | None = None) -> Json:
    """Return the `view` that chat/message.html draws. `alternatives` are the keys of the message and its siblings."""
    message = seen.message
    screening = message.screened
    is_screened_out = bool(screening.get("blocked") or screening.get("withheld"))
    context: Json = {"message": message, "text": seen.text, "is_screened_out": is_screened_out}
    context |= {"advice": screening.get("notices"), "is_blocked_question": is_blocked_question(message)}
    if alternatives:
        context["branch"] = _branch(message.key, alternatives)
    if message.role == "user":
        paragraphs = mark_safe("".join(map(_paragraph, filter(None, seen.text.split("\n\n")))))
        return context | {"paragraphs": paragraphs, "files": parts.of_kind(seen.parts, Kind.FILE)}
    is_waiting = message.status == Status.AWAITING_APPROVAL
    drawn = {index: part for index, part in seen.numbered_parts.items() if is_drawn(part)}
    sources = citing.sources_of(seen.parts)
    usage = message.metadata.get("usage", {})
    ended_with = message.metadata if message.status == Status.STREAMING else as_screened(message.metadata, screening)
    if ended_with.get("reason") in ("blocked", "reply-blocked"):  # whose detail is drawn as advice
        ended_with = ended_with | {"detail": ""}
    return context | {
        "parts": [part_html(index, part, is_waiting=is_waiting, sources=sources) for index, part in drawn.items()],
        "text": citing.spelt_out(seen.text, sources),
        "web_pages": [source for source in sources.values() if isinstance(source, citing.WebPage)],
        "repeated_tools": _tools_that_regenerating_repeats(seen),
        "notice": wording.ending(message.status, ended_with),
        "is_left_out": message.metadata.get("reason") in refused.REASONS and not message.chat.holds_lone_turns,
        "can_retry": message.status in (Status.FAILED, Status.INTERRUPTED),
        "model": shown_name(message.metadata.get("model", "")),
        "usage": usage,
        "tokens": usage.get("inputTokens", 0) + usage.get("outputTokens", 0),
        "miss": wording.MISSES.get(message.metadata.get("cache", "")),
    }


def is_drawn(part: Part) -> bool:
    """Say whether a reply's part has any HTML."""
    return parts.kind_of(part) in _DRAWN_KINDS and parts.is_visible(part)


def part_html(
    index: int,
    part: Part,
    *,
    with_text: bool = True,
    is_waiting: bool = False,
    sources: dict[str, citing.Source] | None = None,
) -> SafeString:
    """Draw one part of a reply. Without its text, it is the shell that streamed blocks go into."""
    if parts.is_tool(part):
        return _tool_call_html(index, part, is_waiting)
    html = markdown.render(part["text"]) if with_text else ""
    html = mark_safe(citing.linked(html, sources) if sources else html)
    if parts.kind_of(part) is Kind.REASONING:
        return _rendered("chat/reasoning.html", {"index": index, "html": html})
    # No template, since this is on the way to every reply's first word.
    return mark_safe(f'<div class="prose blocks" data-part="{index:d}">{html}</div>')


def _paragraph(text: str) -> str:
    """Draw a user's paragraph, which is plain text."""
    flow = direction.direction(text)
    html = escape(text)
    if flow == "rtl":
        marked = direction.with_runs_marked(disguises.without_ours(text))
        html = direction.with_runs_isolated(escape(marked), is_right_to_left=True)
    return f'<p class="plain" dir="{flow}">{html}</p>'


def _tools_that_regenerating_repeats(seen: SeenMessage) -> list[str]:
    """Name the tools that ran with the user's approval, and that another reply would ask for anew."""
    if rows.kept_for_a_retry(seen.message):
        return []
    approved = [part for part in seen.parts if "approval" in part and tool_calls.may_have_run(part)]
    return sorted(set(map(tool_calls.name_of, approved)))


def _standing(call: Part, reply_is_waiting: bool) -> str:
    """Say in a word or two what has become of a call."""
    match tool_calls.state_of(call):
        case State.SUCCEEDED:
            return ""
        case State.FAILED if not tool_calls.may_have_run(call):
            return _("not run")
        case State.FAILED if call["errorText"].endswith(tool_calls.OUTCOME_UNKNOWN):
            return _("outcome unknown")
        case State.FAILED:
            return _("failed")
    if tool_calls.waits_for_its_client(call):
        return _("waiting for the app that began this chat")
    if tool_calls.lacks_approval(call):
        return _("denied")
    return _("approved, and waiting for your other decisions") if reply_is_waiting else _("running…")


def _tool_call_html(index: int, call: Part, reply_is_waiting: bool) -> SafeString:
    if receipt := receipts.of_call(call):
        return _rendered("chat/receipt.html", {"index": index, "receipt": receipt})
    output = call.get("output")
    context = {
        "index": index,
        "part": call,
        "name": tool_calls.name_of(call),
        "standing": _standing(call, reply_is_waiting),
        "arguments": _pretty(call["input"]),
        "output": _pretty(output),
    }
    if _is_browsing(call):
        pages = [citing.WebPage(page["url"], page["title"]) for page in web.sources_of(call)]
        site = pages[0].host if pages else citing.host_of(str(call["input"].get("url", "")))
        return _rendered("chat/browsing.html", context | {"pages": pages, "site": site})
    if call["type"] == parts.SEARCH_TYPE and isinstance(output, dict):
        context["queries"] = queries = references.queries_of(call["input"])
        context["marking"] = "&" + urlencode({"q": f"{' '.join(queries)[:MARKED_CHARACTERS]} "}) if queries else ""
        context["found"] = output.get("results")
        context["found_notes"] = output.get("notes")
        context["found_chats"] = _best_in_each_chat(output.get("results", []))
    return _rendered("chat/tool_call.html", context)


def _is_browsing(call: Part) -> bool:
    """One that needs approval shows its exact arguments instead."""
    if not web.is_call(call) or tool_calls.lacks_approval(call):
        return False
    return web.has_sources(call) if "output" in call else registry.is_built_in(tool_calls.name_of(call))


def _best_in_each_chat(results: list[Json]) -> list[Json]:
    by_chat: dict[str, Json] = {}
    for result in results:
        by_chat.setdefault(result["chat"], result)
    return list(by_chat.values())


def _branch(key: str, alternatives: list[str]) -> Branch:
    position = alternatives.index(key)
    is_first = position == 0
    is_last = position == len(alternatives) - 1
    return Branch(
        number=position + 1,
        count=len(alternatives),
        previous="" if is_first else alternatives[position - 1],
        next="" if is_last else alternatives[position + 1],
    )


def _rendered(template: str, context: Json) -> SafeString:
    return mark_safe(render_to_string(template, context).strip())


def _pretty(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
