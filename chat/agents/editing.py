"""Checking and saving an agent. The admin, REST and the ready-made agents all come here."""

from collections.abc import Collection

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from chat import limits, providers
from chat.agents import versions
from chat.providers import registry as provider_registry
from chat.providers.description import describe
from chat.tools import mcp, notes, registry
from chat.usage import budgets
from memory import log, web
from memory.models import Agent, AgentVersion
from memory.references import REMEMBER
from memory.scope import rules_of
from memory.storage import writing


def check(agent: Agent, stored: Agent | None) -> None:
    """Raise ValidationError for a provider or tool that does not exist.

    What `stored` already has stays valid, so that an agent can be edited while a provider or a tool is away.
    """
    provider_registry.refresh()
    known_providers = set(providers.configured())
    known_tools = set(registry.available())
    if stored:
        known_providers.add(stored.provider)
        known_tools.update(stored.tools)
    unknown_tools = [name for name in agent.tools if name not in known_tools and not mcp.may_offer(name)]

    faults = {}
    if agent.provider not in known_providers:
        faults["provider"] = _("Choose a provider that is set up: %(names)s.") % {
            "names": ", ".join(providers.configured())
        }
    if unknown_tools:
        faults["tools"] = _("There is no tool named %(name)s.") % {"name": unknown_tools[0]}
    if not set(agent.confirm_tools) <= set(agent.tools):
        faults["confirm_tools"] = _("Only tools that the agent has can wait for approval.")
    suggestions = agent.suggestion_list
    if len(suggestions) > limits.SUGGESTIONS or any(len(each) > limits.SUGGESTION_CHARACTERS for each in suggestions):
        faults["suggestions"] = _("Give at most %(suggestions)s, of %(suggestion_characters)s characters each.") % {
            "suggestions": limits.SUGGESTIONS,
            "suggestion_characters": limits.SUGGESTION_CHARACTERS,
        }
    if faults:
        raise ValidationError(faults)


def save(agent: Agent, changed: Collection[str] = ()) -> None:
    """Store an agent, and a new version if its prefix has changed. `changed` names the fields that this edit set.

    A model's name means nothing to another provider. So an agent that changes provider gets that provider's
    default model, unless one was chosen in the same edit.
    """
    agent.tools = sorted(set(agent.tools))
    agent.confirm_tools = sorted(set(agent.confirm_tools))
    agent.system_prompt = agent.system_prompt.replace("\r\n", "\n")  # a browser's form must not make a new version
    agent.suggestions = "\n".join(agent.suggestion_list)
    with writing():
        before = Agent.objects.only("provider", "project", "memory_mode").filter(pk=agent.pk).first()
        has_new_provider = before and "provider" in changed and before.provider != agent.provider
        if has_new_provider and "model" not in changed:
            agent.model = ""
        if not agent.model and (provider := providers.configured().get(agent.provider)):
            agent.model = provider.default_model
        agent.save()
        if before:
            log.follow_agent_change(before, agent)
        if agent.model:  # without one, the first reply asks the server for its model
            versions.record_prefix(agent)


def restore(version: AgentVersion) -> None:
    """Go back to a version's prompt and model. Tools stay as they are now, since they may no longer exist."""
    for name in versions.VERSIONED_FIELDS:
        setattr(version.agent, name, getattr(version, name))
    save(version.agent, versions.VERSIONED_FIELDS)


def warnings(agent: Agent) -> list[str]:
    """List what staff should know of an agent that they have just saved."""
    model = describe(agent)
    if model.provider is None:
        return [
            _("The provider %(provider)s is not set up, so this agent takes no messages.")
            % {"provider": agent.provider}
        ]
    found = []
    size = versions.prefix_of(agent).tokens
    minimum = model.cache_rules(long_cache=False).minimum
    if size < minimum:
        found.append(
            _(
                "The tools and system prompt come to about %(size)s tokens, under this model's cacheable minimum "
                "of %(minimum)s. Chats will not share them, and each is cached only once it grows past the minimum."
            )
            % {"size": f"{size:,}", "minimum": f"{minimum:,}"}
        )
    if REMEMBER in agent.tools and notes.is_one(REMEMBER) and not rules_of(agent).writes_notes:
        found.append(_("An agent of this memory mode has no notes, so its remember and forget tools will always fail."))
    if web.WEB_SEARCH in agent.tools and versions.lacks_a_search_service() and not versions.has_own_search(agent):
        found.append(
            _(
                "This agent cannot search until a search service is set up. Only Anthropic and OpenAI search by "
                "themselves, and their searches cannot wait for approval."
            )
        )
    if not model.is_priced and (agent.max_reply_cost is not None or budgets.any_cost_limit(agent.project)):
        found.append(_("This model has no price, so cost limits cannot see what it spends. Set its prices."))
    return found
