"""The lines in a chat that say what has become of the user's notes."""

from collections import defaultdict

from chat import wording
from chat.rendering.viewing import SeenMessage
from memory import references, tool_calls
from memory.models import Note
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


def for_questions(seen: list[SeenMessage]) -> dict[int, list[Json]]:
    """Return, by its source, a receipt for each note that none of these replies made, such as a summary's."""
    under_replies = {key for each in seen for key in references.noted_keys(each.parts)}
    questions = [each.message.pk for each in seen if each.message.role == "user"]
    notes = Note.objects.filter(source__in=questions).current().exclude(key__in=under_replies)
    by_source = defaultdict(list)
    for source, key, text in notes.order_by("id").values_list("source", "key", "text"):
        by_source[source].append({"status": "remembered", "note": key, "text": text, "current": True})
    return by_source
