"""Indexes messages and titles again, after a migration has changed how words are read."""

from collections.abc import Callable

from memory import backlogs, index, ranking
from memory.models import Chat, Message, User

MESSAGES = "words"
TITLES = "titles"
BATCH = 200


def step() -> bool:
    """Do a little, and say whether there was anything to do."""
    has_titles = backlogs.step(TITLES, Chat.objects.all(), BATCH, _titles)
    return backlogs.step(MESSAGES, Message.objects.all(), BATCH, _messages) or has_titles


def _messages(lowest: int, below: int) -> Callable[[], None]:
    indexed = Message.objects.filter(pk__gte=lowest, pk__lt=below, term_count__gt=0)
    rows = list(indexed.values_list("pk", "user", "revision", "parts"))
    users = User.objects.only("search_key").in_bulk({user for _pk, user, _revision, _parts in rows})
    terms = {
        (pk, revision): index.hashed_terms(users[user], parts)[0] for pk, user, revision, parts in rows if user in users
    }

    def write() -> None:
        # Locked, so that no terms are left of a message that is being deleted.
        remaining = Message.objects.filter(ranking.with_ids(pk for pk, _revision in terms))
        unchanged = remaining.select_for_update(skip_locked=True).values_list("pk", "revision")
        index.add((row[0], terms[row]) for row in unchanged if row in terms)

    return write


def _titles(lowest: int, below: int) -> Callable[[], None]:
    changed = []
    for chat in Chat.objects.filter(pk__gte=lowest, pk__lt=below).only("title", "title_words"):
        title, old_words = chat.title, chat.title_words
        chat.set_title(title)
        if chat.title_words != old_words:
            changed.append((chat.pk, title, chat.title_words))

    def write() -> None:
        for pk, title, title_words in changed:
            Chat.objects.filter(pk=pk, title=title).update(title_words=title_words)

    return write
