"""The sentences for stored codes, and those that several modules say. Each is translated when it is shown."""

from django.utils.translation import gettext_lazy as _

from memory.cache import Verdict
from memory.metadata import ReplyMetadata
from memory.models import Mode, Purpose, Status

CHAT_LOCKED = _("A moderator has locked this chat.")
BLANK_MESSAGE = _("The message is blank.")
NO_LONGER_ADMITTED = _("You are no longer in a group that may use this agent. You can still read the chat.")
NO_SUCH_SHARE = _("This link does not lead to a chat. It may have been revoked.")
KEEPS_NO_CHATS = _("This agent keeps no chats. Choose one that does.")

ENDINGS = {
    "wrong-key": _("The provider refused Rawi's API key. An administrator needs to check it."),
    "no-credit": _("The provider's account is out of credit or has reached its spending limit."),
    "unknown-model": _("The provider does not know this model. An administrator needs to check its name."),
    "forbidden": _("The provider does not allow this request."),
    "not-found": _("The provider has nothing at its address. An administrator needs to check it."),
    "no-provider": _("This model's provider has been removed. Choose another."),
    "no-tools": _("This model does not take tools."),
    "rate-limited": _("The provider is still limiting requests. Try again in a minute."),
    "overloaded": _("The provider is overloaded or had an error. Try again."),
    "unreachable": _("Rawi could not reach the provider. Try again."),
    "silent": _("The provider stopped responding. Try again."),
    "cut-off": _("The provider's answer broke off. Try again."),
    "provider-error": _("The provider failed while it was answering. Try again."),
    "unreadable": _("The provider sent something that Rawi could not read."),
    "too-long": _("This is more than the model can read at once. Send something shorter."),
    "stale-reasoning": _("The provider refused the model's earlier reasoning. Try again."),
    "refused": _("The provider refused the request."),
    "local-failed": _("The built-in model is not available."),
    "internal": _("Something went wrong in Rawi. Try again."),
    "interrupted": _("The server stopped before this reply was finished."),
    "max-steps": _("This reply ended at the agent's limit of steps."),
    "max-tokens": _("This reply ended at the agent's limit of tokens for one reply."),
    "max-cost": _("This reply ended at the agent's limit of cost for one reply."),
    "budget": _("This reply ended because a spending limit was reached."),
    "length": _("This reply ended at the model's limit of length."),
    "content-filter": _("The provider declined to go on with this reply."),
    "blocked": _("This site's screening blocked your message, and has told staff."),
    "reply-blocked": _("This site's screening blocked the reply, and has told staff."),
    "withheld": _("This reply will be shown once it has been screened."),
    "screening-down": _("Screening is not available, and no message is answered without it. Try again later."),
}
FILTERED = ("content-filter", "blocked", "reply-blocked", "withheld")  # of those endings
WAITS = {
    "screening": _("The reply is shown once it is whole, and has been screened."),
    "rate-limited": _("The provider is limiting requests. Rawi is waiting for its turn, for up to two minutes."),
    "overloaded": _("The provider is overloaded or had an error. Rawi is trying again."),
    "unreachable": _("Rawi could not reach the provider, and is trying again."),
    "busy": _("Many people are asking at once, so this reply waits for its turn."),
    "budget": _("A spending limit is nearly reached, so this reply waits for those that are running."),
}
WAITS["provider-error"] = WAITS["overloaded"]
MISSES: dict[str, object] = {
    Verdict.FIRST_TURN: _("This is the first turn, so only the agent's instructions could come from the cache."),
    Verdict.BELOW_MINIMUM: _("The conversation is still shorter than the least that this model caches."),
    Verdict.EXPIRED: _("The cache had expired since the previous message."),
    Verdict.WINDOW_MOVED: _("Older messages left the window, so the conversation was cached anew."),
    Verdict.HISTORY_CHANGED: _(
        "An earlier message, a note, a document or your instructions changed or were left out, so the cache no longer "
        "matched."
    ),
    Verdict.OTHER_BRANCH: _("This is another branch than the last one answered, so the cache no longer matched."),
    Verdict.OTHER_CHAT: _("Another of your chats was being answered at the same time, so the cache no longer matched."),
    Verdict.STARTED_AFRESH: _("You had the agent start afresh, so the conversation was cached anew."),
    Verdict.SUMMARY_CHANGED: _("You changed the summary, so the conversation was cached anew."),
    Verdict.NOT_WRITTEN: _("The previous message was not cached, since this agent's chats seldom go on so soon."),
    Verdict.AGENT_CHANGED: _(
        "The model, its effort, or the agent's prompt or tools changed, so the cache no longer matched."
    ),
    Verdict.UNREPORTED: _("The provider did not report what it read from its cache."),
    Verdict.UNEXPLAINED: _("The request matched and was in time, but the provider did not use its cache."),
}
REMEMBERS: dict[str, object] = {
    Mode.NONE: _("Sees one message at a time, and keeps nothing."),
    Mode.SESSION: _("Remembers this chat only."),
    Mode.LINKED: _("Remembers this chat and its notes about you, and can look through your other chats."),
    Mode.USER: _("Treats all your chats with it as one long conversation, and has the notes about you."),
}
PURPOSES: dict[str, object] = {
    Purpose.REPLY: _("Replies"),
    Purpose.SUMMARY: _("Summaries"),
    Purpose.NOTES: _("Reading imported chats for notes"),
    Purpose.EMBEDDING: _("Search by meaning"),
    Purpose.CHECK: _("Checks of the cache"),
    Purpose.KEEP_ALIVE: _("Keeping the cache warm"),
    Purpose.PREFILL: _("Reading ahead during typing"),
    Purpose.TITLE: _("Titles"),
    Purpose.SEARCH: _("Web searches"),
    Purpose.DICTATION: _("Dictation"),
    Purpose.SCREENING: _("Screening"),
}
EFFORTS = {
    "none": _("No thinking"),
    "minimal": _("Minimal"),
    "low": _("Low"),
    "medium": _("Medium"),
    "high": _("High"),
    "xhigh": _("Very high"),
    "max": _("Most"),
}
NOTE_LIMITS = {
    "too_many_notes": _("Not remembered: your notes are full. Delete some on the Memory page."),
    "note_too_long": _("Not remembered: the note was too long."),
}
CUTS = {
    "messages": _("Earlier messages are outside the agent's window: it reached its limit of messages."),
    "tokens": _("Earlier messages are outside the agent's window: it reached its limit of tokens."),
    "context": _("Earlier messages are outside the agent's window: the model could not read more."),
    "early": _("Earlier messages are outside the agent's window: it was nearly full when the cache expired."),
}


def ending(status: str, metadata: ReplyMetadata) -> str:
    """Say why a reply ended early. It is empty for one that did not."""
    code = "interrupted" if status == Status.INTERRUPTED else metadata.get("reason", "")
    return f"{ENDINGS.get(code, '')} {metadata.get('detail', '')}".strip()
