"""Reads the `messages` of a Chat Completions request into instructions and turns."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from chat import limits
from chat.conversations.resent import SentTurn
from chat.errors import BadParameter
from memory import clients, parts, tool_calls
from memory.parts import Part
from memory.values import Json, canonical, clean, is_valid_id

TOOL_NAME_CHARACTERS = 64


@dataclass
class History:
    instructions: list[str] = field(default_factory=list)
    turns: list[SentTurn] = field(default_factory=list)
    is_aside: bool = False
    lone_results: list[Part] = field(default_factory=list)  # that came before any call
    characters: int = 0
    open_calls: dict[str, int] = field(default_factory=dict)  # by the client's id: the place in the last turn's reply
    call_ids: set[str] = field(default_factory=set)  # of that reply


def read(messages: Any) -> History:
    if not isinstance(messages, list) or not 0 < len(messages) <= limits.CLIENT_MESSAGES:
        raise BadParameter("messages", f"it must be a list of 1 to {limits.CLIENT_MESSAGES:,} messages.")
    history = History()
    for number, message in enumerate(messages):
        where = f"messages[{number}]"
        if not isinstance(message, dict):
            raise BadParameter(where, "it must be an object.")
        match message.get("role"):
            case "system" | "developer":
                history.instructions += _texts(history, message.get("content"), where)
            case "user":
                _add_question(history, message.get("content"), where)
            case "assistant":
                _add_answer(history, message, where)
            case "tool":
                _add_result(history, message, where)
            case _:
                raise BadParameter(f"{where}.role", "it must be system, developer, user, assistant or tool.")
    if history.lone_results and not history.turns:
        history.turns.append(SentTurn(reply=history.lone_results))
    _check_the_end(history, messages[-1])
    return history


def _check_the_end(history: History, last_message: Json) -> None:
    last = history.turns[-1] if history.turns else None
    has_nothing_to_answer = last is None or (bool(last.reply) and not last.ends_in_calls)
    if has_nothing_to_answer and last_message["role"] in ("system", "developer") and history.instructions:
        # An order about the chat, as some clients give for a title or a summary.
        history.is_aside = last is not None
        history.turns.append(SentTurn(texts=[history.instructions.pop()]))
    elif has_nothing_to_answer or not (last and (last.has_question or last.reply)):
        raise BadParameter("messages", "the last must be a user's message that is not blank, or a tool's result.")
    if history.open_calls and history.turns[-1].ends_in_calls:
        raise BadParameter("messages", f"the tool call {min(history.open_calls)[:64]} has no result.")


def _add_question(history: History, content: Any, where: str) -> None:
    """Messages of the user's that follow each other are one question, as after a request that failed."""
    pieces = _pieces(content, where)
    texts = _texts(history, [piece for piece in pieces if piece.get("type") not in ("image_url", "file")], where)
    files = [_file(piece, where) for piece in pieces if piece.get("type") in ("image_url", "file")]
    if not (texts or files):
        return
    if not history.turns or history.turns[-1].reply:
        history.turns.append(SentTurn())
        history.open_calls = {}
        history.call_ids = set()
    turn = history.turns[-1]
    turn.texts += texts
    turn.files += files
    if len(turn.files) > limits.FILES:
        raise BadParameter(f"{where}.content", f"a message may have {limits.FILES} files at most.")


def _add_answer(history: History, message: Json, where: str) -> None:
    if message.get("function_call") or message.get("audio"):
        raise BadParameter(where, "function_call and audio are not supported.")
    if not history.turns:
        history.turns.append(SentTurn())
    reply = history.turns[-1].reply
    reply.append(parts.step_start())
    if text := "".join(_texts(history, message.get("content"), where)):
        reply.append(parts.text_part(text) | {"state": parts.DONE})
    history.open_calls = {}
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list):
        raise BadParameter(f"{where}.tool_calls", "it must be a list.")
    for call in calls:
        part = _call(history, call, f"{where}.tool_calls")
        history.open_calls[call["id"]] = len(reply)
        reply.append(part)


def _call(history: History, given: Any, where: str) -> Part:
    try:
        call_id, name, arguments = given["id"], given["function"]["name"], given["function"].get("arguments") or "{}"
        if not all(isinstance(each, str) for each in (call_id, name, arguments)):
            raise TypeError
    except (LookupError, TypeError, AttributeError):
        raise BadParameter(where, "each needs an id, and a function with its name and arguments as strings.") from None
    _count(history, len(arguments))
    try:
        parsed = canonical(json.loads(arguments))
    except (ValueError, RecursionError):
        parsed = None
    if not is_valid_id(call_id) or call_id in history.call_ids:  # another server's, which Rawi's providers would refuse
        call_id = "call_" + hashlib.sha256(ascii((call_id, len(history.call_ids))).encode()).hexdigest()[:24]
    history.call_ids.add(call_id)
    stored_name = clients.TOOL_PREFIX + clean(name)[:TOOL_NAME_CHARACTERS]
    return tool_calls.new(stored_name, call_id, parsed if isinstance(parsed, dict) else {"arguments": clean(arguments)})


def _add_result(history: History, message: Json, where: str) -> None:
    result = "".join(_texts(history, message.get("content"), where))
    call_id = message.get("tool_call_id")
    if not history.turns and isinstance(call_id, str):  # its call has slid out of the client's window
        unnamed = tool_calls.new(clients.TOOL_PREFIX, call_id, {})
        history.lone_results.append(tool_calls.answered_by_its_client(unnamed, result))
        return
    if not isinstance(call_id, str) or call_id not in history.open_calls:
        raise BadParameter(f"{where}.tool_call_id", "it must name an unanswered call of the assistant's last message.")
    reply = history.turns[-1].reply
    place = history.open_calls.pop(call_id)
    reply[place] = tool_calls.answered_by_its_client(reply[place], result)


def _pieces(content: Any, where: str) -> list[Json]:
    if content is None:
        return []
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if isinstance(content, list) and all(isinstance(piece, dict) for piece in content):
        return content
    raise BadParameter(f"{where}.content", "it must be a string or a list of parts.")


def _texts(history: History, content: Any, where: str) -> list[str]:
    texts = []
    for piece in _pieces(content, where):
        text = piece.get(piece["type"]) if piece.get("type") in ("text", "refusal") else None
        if not isinstance(text, str):
            sentence = "a part must be text, or in a user's message an image_url or a file."
            raise BadParameter(f"{where}.content", sentence)
        _count(history, len(text))
        if (text := clean(text)).strip():
            texts.append(text)
    return texts


def _file(piece: Json, where: str) -> Json:
    given = piece.get(piece["type"])
    details = {"url": given} if isinstance(given, str) else given if isinstance(given, dict) else {}
    url = details.get("file_data" if piece["type"] == "file" else "url")
    if piece["type"] == "file" and isinstance(url, str) and not url.startswith("data:"):
        url = f"data:;base64,{url}"  # OpenAI takes it bare too
    if not isinstance(url, str) or not url.startswith("data:"):
        sentence = "an image or a file must be a data URL. Rawi fetches no address, and has no file ids."
        raise BadParameter(f"{where}.content", sentence)
    return {"url": url, "filename": details.get("filename") or ("file" if piece["type"] == "file" else "image")}


def _count(history: History, characters: int) -> None:
    history.characters += characters
    if history.characters > limits.CLIENT_CHARACTERS:
        raise BadParameter("messages", f"together they may have {limits.CLIENT_CHARACTERS:,} characters at most.")
