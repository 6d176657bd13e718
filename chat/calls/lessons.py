"""What a call shows of its model, which later calls go by and staff are told."""

import logging

from chat.calls.call import Call
from chat.providers import registry
from memory import cache, tokens
from memory.blocks import Block
from memory.values import Json

FEWEST_TOKENS = 1000  # no server's context is smaller, and some leave out of their count what they had cached
FAR_BELOW = 0.4  # of the estimate
WORTH_COUNTING = 0.8
CLEAR_GROWTH_TOKENS = 50
USUAL_CONTEXT = 4096  # Ollama's

logger = logging.getLogger("rawi.calls")


def count_is_doubtful(call: Call) -> bool:
    """Say whether the provider's count is too low to say anything about its tokenizer."""
    counted = call.report.input_tokens or 0
    is_far_below = counted < FAR_BELOW * call.prompt.tokens and call.prompt.tokens > FEWEST_TOKENS
    return call.model.may_cut_requests and (is_far_below or _was_cut(call))


def of(call: Call) -> Json:
    """Return the new facts that a call which went well has shown."""
    facts = call.model.facts
    lessons = dict(call.lessons)
    if refused := call.report.refused_options:
        lessons["refused_options"] = sorted({*refused, *(facts.refused_options or ())})
    if not call.model.may_cut_requests:
        return lessons
    counted = call.report.input_tokens or 0
    if _was_cut(call):
        # It drops whole messages, so what it kept may be well under its context.
        least = USUAL_CONTEXT if call.prompt.tokens > USUAL_CONTEXT else 0
        context = max(least, 1 << (counted - 1).bit_length())
        if context < (facts.context_tokens or context + 1):
            lessons["context_tokens"] = context
    elif counted > (facts.context_tokens or counted):  # it has been given more since
        lessons["context_tokens"] = None
    return lessons


def remember(call: Call, lessons: Json) -> None:
    agent = call.agent
    if registry.learn(agent.provider, agent.model, lessons):
        logger.warning("a model's limits were learnt", extra={"fields": {"model": agent.model_id, **lessons}})


def _was_cut(call: Call) -> bool:
    """Say whether the server counted fewer tokens than any tokenizer could have."""
    counted = call.report.input_tokens or 0
    if counted < FEWEST_TOKENS:
        return False
    if _has_not_grown(call, counted):
        return True
    if counted > WORTH_COUNTING * call.prompt.tokens:
        return False
    texts = [call.prompt.prefix.system, *(block.text for block in _blocks(call) if block.kind in ("text", "result"))]
    return counted < sum(map(tokens.at_least, texts))


def _has_not_grown(call: Call, counted: int) -> bool:
    previous = call.previous
    if not (
        previous and previous.reported and counted <= previous.input_tokens and cache.extends(call.prompt, previous)
    ):
        return False
    if any(block.kind == "reasoning" for block in _blocks(call)):  # which templates drop from earlier turns
        return False
    return call.prompt.tokens - previous.estimated_tokens >= CLEAR_GROWTH_TOKENS


def _blocks(call: Call) -> list[Block]:
    return [block for entry in call.prompt.entries for block in entry.blocks]
