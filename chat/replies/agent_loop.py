"""The agent's loop: call the model, run the tools that it asks for, and call it again until it is done."""

import logging
from collections.abc import Awaitable, Callable

from django.db import IntegrityError

from chat import providers
from chat.agents import versions
from chat.calls import making
from chat.calls.call import Call, new_trace_id
from chat.calls.draft import Draft
from chat.embedding import queries
from chat.errors import OverLimit
from chat.providers.failures import ProviderError
from chat.replies import context, totals
from chat.replies.context import Context
from chat.replies.tool_use import ToolUse
from chat.runtime import threads
from chat.tools import mcp
from chat.usage.budgets import BudgetIsHeld
from memory import blocks, causes, citations, clients, history, parts, references, tool_calls, web, window
from memory.closeness import Meaning
from memory.metadata import ReplyMetadata
from memory.models import Agent, Message, Purpose, Status
from memory.parts import Kind, Part
from memory.prompt import Prompt
from memory.scope import Scope

TOO_MANY_DOCUMENTS = "too-many-documents"

logger = logging.getLogger("rawi.replies")


class AgentLoop:
    """Writes one reply into a draft. Saving and publishing it is for its Run."""

    def __init__(
        self,
        scope: Scope,
        question: Message,
        draft: Draft,
        metadata: ReplyMetadata,
        is_new_chat: bool,
        save: Callable[[], Awaitable[None]],
    ) -> None:
        self.scope = scope
        self.agent = scope.agent
        self.question = question
        self.draft = draft
        self.metadata = metadata
        self.tool_use = ToolUse(scope, question, draft)
        self.context: Context | None = None  # read for the first call
        self._is_new_chat = is_new_chat
        self._save = save
        self._trace_id = new_trace_id()
        self._last_request: Prompt | None = None
        self._has_asked_for_meaning = False
        self._meaning: Meaning | None = None  # of the question
        self._cut_on_trial: window.Cut | None = None  # stored only if the call that tries it succeeds

    async def answer(self) -> str:
        """Write the reply, and return the status that it ends in."""
        try:
            await self._prepare_agent()
            return await self._loop()
        except ProviderError as error:
            self.metadata = self.metadata | {"reason": error.code, "detail": error.detail}
            return Status.FAILED
        except OverLimit:
            return self._end_early("budget")
        except IntegrityError:  # its chat was deleted under it
            return Status.STOPPED
        except Exception:
            logger.exception("reply failed", extra={"fields": {"trace_id": self._trace_id}})
            self.metadata = self.metadata | {"reason": "internal"}
            return Status.FAILED

    def cite(self) -> None:
        """Add a citation for each label that the reply has used."""
        if self.context and self._last_request:
            for source in citations.missing_from(self.draft.parts, self._last_request, self.context.documents):
                self.draft.add(source)
            earlier = (part for message in self.context.history for part in message.parts)
            for source in web.missing_from(self.draft.parts, earlier):
                self.draft.add(source)

    async def _prepare_agent(self) -> None:
        if not self.agent.model:
            provider = providers.configured().get(self.agent.provider)
            if provider is None:
                raise ProviderError("no-provider")
            self.agent.model = await provider.choose_model()
            still_unnamed = Agent.objects.filter(pk=self.agent.pk, model="")
            await threads.query(still_unnamed.update, model=self.agent.model)
            if self.agent.unchosen:
                self.agent.unchosen.model = self.agent.model
        self.metadata = self.metadata | {"model": self.agent.model_id}
        if any(map(mcp.may_offer, self.agent.tools)):
            await mcp.first_listings()

    async def _loop(self) -> str:
        while True:
            # Tools come first, since a reply that goes on after an approval has open calls.
            must_wait = await self.tool_use.answer_open_calls(self.context)
            if must_wait:
                return Status.AWAITING_APPROVAL
            first_part = len(self.draft.parts)
            call = await self._call_model()
            if call.report.finish != "stop":
                return self._end_early(str(call.report.finish))
            asked_for_tools = any(map(tool_calls.needs_an_answer, self.draft.parts[first_part:]))
            if not (asked_for_tools or call.report.is_paused):
                return Status.COMPLETE
            is_the_clients_turn = self.agent.asking and any(map(tool_calls.waits_for_its_client, self.draft.parts))
            if not is_the_clients_turn and (ceiling := self._ceiling_reached()):
                return self._end_early(ceiling)
            await self._save()  # so that a retry after a crash knows of these calls

    async def _call_model(self) -> Call:
        """Make one step's call, with one more try for each refusal that Rawi can mend."""
        mended: set[str] = set()
        while True:
            call = await self._next_call()
            before_it = self.metadata
            self.metadata = totals.with_estimate(before_it, call)  # which stands if this process is killed
            if "no-tools" in mended:  # which is remembered only if this try goes well
                call.lessons["takes_tools"] = False
            try:
                await making.run(call, self.draft)
                break
            except ProviderError as error:
                has_written = call.row.first_token_ms is not None
                cause = self._cause_of(error)
                if has_written or cause in mended or not await self._mend(cause):
                    raise
                mended.add(cause)
            finally:
                self._count(before_it, call)
        if cut := self._cut_on_trial:
            self._cut_on_trial = None
            await threads.query_retrying(context.advance_window, self.scope, cut)
        return call

    async def _next_call(self) -> Call:
        may_wait = True
        while True:
            try:
                return await self._admitted(may_wait)
            except context.SummaryOnItsWay as coming:
                await context.wait_for_summary(self.scope, coming.seconds)
            except context.MeaningWanted as wanted:
                await self._ask_for_meaning(wanted.text)
            except BudgetIsHeld:
                await self._wait_for_budget()
            may_wait = False

    async def _admitted(self, may_wait: bool) -> Call:
        so_far = self.draft.snapshot()
        if threads.is_crowded():
            self.draft.wait_to_begin("busy")
        try:
            return await making.unless_cancelled(threads.query_retrying(self._admit, so_far, may_wait))
        finally:
            self.draft.wait_for("")

    async def _wait_for_budget(self) -> None:
        self.draft.wait_to_begin("budget")
        try:
            await making.wait_while_held(self.scope.user, self.agent)
        finally:
            self.draft.wait_for("")

    async def _ask_for_meaning(self, text: str) -> None:
        self._has_asked_for_meaning = True
        self._meaning = await threads.in_thread(queries.before_a_reply, self.scope.user, text, self.agent.project_id)

    def _admit(self, so_far: list[Part], may_wait: bool) -> Call:
        if self.context is None:
            self.context = context.gather(
                self.scope,
                self.question,
                goes_on=any(parts.kind_of(part) is not Kind.STEP_START for part in so_far),
                may_wait=may_wait,
                is_new_chat=self._is_new_chat,
                meaning=self._meaning,
                may_want_meaning=queries.can_have_meaning() and not self._has_asked_for_meaning,
            )
        prompt = self.context.prompt(references.for_the_model(self.scope, so_far))
        series = self.context.summary_series
        previous, change = causes.compare(self.scope, self.question, prompt, self.context.previous, series)
        call = Call(
            purpose=Purpose.REPLY,
            user=self.scope.user,
            agent=self.agent,
            chat=self.scope.chat,
            prompt=prompt,
            previous=previous,
            # By the next turn, or by this reply's next step.
            will_be_extended=self.scope.rules.keeps_chats or bool(self.agent.asking or self.context.prefix.tools),
            window_moves=self.context.window_moves,
            trace_id=self._trace_id,
            question_id=self.question.pk,
            summary_series=series,
            change=change,
            was_cut_early=self.context.was_cut_early,
            is_last_in_its_window=self.agent.is_on_autopilot and self._fills_the_window(self.context),
        )
        making.admit(call)
        return call

    def _fills_the_window(self, shown: Context) -> bool:
        """Say whether the next turn will cut the window, however short this reply is."""
        return window.plan_cut(shown.with_reply([]), history.limits(self.scope, shown.previous)) is not None

    def _count(self, before_it: ReplyMetadata, call: Call) -> None:
        assert self.context
        self._last_request = call.prompt
        self.metadata = totals.with_call(before_it, call)
        if call.row.was_taken:
            self.context.previous = call.row.as_previous_request()

    def _cause_of(self, error: ProviderError) -> str:
        assert self.context
        history_tokens = sum(map(blocks.size, self.context.history))
        is_mostly_documents = self.context.document_tokens > history_tokens
        return TOO_MANY_DOCUMENTS if error.code == "too-long" and is_mostly_documents else error.code

    async def _mend(self, cause: str) -> bool:
        """Change the request so that it may pass. Return False if nothing can be done."""
        assert self.context
        if cause == TOO_MANY_DOCUMENTS:
            self.context = await threads.query(
                context.gather, self.scope, self.question, goes_on=False, is_cramped=True, meaning=self._meaning
            )
            return True
        if cause == "too-long" and self.context.history and self.scope.rules.keeps_chats:
            await self._halve_history(self.context)
            return True
        if cause == "no-tools" and self.context.prefix.tools and not clients.tools_of(self.agent.client):
            self.context.prefix = versions.without_tools(self.context.prefix)
            return True
        if cause == "stale-reasoning":
            await self._drop_signatures(self.context)
            return True
        return False

    async def _halve_history(self, shown: Context) -> None:
        cut = window.halve(shown.history)
        if blocks.size(shown.question) + shown.prefix.document_tokens < sum(map(blocks.size, shown.history)):
            await threads.query_retrying(context.advance_window, self.scope, cut)
        else:  # the new message or a document may be what is too long, so memory is given up only if that helps
            self._cut_on_trial = cut
        await threads.query(context.cut_for_this_reply, self.scope, shown, cut)

    async def _drop_signatures(self, shown: Context) -> None:
        await threads.query(history.drop_signatures, shown.history)
        for index, part in enumerate(self.draft.parts):
            if history.has_signature(part):
                self.draft.replace(index, parts.without_replay_data(part))
        self.context = await threads.query(context.gather, self.scope, self.question, goes_on=True)

    def _ceiling_reached(self) -> str | None:
        first_part = self.agent.asking["first_part"] if self.agent.asking else 0
        steps = len(parts.of_kind(self.draft.parts[first_part:], Kind.STEP_START))
        tokens, cost = totals.spent(self.metadata)
        cost += totals.fees_of_searches(self.draft.parts)
        if steps >= self.agent.max_steps:
            return "max-steps"
        if self.agent.max_reply_tokens is not None and tokens >= self.agent.max_reply_tokens:
            return "max-tokens"
        if self.agent.max_reply_cost is not None and cost >= self.agent.max_reply_cost:
            return "max-cost"
        return None

    def _end_early(self, reason: str) -> str:
        self.metadata = self.metadata | {"reason": reason}
        self.draft.close_all(tool_calls.NOT_RUN_AT_A_LIMIT)
        return Status.COMPLETE
