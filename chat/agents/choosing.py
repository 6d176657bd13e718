"""Which models a user may pick, and an agent as it is with the one that they picked."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

from django.utils.translation import gettext as _

from chat import providers
from chat.agents import versions
from chat.errors import Conflict, Refusal
from chat.providers import registry
from chat.providers.description import ModelDescription, describe, describe_model
from chat.providers.facts import Facts
from memory import clients
from memory.clients import Asking, ClientSettings
from memory.models import Agent, Chat, User
from memory.prompt import EFFORTS
from memory.scope import Scope

HISTORY_SHARE = 0.6  # of a model's context, with the prefix. The rest is for notes, the new message and the answer.
FEWEST_HISTORY_TOKENS = 256
UNLIMITED = 10**9
CLASSIFIER_OUTPUT_TOKENS = 2000  # with room to think


class Choice(NamedTuple):
    """Empty is the agent's own."""

    model: str = ""  # as provider/model
    effort: str = ""

    @classmethod
    def of(cls, chat: Chat | None) -> "Choice":
        return cls(chat.model, chat.effort) if chat else cls()


def offered_to(user: User) -> list[str]:
    """Return the ids of the models that the user may pick. It makes a query only if some are kept to groups."""
    set_up = providers.configured()
    offered = {
        model_id: known
        for model_id, known in registry.known.items()
        if known.is_offered and model_id.partition("/")[0] in set_up
    }
    if user.is_staff or all(known.groups is None for known in offered.values()):
        return list(offered)
    own_groups = set(user.groups.values_list("pk", flat=True))
    return [model_id for model_id, known in offered.items() if known.groups is None or known.groups & own_groups]


def description_of(agent: Agent, model_id: str) -> ModelDescription:
    provider, _slash, model = model_id.partition("/")
    return describe(agent) if model_id in ("", agent.model_id) else describe_model(provider, model)


def changed(user: User, agent: Agent, before: Choice, model: str | None, effort: str | None) -> Choice:
    """Return the choice once these have been asked for. None changes nothing. Raises Refusal."""
    if model is None and effort is None:
        return before
    if not agent.model_choice and (model or effort):
        raise Refusal(_("This agent has no choice of model."), "no_model_choice")
    model_id = before.model if model is None else model
    if not _may_use(user, agent, model_id):
        raise Refusal(_("That model is not on offer. Choose another."), "model_not_offered")
    efforts = description_of(agent, model_id).efforts
    if effort and effort not in efforts:
        raise Refusal(_("That model does not have this effort."), "effort_not_listed")
    kept_effort = before.effort if before.effort in efforts else ""
    return Choice(model_id, kept_effort if effort is None else effort)


def stands(user: User, agent: Agent, choice: Choice) -> bool:
    return not agent.model_choice or _may_use(user, agent, choice.model)


def check(user: User, agent: Agent, choice: Choice) -> None:
    """Refuse a model that has been withdrawn. Falling back could send a chat to a provider that its user avoided."""
    if not stands(user, agent, choice):
        raise Conflict(_("This chat's model is no longer on offer. Choose another."), "model_withdrawn")


def applied(scope: Scope, choice: Choice | None = None, asking: Asking | None = None) -> Scope:
    """Return the scope with its agent as it answers in its chat, or with this choice, and to a client's `asking`."""
    choice = Choice.of(scope.chat) if choice is None else choice
    agent = agent_with(scope.agent, choice)
    if scope.chat and scope.chat.client:
        agent = _for_a_client(agent, scope.chat, choice, asking)
    return replace(scope, agent=agent)


def unasked(agent: Agent) -> Agent:
    """Return the agent for a side call, which a client's schema and stop sequences are not meant for."""
    agent = copy(agent)
    agent.asking = None
    return agent


def as_classifier(agent: Agent, model_id: str) -> Agent:
    """Return an unsaved copy that has this model, no tools, and the least effort. The ledger shows it as the agent."""
    classifier = _with_choice(agent, Choice(model_id))
    classifier.tools = []
    classifier.cache_ttl = "short"
    classifier.max_output_tokens = CLASSIFIER_OUTPUT_TOKENS
    efforts = describe(classifier).efforts
    classifier.reasoning_effort = next((effort for effort in EFFORTS if effort in efforts), "")
    return classifier


def agent_with(agent: Agent, choice: Choice) -> Agent:
    """Return the agent, or an unsaved copy that has the chosen model, and a window which fits that model."""
    if agent.model_choice and any(choice):
        agent = _with_choice(agent, choice)
    known = registry.known.get(agent.model_id)
    if known and known.facts.context_tokens and (room := _room_for_history(agent)) < agent.memory_max_tokens:
        agent = copy(agent)
        agent.unfitted_max_tokens = agent.memory_max_tokens
        agent.memory_max_tokens = room
    return agent


def _with_choice(agent: Agent, choice: Choice) -> Agent:
    chosen = copy(agent)
    chosen.unchosen = agent
    if choice.model not in ("", agent.model_id):
        chosen.provider, _slash, chosen.model = choice.model.partition("/")
        for name in Facts.of(agent).stated():  # which staff said of the agent's own model
            setattr(chosen, name, None)
        if agent.reasoning_effort not in describe(chosen).efforts:
            chosen.reasoning_effort = ""
    if choice.effort in describe(chosen).efforts:
        chosen.reasoning_effort = choice.effort
    return chosen


def _for_a_client(agent: Agent, chat: Chat, choice: Choice, asking: Asking | None) -> Agent:
    adapted = copy(agent)
    assert chat.client
    settings: ClientSettings = chat.client
    adapted.client = settings
    adapted.asking = asking
    has_effort = (
        settings["effort"] and (asking or not choice.effort) and describe(agent).takes_effort(settings["effort"])
    )
    if has_effort:
        adapted.reasoning_effort = settings["effort"]
    if has_effort or clients.tools_of(settings) or (asking and asking["shape"]):
        adapted.unchosen = agent.unchosen or agent
    if asking and asking["max_tokens"]:
        adapted.max_output_tokens = min(asking["max_tokens"], agent.max_output_tokens or asking["max_tokens"])
    if chat.holds_a_clients_history:  # which is sent as it is
        adapted.memory_window = adapted.memory_max_tokens = UNLIMITED
    return adapted


def _room_for_history(agent: Agent) -> int:
    return max(FEWEST_HISTORY_TOKENS, versions.room_after_the_prompt(agent, HISTORY_SHARE))


def _may_use(user: User, agent: Agent, model_id: str) -> bool:
    if model_id not in ("", agent.model_id) and model_id not in offered_to(user):
        registry.refresh()  # another process may have just offered it
        return model_id in offered_to(user)
    return True
