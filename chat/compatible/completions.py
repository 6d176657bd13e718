"""/v1/chat/completions and /v1/models."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

from django.http import HttpRequest, HttpResponseBase, JsonResponse, StreamingHttpResponse

from chat.accounts import lapses
from chat.accounts.credentials import Credential
from chat.agents import lookup
from chat.compatible import errors, request
from chat.compatible.answer import Answer, failure_of
from chat.compatible.request import Completion
from chat.conversations import client_sending
from chat.conversations.client_sending import StillReplying
from chat.conversations.exchange import ReplyToFollow
from chat.errors import NotFound, Refusal
from chat.replies import stopping
from chat.replies.rows import ReplyState
from chat.runtime import tasks, threads
from chat.streams.follow import follow
from chat.web import bodies, refusals
from memory.values import Json

SMALL_BODY = 100_000  # bytes; a larger one may take long to read
HOLD_HEADERS_SECONDS = 10  # for the first words, so that a failure before them gets its own status
WAIT_FOR_A_TITLE_SECONDS = 15
COMMENT_SECONDS = 10  # a comment keeps proxies from closing a quiet stream
WITHOUT_A_KEY = "API"  # marks the chats that are made with an access token
_STREAM_HEADERS = {"cache-control": "no-cache", "x-accel-buffering": "no"}


@dataclass(frozen=True)
class _Begun:
    completion: Completion  # without its messages
    followed: ReplyToFollow
    credential: Credential


@errors.shaped("GET")
async def models(http: HttpRequest, slug: str = "") -> HttpResponseBase:
    listed = await threads.query(_models, Credential.from_headers(http.headers))
    if not slug:
        return JsonResponse({"object": "list", "data": listed})
    for model in listed:
        if model["id"] == slug:
            return JsonResponse(model)
    raise NotFound("There is no such agent.", "agent_not_found")


@errors.shaped("GET", "POST", "DELETE")
async def unknown(http: HttpRequest) -> HttpResponseBase:
    raise NotFound("Of OpenAI's routes, Rawi has /v1/chat/completions and /v1/models.")


@errors.shaped("POST")
async def create(http: HttpRequest) -> HttpResponseBase:
    is_small = 0 < int(http.headers.get("Content-Length") or 0) < SMALL_BODY
    beginning = tasks.spawn(_begin_or_refuse(http, is_small))
    watch = _Watch(beginning)
    begun = await asyncio.shield(beginning)
    if isinstance(begun, Refusal):
        raise begun
    response = await _respond(begun, watch.states(begun))
    response["X-Chat-Id"] = begun.followed.reply.chat.session_id
    return response


def _models(credential: Credential) -> list[Json]:
    agents = (
        lookup.usable_by(credential.owner())
        .select_related("version")
        .only("slug", "name", "project", "version__created_at")
    )
    return [
        {
            "id": agent.slug,
            "object": "model",
            "created": round(agent.version.created_at.timestamp()) if agent.version else 0,
            "owned_by": "rawi",
            "name": agent.name,
        }
        for agent in agents
    ]


async def _begin_or_refuse(http: HttpRequest, is_small: bool) -> _Begun | Refusal:
    """A refusal is returned, since nobody may be left to catch it."""
    body = http.body if is_small else await threads.in_thread(getattr, http, "body")
    has_files = b"data:" in body or b"file_data" in body
    off_the_loop = threads.with_files if has_files else threads.query if is_small else threads.in_thread
    try:
        try:
            return await off_the_loop(_begin, http)
        except StillReplying as other:
            await _let_it_end(other)
        return await off_the_loop(_begin, http, has_waited=True)
    except Exception as failure:
        if refusal := refusals.behind(failure, None):
            return refusal
        raise
    finally:
        bodies.let_go(http)


async def _let_it_end(other: StillReplying) -> None:
    if other.is_abandoned:
        await threads.in_thread(stopping.stop_if_running, other.reply)
        return
    with suppress(TimeoutError):
        async with asyncio.timeout(WAIT_FOR_A_TITLE_SECONDS), aclosing(follow(other.reply.pk)) as states:
            async for _state in states:
                pass


def _begin(http: HttpRequest, has_waited: bool = False) -> _Begun:
    credential = Credential.from_headers(http.headers)
    key = credential.key()
    user = None if key and key.for_end_users else credential.user(key)  # before a stranger's body is parsed
    body = bodies.load_json(http.body)
    if user is None:
        credential = replace(credential, end_user=credential.end_user or request.end_user_in(body))
    completion = request.read(
        body,
        via=key.name if key else WITHOUT_A_KEY,
        chat_id=http.headers.get("X-Chat-Id", ""),
        is_retry=http.headers.get("X-Stainless-Retry-Count", "0") != "0",  # which OpenAI's SDKs send
    )
    user = user or credential.user(key)
    asked = replace(completion.request, has_waited=has_waited)
    try:
        followed = client_sending.send(user, completion.agent, asked)
        return _Begun(replace(completion, request=replace(asked, turns=[])), followed, credential)
    except Exception as failure:
        raise refusals.behind(failure, user.pk) or failure from None


class _Watch:
    """Stops a reply whose client has gone. Django cancels the request's task then, wherever that has got to."""

    def __init__(self, beginning: "asyncio.Task[_Begun | Refusal]") -> None:
        self._beginning = beginning
        self._has_ended = False
        request_task = asyncio.current_task()
        assert request_task
        request_task.add_done_callback(lambda _task: self._has_ended or tasks.spawn(self._stop()))

    async def states(self, begun: _Begun) -> AsyncGenerator[ReplyState]:
        """Follow the reply. Raises Unauthenticated if the credential lapses first."""
        with lapses.watching(begun.credential, begun.followed.scope.user) as lapse:
            async with aclosing(follow(begun.followed.reply.pk)) as states:
                async for state in states:
                    if lapse.refusal:
                        raise lapse.refusal
                    self._has_ended = not state.is_streaming
                    yield state

    async def _stop(self) -> None:
        await asyncio.wait([self._beginning])
        begun = None if self._beginning.cancelled() or self._beginning.exception() else self._beginning.result()
        if isinstance(begun, _Begun):
            await threads.in_thread(stopping.stop_if_running, begun.followed.reply)


