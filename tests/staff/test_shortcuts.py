"""The shortcuts that speed rests on give what the plain way gives."""

import asyncio
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace
from unittest import mock

import pytest
from cachetools import Cache, TTLCache
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.db import connection
from django.forms import model_to_dict
from django.utils import timezone

from chat.accounts import erasure
from chat.errors import Unavailable
from chat.runtime.lines import Line
from chat.runtime.warm_pool import WarmPool
from chat.transfer import batches, formats, storing
from chat.usage import spending, totals
from memory import blocks, history, inserts, parts, prepared, prompt, recent, storage
from memory.blocks import StoredMessage
from memory.models import Chat, Message, ModelCall, Status, User
from memory.prompt import Preamble, Prefix
from memory.scope import Scope
from tests.staff.conftest import signed_in
from tests.support.samples import chatgpt_chat


def test_a_prepared_query_takes_new_values_and_refuses_to_bake_one_in(cast):
    def query(user_id, chat_id, *, count):
        return (
            Message.objects.filter(user=user_id, chat__session_id=chat_id).select_related("chat").order_by("id")[:count]
        )

    rows = prepared.rows(query)
    for values in [(cast.owner.pk, "c"), (cast.stranger.pk, "c"), (cast.owner.pk, "' OR 1=1 --"), (cast.owner.pk, "c")]:
        for count in (0, 1, 2):
            found, plain = rows(*values, count=count), query(*values, count=count)
            assert list(map(model_to_dict, found)) == list(map(model_to_dict, plain))
    assert rows(cast.owner.pk, "c", count=1)[0].chat is not rows(cast.owner.pk, "c", count=1)[0].chat
    for baking in (lambda n: Chat.objects.all()[:n], lambda n: Chat.objects.filter(pk=n + 1)):
        with pytest.raises(TypeError, match="changed one of its arguments"):
            prepared.rows(baking)(1)


def test_a_prepared_write_stores_what_save_would(cast):
    fields = {"user": cast.owner, "agent": cast.chat.agent, "metadata": {"é": None}, "created_at": timezone.now()}
    plain, quick = (Chat(session_id=name, updated_at=fields["created_at"], **fields) for name in "de")
    plain.save()
    inserts.insert(quick)
    assert prepared.update(Chat, {"id": quick.pk, "archived": True}, title="No") == 0
    assert prepared.update(Chat, {"id": quick.pk, "archived": False}, session_id="x", client=None) == 1
    one, other = Chat.objects.filter(pk__in=[plain.pk, quick.pk], client__isnull=True).order_by("id").values()
    assert other == one | {"id": quick.pk, "session_id": "x"}


def test_rows_stored_together_are_what_save_would_store_and_reuse_no_id(cast):
    fields = {"chat_id": cast.chat.pk, "user_id": cast.owner.pk, "role": "user", "depth": 2, "client_id": "100%s"}
    fields |= {"created_at": timezone.now(), "key": "k", "status": Status.STOPPED, "parts": [parts.text_part("é")]}
    plain, deleted = (Message.objects.create(**fields) for _row in range(2))
    Message.objects.filter(pk=deleted.pk).delete()
    ids = inserts.next_ids(Message, inserts.ROWS_PER_INSERT + 1)
    rows = [inserts.new(Message, id=pk, **fields) for pk in ids]
    inserts.insert_all(rows)
    first, *others = Message.objects.filter(depth=2).order_by("id").values()
    assert others == [first | {"id": pk} for pk in ids]
    assert plain.pk < deleted.pk < ids[0] < ids[-1] < Message.objects.create(**fields).pk
    assert rows[0].metadata is not rows[1].metadata


@pytest.mark.parametrize("seed", range(3))
def test_the_totals_always_equal_the_ledger(cast, monkeypatch, seed):
    monkeypatch.setattr(totals, "BATCH", 7)
    chance, now = random.Random(seed), timezone.now()
    users = [cast.owner, cast.stranger, None]
    first_day = (now - timedelta(days=1)).date()

    def sums(rows, key, names):
        return {(row[key], name): row[name] for row in rows for name in names}

    for step in range(12):
        for _call in range(chance.randrange(9)):
            at = now - timedelta(hours=chance.choice([0, 1, 25, 47]))
            counts = {"input_tokens": chance.randrange(99), "cost": chance.choice([None, 0.25]), "first_token_ms": 5}
            kind = {"outcome": chance.choice(["complete", "unfinished"]), "verdict": chance.choice(["hit", "expired"])}
            ModelCall.objects.create(user=chance.choice(users), started_at=at, day=at.date(), **counts, **kind)
        ending = ModelCall.objects.filter(outcome="unfinished").values_list("pk", flat=True)[: chance.randrange(6)]
        ModelCall.objects.filter(pk__in=list(ending)).update(outcome="complete", output_tokens=7)
        if step == 8:
            erasure.erase(users.pop(0))
        totals.step()
        calls = ModelCall.objects.filter(day__gte=first_day)
        by_call, by_user = totals.since(first_day)
        for rows, key, names in [(by_call, "verdict", spending.SUMS), (by_user, "user", totals.USER_SUMS)]:
            wanted = sums(spending.grouped(calls, key), key, names)
            assert sums(spending.rolled_up(rows, key), key, names) == pytest.approx(wanted)
    assert totals.DayTotal.objects.exists()


