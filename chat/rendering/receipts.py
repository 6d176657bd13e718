"""The lines in a chat that say what has become of the user's notes."""

from collections import defaultdict

from chat import wording
from chat.rendering.viewing import SeenMessage
from memory import references, tool_calls
from memory.models import Message, Note
from memory.parts import Part
from memory.tool_calls import State
from memory.values import Json


def of_call(call: Part) -> Json | None:
    """Return the `receipt` that chat/receipt.html draws, or None if this is drawn as any other call."""
    name = tool_calls.name_of(call)
    output = call.get("output")
    if references.is_receipt(call):
        return {"text": call["input"].get("text", ""), **call["output"]}
    if name == references.FORGET and isinstance(output, dict) and output.keys() == {"forgotten"}:
        return {"status": "forgotten"}
    if name == references.REMEMBER and tool_calls.state_of(call) is State.FAILED:
        code = call["errorText"].partition(":")[0]
        if code in wording.NOTE_LIMITS:
            return {"status": "refused", "text": wording.NOTE_LIMITS[code]}
    return None


def for_questions(seen: list[SeenMessage], alternatives: dict[int, list[str]]) -> dict[int, list[Json]]:
    """Return, by question, a receipt for each note that none of these replies made.

    A summary's call may have made it, or the user, or a reply to an earlier version of the question.
    """
    made_by_replies = [
        part["output"]["note"]
        for each in seen
        for part in each.parts
        if references.is_receipt(part) and part["output"]["status"] == "remembered"
    ]
    questions = [each.message for each in seen if each.message.role == "user"]
    shown_for = {key: each.pk for each in questions for key in alternatives.get(each.pk, [each.key])}
    sources = Message.objects.filter(user__in={each.user_id for each in questions}, key__in=shown_for)
    notes = Note.objects.filter(source__in=sources).current().exclude(key__in=made_by_replies)
    by_question = defaultdict(list)
    for source, key, text in notes.order_by("id").values_list("source__key", "key", "text"):
        by_question[shown_for[source]].append({"status": "remembered", "note": key, "text": text, "current": True})
    return by_question
