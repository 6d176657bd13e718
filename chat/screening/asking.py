"""Asks a model about one text or image: a classifier with staff's policy, or OpenAI's moderation route."""

import re

from chat import providers
from chat.agents import choosing, prompts
from chat.calls import side
from chat.providers.description import describe
from chat.providers.failures import ProviderError
from chat.runtime import threads
from chat.screening.material import Image
from chat.usage import fees
from memory.blocks import StoredMessage
from memory.models import Judge, Purpose, Rule
from memory.parts import Part
from memory.prompt import Prefix
from memory.scope import Scope

CATEGORIES = ("harassment", "hate", "illicit", "self-harm", "sexual", "sexual/minors", "violence")
CLASSIFIER_CHARACTERS = 24_000
MODERATION_CHARACTERS = 8000
REASON_CHARACTERS = 300
DECLINED = "The model declined to read it."
_VERDICT = re.compile(r"\W{0,20}(FLAG|PASS)(?:GED|ED)?\b\W{0,20}(.*)", re.I | re.S)


def most_characters(rule: Rule, scope: Scope) -> int:
    """Of one request. Even at a token for each character, it leaves half of a small model's context free."""
    if rule.judge == Judge.MODERATION:
        return MODERATION_CHARACTERS
    context = describe(choosing.as_classifier(scope.agent, rule.model)).context_tokens
    return max(1000, min(CLASSIFIER_CHARACTERS, (context or 10**9) // 2))


def sees_images(rule: Rule, scope: Scope) -> bool:
    if rule.judge == Judge.CLASSIFIER:
        return describe(choosing.as_classifier(scope.agent, rule.model)).sees_images
    return rule.judge == Judge.MODERATION and "omni" in rule.model


async def objection(rule: Rule, scope: Scope, what: str | Image) -> str:
    """Return why it falls under the rule, or nothing. Raises ProviderError."""
    ask = _classify if rule.judge == Judge.CLASSIFIER else _moderate
    return (await ask(rule, scope, what))[:REASON_CHARACTERS]


async def _classify(rule: Rule, scope: Scope, what: str | Image) -> str:
    agent = choosing.as_classifier(scope.agent, rule.model)
    # The policy is the whole prefix, so every message of the project reads it from the cache.
    system = f"{prompts.read('screening')}\n{rule.policy}"
    call = side.SideCall(
        purpose=Purpose.SCREENING,
        agent=agent,
        user=scope.user,
        prefix=Prefix(agent.provider, agent.model, system, effort=agent.reasoning_effort),
        turns=[] if isinstance(what, str) else [_holding(what)],
        instruction=f"The text to judge:\n\n{what}" if isinstance(what, str) else "Judge the image above.",
    )
    answer = await side.ask(call)
    if answer.call.report.finish == "content-filter":
        return DECLINED
    verdict = _VERDICT.match(answer.text)
    if verdict is None:
        raise ProviderError("unreadable")
    return (" ".join(verdict[2].split()) or "FLAG") if verdict[1].upper() == "FLAG" else ""


def _holding(image: Image) -> StoredMessage:
    part: Part = {"type": "file", "url": "", "image": image.data, "imageType": image.media_type, "tokens": image.tokens}
    return StoredMessage("user", [part])


async def _moderate(rule: Rule, scope: Scope, what: str | Image) -> str:
    name, _slash, model = rule.model.partition("/")
    provider = providers.configured().get(name)
    if provider is None:
        raise ProviderError("no-provider")
    if isinstance(what, str):
        found = await provider.moderate(model, what)
    else:
        url = f"data:{what.media_type};base64,{what.data}"
        found = await provider.moderate(model, [{"type": "image_url", "image_url": {"url": url}}])
    await threads.query_retrying(fees.record, Purpose.SCREENING, Scope(scope.user, scope.agent), 0.0)  # it is free
    wanted = [each for each in found if not rule.categories or {each, each.partition("/")[0]} & set(rule.categories)]
    return ", ".join(wanted)
