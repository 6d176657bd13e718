"""What a new installation starts with: the default project, the Moderators group, and agents."""

from typing import Any

from django.contrib.auth.models import Group, Permission
from django.utils.translation import gettext_noop

from chat import providers
from chat.agents import editing as agents
from chat.agents import prompts
from chat.providers.base import Provider
from memory.models import Agent, Mode, Project
from memory.models.agents import DEFAULT_PROJECT

MODERATORS = "Moderators"
_MODERATOR_RIGHTS = """view_chat read_transcript moderate_chat delete_chat view_report change_report view_user
    suspend_user view_auditentry"""


def ensure() -> None:
    project, _ = Project.objects.get_or_create(slug=DEFAULT_PROJECT, defaults={"name": "Default"})
    group, created = Group.objects.get_or_create(name=MODERATORS)
    if created:
        rights = Permission.objects.filter(content_type__app_label="memory", codename__in=_MODERATOR_RIGHTS.split())
        group.permissions.set(rights)
    configured = list(providers.configured().values())
    for provider in configured:
        _ensure_agent(project, provider.name, _fields(provider))
    personal = _fields(configured[0])
    personal |= {"name": gettext_noop("Personal assistant"), "memory_mode": Mode.USER.value}
    if configured[0].name != "local":
        personal["system_prompt"] += f"\n\n{prompts.read('personal')}"
    _ensure_agent(project, "assistant", personal)


def _fields(provider: Provider) -> dict[str, Any]:
    small = provider.name == "local"
    hosted = provider.price_list is not None  # a self-hosted server may refuse any request that has tools
    return {
        "name": gettext_noop("Built-in model") if small else provider.label or provider.name.replace("_", " ").title(),
        "provider": provider.name,
        "model": provider.default_model,
        "system_prompt": "\n\n".join(map(prompts.read, ["local"] if small else ["general", *["tools"] * hosted])),
        "tools": ["calculator", "current_time", "search_memory"] if hosted else [],
        "memory_mode": Mode.SESSION.value,
        "memory_window": 12 if small else 40,
        "memory_max_tokens": 2000 if small else 32_000,
        "memory_summary": not small,  # it has one slot, so a summary would hold up the next turn
    }


def _ensure_agent(project: Project, slug: str, fields: dict[str, Any]) -> None:
    """Fields that staff have not changed follow the settings, and new releases."""
    agent = Agent.objects.filter(slug=slug).first()
    if agent is None:
        agents.save(Agent(slug=slug, project=project, shipped=fields, **fields))
    elif agent.shipped and agent.shipped != fields:
        untouched = {name for name in fields if getattr(agent, name) == agent.shipped.get(name)}
        if "provider" not in untouched:
            untouched.discard("model")
        elif agent.provider != fields["provider"] or (fields["model"] and not agent.shipped["model"]):
            untouched.add("model")
        for name in untouched:
            setattr(agent, name, fields[name])
        agent.shipped = fields
        agents.save(agent)