def test_a_line_is_fair_to_each_sender_and_has_an_end():
    line, served = Line(places=1, places_each=1, most_waiting=3), []

    async def visit(whose):
        async with line.turn(whose):
            await asyncio.sleep(0)
            served.append(whose)

    async def everyone():
        return await asyncio.gather(*map(visit, "aaabc"), return_exceptions=True)

    assert isinstance(asyncio.run(everyone())[-1], Unavailable)
    assert served == list("abaa")


def test_a_new_hash_of_the_same_password_ends_no_sign_in_and_a_new_password_does(cast, settings):
    settings.PASSWORD_HASHERS = settings.PASSWORD_HASHERS[1:]  # the real ones
    cast.owner.password = PBKDF2PasswordHasher().encode("secret", "saltsaltsalt", iterations=10)
    cast.owner.save()
    client = signed_in(cast.owner)

    def statuses():
        return [client.get(path).status_code for path in ("/api/v1/me", "/sidebar")]

    user = User.objects.get(pk=cast.owner.pk)
    assert user.check_password("secret")
    assert User.objects.get(pk=user.pk).password.startswith("argon2$argon2id$v=19$m=19456,t=2,p=1$")
    assert statuses() == [200, 200]
    user.set_password("secret")
    user.save()
    assert statuses() == [401, 302]


@pytest.mark.parametrize("seed", range(3))
def test_a_kept_history_gives_the_request_that_its_rows_would(cast, seed):
    chance, chat = random.Random(seed), cast.chat
    chat.agent.memory_window = 400
    scope, prefix = Scope.of_chat(chat), Prefix("anthropic", "claude", "Be brief.", '[{"name":"t"}]')
    call = {"type": "tool-t", "toolCallId": "same", "state": "output-available", "input": {}, "output": "r"}
    depths = itertools.count(2)

    def add_a_turn():
        for role, extra in [("user", []), ("assistant", chance.choice([[], [], [call]]))]:
            content = [parts.text_part(str(chance.random())), *extra]
            chat.messages.create(user=cast.owner, role=role, depth=next(depths), parts=content)

    def change(**fields):
        return lambda: chat.messages.filter(depth=chance.randrange(12)).update(**fields)

    def request(preamble):
        turns = history.read(scope).history
        return prompt.build(prefix, preamble, turns), list(map(blocks.size, turns))

    for _turn in range(8):
        add_a_turn()
    steps = [add_a_turn] * 4 + [change(hidden=True), change(hidden=False), change(header="<context/>")]
    steps += [change(parts=[parts.text_part("edited")]), change(excerpts={"ids": [1], "tokens": 50})]
    steps += [lambda: chat.messages.filter(depth=chance.randrange(12)).delete()]
    for _step in range(25):
        chance.choice(steps)()
        preamble = Preamble(summary=chance.choice(["", "", "Earlier."]))
        with mock.patch.object(recent, "_histories", {}):
            from_the_rows = request(preamble)
        assert request(preamble) == from_the_rows
    last_question = max(place for place, entry in enumerate(from_the_rows[0].entries) if entry.role == "user")
    assert request(preamble)[0].entries[last_question] is request(preamble)[0].entries[last_question]


def test_kept_histories_are_bounded_and_soon_dropped(monkeypatch):
    now = [0]
    kept = TTLCache(100_000, recent.KEPT_SECONDS, timer=lambda: now[0], getsizeof=lambda each: each.size)
    monkeypatch.setattr(recent, "_histories", kept)
    for conversation, length in enumerate([100] * 9 + [100_000]):
        rows = [SimpleNamespace(parts_json="x" * length)] * 10
        assert len(recent.messages(conversation, rows, lambda row: StoredMessage("user", []))) == 10
    assert list(kept) == [5, 6, 7, 8]
    now[0] = recent.KEPT_SECONDS + 1
    recent.drop_the_old()
    assert Cache.__len__(kept) == 0


def test_a_warm_pool_keeps_to_one_thread_until_it_needs_more():
    pool, go_on = WarmPool(2, "test"), threading.Event()
    assert len({pool.submit(threading.get_ident).result() for _job in range(20)}) == 1
    blocked = [pool.submit(lambda: go_on.wait() and threading.get_ident()) for _thread in range(2)]
    cancelled, failing, last = pool.submit(pytest.fail), pool.submit(int, "x"), pool.submit(int, "7")
    assert cancelled.cancel()
    assert pool.jobs_waiting == 3
    threading.Timer(0.05, go_on.set).start()
    pool.wait_until_idle()
    assert pool.jobs_waiting == 0
    assert last.result(10) == 7
    assert isinstance(failing.exception(10), ValueError)
    assert len({each.result(10) for each in blocked}) == 2


def test_long_messages_of_few_words_fill_a_batch(cast):
    exported = chatgpt_chat("Long", ["a " * 900_000] * 4)
    conversation = formats.reader_for(exported, lambda name: None)()
    assert storing.prepare(cast.owner, cast.chat.agent, conversation).weight > batches.BATCH_BYTES * 0.9


@pytest.mark.parametrize("size", [1000, 2_000_000])
def test_a_connection_that_has_carried_a_large_file_is_not_pooled_again(db, size):
    def carry():
        connection.ensure_connection()
        carrier = connection.connection
        storage.after_moving(size)
        connection.close()
        return carrier

    with ThreadPoolExecutor(1) as own_connection:
        carrier = own_connection.submit(carry).result()
    is_pooled = connection.vendor == "postgresql" and not carrier.closed
    assert is_pooled == (connection.vendor == "postgresql" and size == 1000)