async def _respond(begun: _Begun, states: AsyncGenerator[ReplyState]) -> HttpResponseBase:
    completion = begun.completion
    answer = Answer(begun.followed.reply, completion.agent)
    deadline = time.monotonic() + HOLD_HEADERS_SECONDS
    try:
        async for state in states:
            if completion.streams and (answer.has_begun(state) or time.monotonic() > deadline):
                break
    except Refusal as refusal:
        return errors.as_response(refusal)
    has_something_to_stream = completion.streams and (state.is_streaming or answer.has_begun(state))
    if not has_something_to_stream and (failure := failure_of(state)):
        return errors.as_response(failure)
    if not completion.streams:
        return JsonResponse(answer.whole(state))
    events = _events(answer, state, states, completion.streams_usage)
    return StreamingHttpResponse(events, "text/event-stream", headers=_STREAM_HEADERS)


async def _events(
    answer: Answer, state: ReplyState, later: AsyncGenerator[ReplyState], with_usage: bool
) -> AsyncGenerator[str]:
    try:
        async with aclosing(later):
            yield _written([answer.opening(), *answer.changes(state)])
            last_sent_at = time.monotonic()
            async for state in later:
                chunks = _written(list(answer.changes(state)))
                if chunks or time.monotonic() - last_sent_at > COMMENT_SECONDS:
                    last_sent_at = time.monotonic()
                    yield chunks or ": waiting\n\n"
        failure = failure_of(state)
    except Refusal as refusal:
        failure = refusal
    if failure:
        yield _written([errors.as_json(failure)])
    else:
        yield _written(list(answer.ending(state, with_usage))) + "data: [DONE]\n\n"


def _written(events: list[Json]) -> str:
    return "".join(f"data: {json.dumps(event, separators=(',', ':'))}\n\n" for event in events)
