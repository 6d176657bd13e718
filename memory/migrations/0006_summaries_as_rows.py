from datetime import UTC, datetime
from typing import Any

from django.db import migrations
from django.db.models import Q

NOTHING_READ = -1  # as a summary's end: the user wrote it


def copy_summaries(apps: Any, schema_editor: Any) -> None:
    """Make a row of each summary in a window's columns. What it read was not recorded, so take all that it may have."""
    alias = schema_editor.connection.alias
    windows, summaries, sources, messages = (
        apps.get_model("memory", name).objects.using(alias)
        for name in ("Window", "Summary", "SummarySource", "Message")
    )
    for window_id in list(windows.values_list("pk", flat=True)):
        window = windows.get(pk=window_id)
        read_earlier: set[int] = set()
        for text, start, end in _oldest_first(window):
            is_own = bool(text) and end == NOTHING_READ
            summary = summaries.create(window=window, start=start, text=text, saved_at_cut=start if is_own else None)
            if end != NOTHING_READ:
                read = set(_in_reach(messages, window, end).values_list("pk", flat=True)) - read_earlier
                sources.bulk_create((sources.model(summary=summary, message_id=pk) for pk in read), batch_size=400)
                read_earlier |= read
        windows.filter(pk=window_id).update(summarised_to=window.start)


def _oldest_first(window: Any) -> list[tuple[str, int, int]]:
    earlier = [
        (window.previous_summary, min(window.previous_start, window.start), window.previous_end),
        (window.summary, min(window.summary_start, window.start), window.summary_end),
    ]
    coming = [(window.next_summary, window.next_start, window.next_end)] if window.next_summary else []
    return [(text, start, end) for text, start, end in earlier if text or start] + coming


def _in_reach(messages: Any, window: Any, end: int) -> Any:
    if window.chat_id:
        return messages.filter(chat=window.chat_id, shown=True, depth__lte=end)
    # A position in the log is a time. What was stored by then may have been read as a search result.
    was_there = Q(log_position__lte=end) | Q(created_at__lte=datetime.fromtimestamp(end / 1e6, UTC))
    agents = Q(chat__agent__project=window.agent.project_id, chat__agent__memory_mode="user")
    return messages.filter(was_there, agents, user=window.user_id, forgotten=False)


class Migration(migrations.Migration):
    dependencies = [("memory", "0005_notes_and_summaries")]
    operations = [migrations.RunPython(copy_summaries)]
