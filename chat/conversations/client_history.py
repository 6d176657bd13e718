"""Stores a history that an OpenAI client brings from elsewhere, as the start of a new chat."""

import time
from itertools import pairwise

from chat.conversations import chats
from chat.conversations.resent import SentTurn
from chat.documents import storing
from chat.documents.storing import ReadFile
from memory import index, parts, tool_calls
from memory.models import Chat, Message
from memory.models.fields import new_key
from memory.parts import Part

BATCH = 500


def store(chat: Chat, turns: list[SentTurn], files: dict[int, list[ReadFile]]) -> Message | None:
    """Save the chat with these turns, if there are any, and return its last message. Callers hold `writing`."""
    if not turns:
        return None
    messages: list[Message] = []
    attached = []
    for number, turn in enumerate(turns):
        if turn.has_question:
            its_files = files.get(number, [])
            content = [each.file.as_part() for each in its_files] + [parts.text_part(text) for text in turn.texts]
            messages.append(_message(chat, "user", content, len(messages)))
            messages[-1].fingerprint = turn.fingerprint(chat.user)
            attached.append((messages[-1], its_files))
        messages.append(
            _message(chat, "assistant", tool_calls.close_all(turn.reply, tool_calls.NOT_RUN), len(messages))
        )

    opening = next((message for message in messages if message.role == "user"), messages[0])
    chat.set_title("" if chat.holds_lone_turns else chats.title_from(opening.parts))
    chat.save(force_insert=True)
    Message.objects.bulk_create(messages, BATCH)
    for parent, child in pairwise(messages):  # afterwards, since only now do they have ids
        child.parent = parent
    Message.objects.bulk_update(messages[1:], ["parent"], BATCH)
    for question, its_files in attached:
        storing.save_attachments(question, its_files)
    if not chat.temporary:
        index.add_messages(chat.user, [(message.pk, message.parts) for message in messages])
    return messages[-1]


def _message(chat: Chat, role: str, content: list[Part], depth: int) -> Message:
    key = new_key()
    # The heartbeat is what the turns of an agent that keeps nothing are deleted by.
    return Message(
        chat=chat, user=chat.user, key=key, client_id=key, role=role, parts=content, depth=depth, heartbeat=time.time()
    )
