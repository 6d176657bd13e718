"""A conversation's next request, as far as it is known before its message. Reading it changes nothing."""

from chat import providers
from chat.agents import choosing, versions
from chat.agents.choosing import Choice
from memory import parts, prompt, showing
from memory.blocks import StoredMessage
from memory.history import Past
from memory.models import Agent
from memory.prompt import Preamble, Prompt
from memory.scope import Scope

# Every provider wants a request to end with a turn of the user's.
_STAND_IN = StoredMessage("user", [parts.text_part(".")])


def is_open_to_warming(scope: Scope, choice: Choice) -> bool:
    """Say whether this user could send a message here now, to an agent that is on autopilot."""
    is_closed = scope.chat is not None and (scope.chat.locked or scope.chat.archived)
    if is_closed or not all(each.is_active for each in scope.user.with_owner) or not takes_warming(scope.agent, choice):
        return False
    return scope.agent.project.admits(scope.user) and choosing.stands(scope.user, scope.agent, choice)


def takes_warming(agent: Agent, choice: Choice) -> bool:
    chosen = choosing.agent_with(agent, choice)
    return agent.enabled and agent.is_on_autopilot and bool(chosen.model) and chosen.provider in providers.configured()


def after(scope: Scope, past: Past) -> Prompt:
    """Return it with a stand-in for the message."""
    shown = showing.with_documents(scope, versions.room_of(scope.agent), showing.before_a_message(scope, past))
    return prompt.build(versions.prefix_of(scope.agent), shown.preamble, [*shown.history, _STAND_IN])


def documents_of(request: Prompt) -> Prompt:
    """Return a request's prefix and the documents that follow it."""
    documents = tuple(request.entries[0].blocks[: request.document_blocks])
    return prompt.build(request.prefix, Preamble(documents=documents), [_STAND_IN])


def of_anyone(agent: Agent) -> Prompt:
    """Return the prefix, with nothing of any user's."""
    return prompt.build(versions.prefix_of(agent), Preamble(), [_STAND_IN])
