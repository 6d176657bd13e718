"""Turns what is searched for into a query, with its meaning if that can be had in time."""

import time
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

from chat.embedding import bills, engine
from chat.embedding.engine import Engine
from chat.providers.failures import ProviderError
from chat.runtime import tasks
from chat.usage import budgets
from memory import splitting
from memory.closeness import Meaning
from memory.models import ModelCall, User
from memory.ranking import Query

if TYPE_CHECKING:
    from memory.meaning import Array, QueryVector

SEARCH_WAIT_SECONDS = 2.0
FIRST_TOKEN_WAIT_SECONDS = 0.8


def can_have_meaning() -> bool:
    return engine.running is not None and engine.running.takes_queries


def of(user: User, texts: list[str], project_id: int | None = None) -> list[Query]:
    """Have the texts embedded while they are being looked up by their words."""
    found = _meanings(user, texts, project_id, SEARCH_WAIT_SECONDS)
    return [Query(text, found.get(text)) for text in texts]


def one(user: User, text: str, project_id: int | None = None) -> Query:
    return of(user, [text], project_id)[0]


def before_a_reply(user: User, text: str, project_id: int) -> Meaning | None:
    """Wait briefly for a question's meaning, so that whoever uses it need not."""
    meaning = _meanings(user, [text], project_id, FIRST_TOKEN_WAIT_SECONDS).get(text)
    return meaning if meaning and meaning.wait() is not None else None


def _meanings(user: User, texts: list[str], project_id: int | None, seconds: float) -> "dict[str, QueryVector]":
    """Ask for each text's vector, unless there is no model, or it is down or past a budget."""
    model = engine.running
    asked = {text: _shortened(text) for text in texts if text.strip()}
    if not (asked and model and model.takes_queries and model.space):
        return {}
    if model.price and budgets.cost_is_used_up(user.pk, project_id):
        return {}
    from memory.meaning import QueryVector

    bill = model.bill([bills.Payer(user.pk, project_id, list(asked.values()))])
    answer: Future[Array] = Future()
    tasks.soon(_start, model, _ask(model, list(asked.values()), bill, answer))
    wait = partial(_wait, model, answer, time.monotonic() + seconds)
    return {text: QueryVector(model.space, partial(wait, number)) for number, text in enumerate(asked)}


def _wait(model: Engine, answer: "Future[Array]", deadline: float, number: int) -> "Array | None":
    try:
        return answer.result(max(0, deadline - time.monotonic()))[number]
    except TimeoutError:
        model.rest("silent")
    except ProviderError as error:
        if error.code not in ("refused", "too-long"):  # which say nothing of other people's queries
            model.rest(error.code)
    return None


def _shortened(text: str) -> str:
    """Keep both ends of a long message, since what it asks stands at one of them."""
    text = text.strip()
    half = splitting.PIECE // 2
    return text if len(text) <= splitting.PIECE else f"{text[:half]} {text[1 - half :]}"


def _start(model: Engine, asking: Coroutine[Any, Any, None]) -> None:
    task = tasks.spawn(asking)
    model.queries_under_way.add(task)
    task.add_done_callback(model.queries_under_way.discard)


async def _ask(model: Engine, texts: list[str], bill: list[ModelCall], answer: "Future[Array]") -> None:
    """It goes on after its asker has given up, so that the ledger learns what it cost."""
    try:
        answer.set_result(await model.embed(texts, bill))
    except ProviderError as error:
        answer.set_exception(error)
