"""A run: the task, owned by no socket, that writes one reply and then stores how it ended."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from functools import partial

from django.db import transaction

from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.calls import summaries, titles
from chat.calls.draft import Draft
from chat.replies import rows, running
from chat.replies.agent_loop import AgentLoop
from chat.replies.rows import ReplyState
from chat.runtime import tasks, threads, topics
from chat.screening import turns
from chat.screening.turns import Outcome, ScreenedTurn
from memory import history, references
from memory.models import Message, Status
from memory.scope import Scope
from memory.storage import writing


class Phase(Enum):
    NEW = auto()  # its transaction has not committed yet
    ANSWERING = auto()
    CANCELLING = auto()  # told to stop, and closing its call
    SAVING = auto()  # too late to stop
    ENDED = auto()


MOVES: dict[Phase, set[Phase]] = {
    Phase.NEW: {Phase.ANSWERING},
    Phase.ANSWERING: {Phase.CANCELLING, Phase.SAVING},
    Phase.CANCELLING: {Phase.SAVING},
    Phase.SAVING: {Phase.ENDED},
    Phase.ENDED: set(),
}


def start_on_commit(scope: Scope, reply: Message, *, is_new_chat: bool = False) -> None:
    """Have a streaming reply written, once the transaction that stored it has committed."""
    choice = Choice(*reply.metadata.get("choice", ()))
    screened = turns.prepare(scope, reply)
    run = Run(choosing.applied(scope, choice, reply.metadata.get("client")), reply, is_new_chat, screened)
    transaction.on_commit(lambda: tasks.soon(run.start))


class Run:
    def __init__(self, scope: Scope, reply: Message, is_new_chat: bool, screened: ScreenedTurn | None) -> None:
        assert reply.parent
        self.phase = Phase.NEW
        self._scope = scope
        self._reply = reply
        self._topic = topics.reply(reply.pk)
        self._screened = screened
        self._is_withheld = screened is not None and screened.withholds_reply
        publish = (lambda _event: None) if self._is_withheld else self._topic.publish
        self._draft = Draft(reply.parts, reply.revision, publish, running.batch_seconds)
        save = partial(running.save_now, reply.pk)
        self._agent_loop = AgentLoop(scope, reply.parent, self._draft, reply.metadata, is_new_chat, save)
        self._answering: asyncio.Task[str]
        self._status_if_cancelled: str = Status.INTERRUPTED  # unless `cancel` says otherwise, the server is stopping

    def start(self) -> None:
        self._move(Phase.ANSWERING)
        running.here[self._reply.pk] = self
        titles.give_way(self._scope.agent.provider)
        if self._screened:
            self._screened.start_on_question()
        self._answering = tasks.spawn(self._answer())
        # A task of its own, so that cancelling the answer cannot cancel the saving.
        tasks.spawn(self._save_when_answered())

    def state(self) -> ReplyState:
        so_far = self._draft.snapshot()
        return ReplyState(so_far, Status.STREAMING, self._agent_loop.metadata, self._draft.revision)

    def state_to_show(self) -> ReplyState:
        return rows.withheld(self._agent_loop.metadata) if self._is_withheld else self.state()

    def cancel(self, status: str) -> None:
        """End the reply with this status. Only the first request counts, and only while it is being written."""
        if self.phase is Phase.ANSWERING:
            self._move(Phase.CANCELLING)
            self._status_if_cancelled = status
            self._answering.cancel()

    def _move(self, phase: Phase) -> None:
        if phase not in MOVES[self.phase]:
            raise ValueError(f"a run cannot go from {self.phase.name} to {phase.name}")
        self.phase = phase

    async def _answer(self) -> str:
        match await self._screened.wait_for_question() if self._screened else Outcome.PASSED:
            case Outcome.BLOCKED:
                self._agent_loop.metadata = self._agent_loop.metadata | {"reason": "blocked"}
                return Status.COMPLETE
            case Outcome.UNAVAILABLE:
                self._agent_loop.metadata = self._agent_loop.metadata | {"reason": "screening-down"}
                return Status.FAILED
        return await self._agent_loop.answer()

    async def _screen(self, screened: ScreenedTurn, final: ReplyState) -> ReplyState:
        """Have a withheld reply judged before it ends, and add what staff's rules tell the user."""
        if self._is_withheld:
            await threads.query_retrying(rows.checkpoint, {self._reply.pk: self.state()})
            await screened.wait_for_reply()
        return replace(final, metadata=await threads.query_retrying(screened.with_advice, final.metadata))

    async def _save_when_answered(self) -> None:
        try:
            await asyncio.wait([self._answering])
            self._move(Phase.SAVING)
            final = self._final_state()
            if self._screened:
                final = await self._screen(self._screened, final)
            stored_status = await threads.query_retrying(self._save, final)
            self._tell_viewers(final, stored_status)
            if self._screened:
                self._screened.start_on_reply()
            self._move(Phase.ENDED)
        finally:
            # After an approval, the reply's next run may have taken this one's place already.
            if running.here.get(self._reply.pk) is self:
                del running.here[self._reply.pk]
        for call in asyncio.as_completed(self._agent_loop.tool_use.left_running):
            await threads.query_retrying(rows.record_late_result, self._reply, await call)

    def _final_state(self) -> ReplyState:
        status = self._status_if_cancelled if self._answering.cancelled() else self._answering.result()
        if status != Status.AWAITING_APPROVAL:
            self._draft.close_all()
            self._agent_loop.cite()
        last = self.state()
        return ReplyState(last.parts, status, last.metadata, last.revision + 1)

    def _save(self, final: ReplyState) -> str | None:
        with writing(self._scope.user.pk):
            status = rows.finish(self._reply, final)
        # Before the viewers are told, so that their next turn finds the summary on its way.
        turn_is_over = status in (Status.COMPLETE, Status.STOPPED, Status.FAILED)
        with suppress(*threads.DATABASE_OUTAGE):  # the next turn has it made
            if turn_is_over and self._needs_a_summary(final):
                summaries.start_for_full_window(self._scope, next_depth=self._reply.depth + 1)
            if status == Status.COMPLETE and self._reply.depth == 1 and "reason" not in final.metadata:
                self._start_title(final)
        return status

    def _start_title(self, final: ReplyState) -> None:
        shown = self._agent_loop.context
        is_hidden = self._is_withheld and Message.objects.filter(pk=self._reply.pk, hidden=True).exists()
        if shown and not is_hidden and titles.is_awaited(self._scope):
            so_far = shown.with_reply(references.for_the_model(self._scope, final.parts))
            titles.start_if_worth_it(self._scope, self._reply, shown.preamble, so_far, shown.previous)

    def _tell_viewers(self, final: ReplyState, stored_status: str | None) -> None:
        if stored_status != final.status or self._is_withheld:  # only the row knows whether it has passed
            self._topic.publish({"reread": True})
            return
        self._topic.publish(
            {"revision": final.revision, "status": final.status, "parts": final.parts, "metadata": final.metadata}
        )

    def _needs_a_summary(self, final: ReplyState) -> bool:
        """Say whether the next turn may cut the window."""
        shown = self._agent_loop.context
        if shown is None or not self._scope.is_summarised:
            return False
        next_history = shown.with_reply(references.for_the_model(self._scope, final.parts))
        return history.cut_to_prepare(self._scope, next_history, shown.previous) is not None
