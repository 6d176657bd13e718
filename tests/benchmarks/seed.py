"""`python -m tests.benchmarks.seed FIRST LAST [REPLY_WORDS]`: fills in those users, each with 2,000 chats of 10 messages and their calls."""

import random
import sys
from datetime import timedelta

import django

django.setup()

from django.db import connection, transaction  # noqa: E402
from django.db.models import F  # noqa: E402
from django.utils import timezone  # noqa: E402

from memory import index  # noqa: E402
from memory.models import Agent, Chat, Message, ModelCall, User  # noqa: E402
from tests.benchmarks.measuring import prose  # noqa: E402
from tests.support.client import PASSWORD  # noqa: E402

VERDICTS = ["first-turn", "hit", "hit", "hit", "expired"]


def fill(number, texts):
    chance, user = random.Random(number), User.objects.create_user(f"seeded{number}", password=PASSWORD)
    agent, now = Agent.objects.get(slug="assistant"), timezone.now()
    ages = sorted((timedelta(days=chance.uniform(0, 30)) for _ in range(2000)), reverse=True)
    chats = [
        Chat(user=user, agent=agent, session_id=f"c{n}", created_at=now - age, updated_at=now - age)
        for n, age in enumerate(ages)
    ]
    messages, calls = [], []
    for chat in chats:
        chat.set_title(prose(chance, 4))
    for chat in Chat.objects.bulk_create(chats, 500):
        for depth in range(10):
            content = [{"type": "text", "text": texts[2 * chance.randrange(len(texts) // 2) + depth % 2]}]
            messages.append(
                Message(
                    chat=chat,
                    user=user,
                    depth=depth,
                    role=("user", "assistant")[depth % 2],
                    parts=content,
                    client_id=f"m{depth}",
                )
            )
        for turn, verdict in enumerate(VERDICTS):
            counts = {
                "input_tokens": 2000 + 300 * turn,
                "cache_read_tokens": 1700 + 300 * turn,
                "output_tokens": 200,
                "first_token_ms": 500,
            }
            costs = {"cost": 0.003, "uncached_cost": 0.007, "miss_cost": 0.001 * (verdict == "expired")}
            about = {
                "user": user,
                "chat": chat,
                "agent": agent,
                "version_id": agent.version_id,
                "project_id": agent.project_id,
            }
            when = {"started_at": chat.created_at, "day": chat.created_at.date(), "gap_seconds": 60 if turn else None}
            calls.append(
                ModelCall(
                    purpose="reply",
                    outcome="complete",
                    reported=True,
                    verdict=verdict,
                    **counts,
                    **costs,
                    **about,
                    **when,
                )
            )
    Message.objects.bulk_create(messages, 500)
    Message.objects.filter(user=user, depth__gt=0).update(parent=F("id") - 1)
    index.add_messages(user, [(message.pk, message.parts) for message in messages])
    ModelCall.objects.bulk_create(calls, 500)


if __name__ == "__main__":
    reply_words = int(sys.argv[3]) if len(sys.argv) > 3 else 60
    pool = [prose(random.Random(n), (12, reply_words)[n % 2]) for n in range(20_000)]
    for each in range(int(sys.argv[1]), int(sys.argv[2])):
        with transaction.atomic():
            fill(each, pool)
    if connection.vendor == "postgresql":  # as autovacuum would in time
        connection.cursor().execute("VACUUM ANALYZE")
