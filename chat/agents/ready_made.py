"""What a new installation starts with: the default project, the Moderators group, and agents."""

from typing import Any

from django.contrib.auth.models import Group, Permission
from django.db.models import Q
from django.utils.translation import gettext_noop

from chat import providers
from chat.agents import editing, prompts
from chat.providers import features
from chat.providers.base import Provider
from chat.providers.description import ModelDescription, describe_model
from chat.tools import notes, registry
from memory import references, web
from memory.models import DEFAULT_AGENT, DEFAULT_PROJECT, Agent, AuditEntry, Mode, Project

PERSONAL_ASSISTANT = "assistant"
MODERATORS = "Moderators"
_MODERATOR_RIGHTS = (
    "view_chat",
    "read_transcript",
    "moderate_chat",
    "delete_chat",
    "view_report",
    "change_report",
    "view_user",
    "suspend_user",
    "view_auditentry",
)

_DOCUMENT_TOOLS = (references.READ_DOCUMENT, references.SEARCH_DOCUMENTS)
_CANNOT_BROWSE = " and you cannot browse the web"  # in the general prompt
_SUGGESTIONS = (
    gettext_noop("Help me plan my week"),
    gettext_noop("Explain a hard idea simply"),
    gettext_noop("What do you remember about me?"),
)

Fields = dict[str, Any]


def ensure() -> None:
    """Make what is missing, and bring the agents up to date. Every start does this, and every change of providers."""
    project, _created = Project.objects.get_or_create(slug=DEFAULT_PROJECT, defaults={"name": "Default"})
    _ensure_moderators()
    configured = list(providers.configured().values())
    for provider in configured:
        name_is_taken = provider.name in (DEFAULT_AGENT, PERSONAL_ASSISTANT)
        slug = f"{provider.name}-provider" if name_is_taken else provider.name
        _ensure_agent(project, slug, _providers_agent(provider))
    _ensure_agent(project, PERSONAL_ASSISTANT, _personal_assistant(configured[0]))
    _ensure_agent(project, DEFAULT_AGENT, _default_agent(configured[0]))


def _ensure_moderators() -> None:
    group, created = Group.objects.get_or_create(name=MODERATORS)
    if created:
        rights = Permission.objects.filter(content_type__app_label="memory", codename__in=_MODERATOR_RIGHTS)
        group.permissions.set(rights)


def _default_model(provider: Provider) -> ModelDescription:
    return describe_model(provider.name, provider.default_model)


def _providers_agent(provider: Provider) -> Fields:
    model = _default_model(provider)
    fields: Fields = {
        "name": provider.label or provider.name.replace("_", " ").title(),
        "provider": provider.name,
        "model": model.name,
        "system_prompt": prompts.read("general"),
        "tools": [],
        "memory_mode": Mode.SESSION.value,
        "memory_window": 40,
        "memory_max_tokens": 32_000,
        "memory_summary": True,
        "cache_ttl": "auto",
    }
    if not model.is_small:  # one that refuses them is sent none
        fields["system_prompt"] += f"\n\n{prompts.read('tools')}"
        fields["tools"] = ["calculator", "current_time", "search_memory"]
        fields["tools"] = sorted([*fields["tools"], *filter(registry.is_built_in, _DOCUMENT_TOOLS)])
    else:
        fields["system_prompt"] = prompts.read("local")
        fields["memory_window"] = 12
        fields["memory_max_tokens"] = 2000
        fields["memory_summary"] = False  # it has one slot, so a summary would hold up the next turn
    return fields


def _default_agent(provider: Provider) -> Fields:
    fields: Fields = _with_notes(provider) | {
        "name": gettext_noop("Rawi"),
        "suggestions": "\n".join(_SUGGESTIONS),
        "memory_mode": Mode.LINKED.value,
        "model_choice": True,
    }
    web_tools = list(filter(registry.is_built_in, (web.READ_PAGE, web.WEB_SEARCH)))
    if fields["tools"] and web_tools and features.search_is_on():
        fields["tools"] = sorted(fields["tools"] + web_tools)
        fields["system_prompt"] = f"{fields['system_prompt'].replace(_CANNOT_BROWSE, '')}\n\n{prompts.read('web')}"
    return fields


def _personal_assistant(provider: Provider) -> Fields:
    fields = _with_notes(provider) | {"name": gettext_noop("Personal assistant"), "memory_mode": Mode.USER.value}
    if not _default_model(provider).is_small:
        fields["system_prompt"] += f"\n\n{prompts.read('personal')}"
    return fields


def _with_notes(provider: Provider) -> Fields:
    """Return the provider's agent, able to write notes if its model takes tools. Any model can read them."""
    fields = _providers_agent(provider)
    note_tools = [references.FORGET, references.REMEMBER]
    if fields["tools"] and all(map(notes.is_one, note_tools)):
        fields["tools"] = sorted(fields["tools"] + note_tools)
        fields["system_prompt"] += f"\n\n{prompts.read('notes')}"
    return fields


def _ensure_agent(project: Project, slug: str, fields: Fields) -> None:
    """Make the agent, or let the fields that staff have not changed follow the settings and new releases."""
    agent = Agent.objects.filter(slug=slug).first()
    if agent is None:
        editing.save(Agent(slug=slug, project=project, shipped=fields, **fields))
        return
    made_by_staff = not agent.shipped
    if made_by_staff or agent.shipped == fields:
        return
    blank = Agent()  # which has what an agent got in a field that no release had set before
    following = {name for name in fields if getattr(agent, name) == agent.shipped.get(name, getattr(blank, name))}
    if "cache_ttl" not in agent.shipped and _lifetime_was_ever_set(agent):
        following.discard("cache_ttl")
    if "provider" not in following:  # the shipped model is another provider's
        following.discard("model")
    elif fields["model"] and not agent.shipped["model"]:  # the settings now name what the server was asked for
        following.add("model")
    for name in following:
        setattr(agent, name, fields[name])
    agent.shipped = fields
    editing.save(agent, changed=following)


def _lifetime_was_ever_set(agent: Agent) -> bool:
    """Staff may have chosen `short`, which looks like the default. The admin records a field by its label."""
    names_it = Q(detail__contains="cache_ttl") | Q(detail__icontains="cache lifetime")
    return AuditEntry.objects.filter(names_it, action="change", target=f"agent {agent.pk}").exists()
