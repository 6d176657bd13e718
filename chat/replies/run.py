"""The running reply: a task that no socket owns, which calls the model and its tools until it is done."""

import asyncio
import logging
import secrets
from contextlib import suppress
from functools import partial

from django.db import IntegrityError

from chat import providers
from chat.calls import ledger, summaries
from chat.calls.call import Call
from chat.calls.draft import Draft, ReplyState
from chat.errors import OverLimit
from chat.providers.failures import ProviderError
from chat.replies import context, rows, running
from chat.replies.context import Context
from chat.runtime import events
from chat.runtime import threads as runtime
from chat.tools import execution, mcp
from memory import history, parts, search, window
from memory.models import Agent, Message, Mode, Status
from memory.parts import Part
from memory.prompt import Said, size
from memory.scope import Scope
from memory.storage import writing

logger = logging.getLogger("rawi.replies")


class Run:
    def __init__(self, scope: Scope, reply: Message, new_chat: bool) -> None:
        assert reply.parent
        self.new_chat = new_chat
        self.scope, self.agent, self.reply, self.question = scope, scope.agent, reply, reply.parent
        self.topic, self.trace_id = events.reply_topic(reply.pk), secrets.token_hex(8)
        self.draft = Draft(
            rows.state_of(reply), lambda event: events.publish(self.topic, event), running.batch_interval
        )
        self.context: Context | None = None
        self._cancelled_as = ""
        self._trial_cut: window.Cut | None = None
        self._work: asyncio.Task[str] | None = None

    def start(self) -> None:
        running.here[self.reply.pk] = self
        self._work = runtime.spawn(self._answer())
        runtime.spawn(self._finish(self._work))

    def state(self) -> ReplyState:
        return self.draft.state()

    def cancel(self, status: str) -> None:
        if self._work and not self._cancelled_as:
            self._cancelled_as = status
            self._work.cancel()

    async def _answer(self) -> str:
        try:
            return await self._loop()
        except ProviderError as error:
            self.draft.metadata = self.draft.metadata | {"reason": error.code, "detail": error.detail}
        except OverLimit:
            return self._end_early("budget")
        except IntegrityError:  # its chat was deleted under it
            return Status.STOPPED
        except Exception:
            logger.exception("reply failed", extra={"fields": {"trace_id": self.trace_id}})
            self.draft.metadata = self.draft.metadata | {"reason": "internal"}
        return Status.FAILED

    async def _loop(self) -> str:
        if not self.agent.model:
            self.agent.model = await providers.configured()[self.agent.provider].choose_model()
            await runtime.database(Agent.objects.filter(pk=self.agent.pk, model="").update, model=self.agent.model)
        if any(map(mcp.may_offer, self.agent.tools)):
            await mcp.first_listings()
        while True:
            if await execution.run_calls(self.scope, self.draft):
                return Status.AWAITING_APPROVAL
            first_part = len(self.draft.parts)
            call = await self._call_model()
            if call.report.finish != "stop":
                return self._end_early(str(call.report.finish))
            if not any(map(parts.is_tool, self.draft.parts[first_part:])):
                return Status.COMPLETE
            if ceiling := self._ceiling_reached():
                return self._end_early(ceiling)

    async def _call_model(self) -> Call:
        """With one second try for each refusal that Rawi can mend."""
        mended: set[str] = set()
        while True:
            if (call := await self._open(patient=True)) is None:
                await context.wait_for_summary(self.scope)
                call = await self._open(patient=False)
            assert call and self.context
            try:
                await call.run(self.draft)
            except ProviderError as error:
                if error.code in mended or call.row.first_token_ms is not None or not await self._mend(error.code):
                    raise
                mended.add(error.code)
                continue
            finally:
                self.draft.metadata = ledger.with_usage(self.draft.metadata, call)
                if call.row.input_tokens:
                    self.context.earlier = call.row.as_earlier()
            if cut := self._trial_cut:
                self._trial_cut = None
                await runtime.persistently(context.store_cut, self.scope, cut)
            return call

    async def _open(self, patient: bool) -> Call | None:
        opening = asyncio.create_task(runtime.persistently(self._open_call, self.state().parts, patient))
        try:
            return await asyncio.shield(opening)
        except asyncio.CancelledError:
            runtime.spawn(_abandon(opening))
            raise

    def _open_call(self, so_far: list[Part], patient: bool) -> Call | None:
        self.context = shown = self.context or context.gather(self.scope, self.question, patient, self.new_chat)
        if shown is None:
            return None
        return Call(
            self.scope.user,
            self.agent,
            self.scope.chat,
            shown.prompt(search.expanded(self.scope, so_far)),
            shown.earlier,
            will_be_extended=self.scope.mode != Mode.NONE or bool(shown.static.tools),
            window_moves=shown.window_moves,
            trace_id=self.trace_id,
        ).open()

    async def _mend(self, cause: str) -> bool:
        shown = self.context
        assert shown
        if cause == "too-long" and shown.history:
            cut = window.halve(shown.history)
            if size(shown.question) < sum(map(size, shown.history)):
                await runtime.persistently(context.store_cut, self.scope, cut)
            else:  # the new message may be what is too long, so memory is given up only if that helps
                self._trial_cut = cut
            shown.history = [said for said in shown.history if said.position >= cut.start]
            shown.window_moves += 1
        elif cause == "stale-reasoning":
            await runtime.database(history.drop_signatures, shown.history)
            for index, part in enumerate(self.draft.parts):
                if part["type"] == "reasoning":
                    self.draft.replace(index, parts.without_replay_data(part))
            self.context = await runtime.database(context.gather, self.scope, self.question)
        else:
            return False
        return True

    def _ceiling_reached(self) -> str:
        agent, (tokens, cost) = self.agent, self.draft.metadata["spent"]
        if sum(part["type"] == "step-start" for part in self.draft.parts) >= agent.max_steps:
            return "max-steps"
        if agent.max_reply_tokens is not None and tokens >= agent.max_reply_tokens:
            return "max-tokens"
        return "max-cost" if agent.max_reply_cost is not None and cost >= agent.max_reply_cost else ""

    def _end_early(self, reason: str) -> str:
        self.draft.metadata = self.draft.metadata | {"reason": reason}
        self.draft.close_all("The call was not run, because the reply had reached a limit.")
        return Status.COMPLETE

    async def _finish(self, work: "asyncio.Task[str]") -> None:
        try:
            await asyncio.wait([work])
            status = (self._cancelled_as or Status.INTERRUPTED) if work.cancelled() else work.result()
            if status != Status.AWAITING_APPROVAL:
                self.draft.close_all()
            last = self.state()
            state = ReplyState(last.parts, status, last.metadata, last.revision + 1)
            stored = await runtime.persistently(self._save, state)
            events.publish(self.topic, vars(state) if stored == status else {"reread": True})
        finally:
            if running.here.get(self.reply.pk) is self:
                del running.here[self.reply.pk]

    def _save(self, state: ReplyState) -> str | None:
        with writing(self.scope.user.pk):
            status = rows.finish(self.reply, state)
            if status not in (None, Status.AWAITING_APPROVAL, Status.INTERRUPTED) and self._fills_the_window(state):
                summaries.start(self.scope, partial(summaries.of_the_full_window, depth=self.reply.depth + 1))
        return status

    def _fills_the_window(self, state: ReplyState) -> bool:
        if not self.context or not self.agent.memory_summary or self.scope.mode == Mode.NONE:
            return False
        answer = Said("assistant", search.expanded(self.scope, state.parts))
        limits = history.limits(self.scope, self.context.earlier)
        return window.plan_cut([*self.context.history, self.context.question, answer], limits) is not None


async def _abandon(opening: "asyncio.Task[Call | None]") -> None:
    """A call that was entered in the ledger but never made must not count against a budget."""
    with suppress(OverLimit, IntegrityError):
        if call := await opening:
            ledger.measure(call, "stopped", None)
            await runtime.persistently(ledger.save, call.row)
