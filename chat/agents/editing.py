"""Agents: who may use them, what makes one valid, and the versions of its prefix."""

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from chat import providers
from chat.errors import NotFound
from chat.providers import prices
from chat.tools import mcp, registry
from chat.usage import budgets
from memory import summary
from memory.models import Agent, AgentVersion, Mode, Project, User, Window
from memory.parts import to_json
from memory.prompt import Static, wire_name
from memory.storage import writing

_VERSIONED = ("provider", "model", "system_prompt", "reasoning_effort")


def visible_to(user: User) -> QuerySet[Agent]:
    agents = Agent.objects.filter(project__in=Project.objects.open_to(user)).select_related("project")
    return agents.order_by("id")


def usable_by(user: User) -> QuerySet[Agent]:
    return visible_to(user).filter(enabled=True, provider__in=providers.configured())


def get(user: User, slug: str) -> Agent:
    for agent in Agent.objects.select_related("project", "version").filter(slug=slug):
        if agent.project.admits(user):
            return agent
    raise NotFound(_("There is no such agent."), "agent_not_found")


def check(agent: Agent, stored: Agent | None) -> None:
    """What an agent already has stays valid, so that it can be edited while a provider or tool is away."""
    faults = {}
    if agent.provider not in providers.configured() and not (stored and stored.provider == agent.provider):
        faults["provider"] = f"Choose a provider that is set up: {', '.join(providers.configured())}."
    known = {*registry.available(), *(stored.tools if stored else ())}
    if unknown := [name for name in agent.tools if name not in known and not mcp.may_offer(name)]:
        faults["tools"] = f"There is no tool named {unknown[0]}."
    if not set(agent.confirm_tools) <= set(agent.tools):
        faults["confirm_tools"] = "Only tools that the agent has can wait for approval."
    if faults:
        raise ValidationError(faults)


def save(agent: Agent) -> None:
    if not agent.model and (provider := providers.configured().get(agent.provider)):
        agent.model = provider.default_model
    agent.tools, agent.confirm_tools = sorted(set(agent.tools)), sorted(set(agent.confirm_tools))
    agent.system_prompt = agent.system_prompt.replace("\r\n", "\n")  # a browser's form must not make a new version
    with writing():
        before = Agent.objects.filter(pk=agent.pk).values_list("project", "memory_mode").first()
        agent.save()
        if before and before != (agent.project_id, agent.memory_mode):
            if before[1] == Mode.USER:  # its chats have left that project's log
                summary.discard(Window.objects.filter(agent__project=before[0], user__chats__agent=agent))
            Window.objects.filter(agent=agent).delete()
        if agent.model:
            static_of(agent)


def restore(version: AgentVersion) -> None:
    """Go back to a version's prompt and model. Tools stay as they are now, since they may no longer exist."""
    for name in _VERSIONED:
        setattr(version.agent, name, getattr(version, name))
    save(version.agent)


def prefix_of(agent: Agent) -> Static:
    tools = _definitions(agent)
    return Static(agent.provider, agent.model, agent.system_prompt, tools, agent.reasoning_effort, sees_images(agent))


def static_of(agent: Agent) -> Static:
    """The agent's prefix, for use. If it is not the stored version, it becomes the next one."""
    static = prefix_of(agent)
    wanted = {name: getattr(agent, name) for name in _VERSIONED} | {"tools": static.tools_json}

    def is_current(version: AgentVersion | None) -> bool:
        return version is not None and all(getattr(version, name) == value for name, value in wanted.items())

    if not is_current(agent.version):
        with writing():
            row = Agent.objects.filter(pk=agent.pk)
            row.select_for_update(no_key=True).exists()
            newest = agent.versions.order_by("-number").first()
            number = newest.number + 1 if newest else 1
            agent.version = newest if is_current(newest) else agent.versions.create(number=number, **wanted)
            row.update(version=agent.version)
    return static


def sees_images(agent: Agent) -> bool:
    provider = providers.configured().get(agent.provider)
    return bool(provider and provider.sees_images) if agent.sees_images is None else agent.sees_images


def cache_key(agent: Agent) -> str:
    return f"rawi-{salted_hmac('cache-key', str(agent.pk), algorithm='sha256').hexdigest()[:24]}"


def warnings(agent: Agent) -> list[str]:
    found = []
    if (provider := providers.configured().get(agent.provider)) is None:
        return [f"The provider {agent.provider} is not set up, so this agent takes no messages."]
    size = prefix_of(agent).tokens
    if size < (minimum := provider.cache_rules(agent.model, False).minimum):
        found.append(
            f"The tools and system prompt come to about {size:,} tokens, under this model's cacheable minimum of "
            f"{minimum:,}. Chats will not share them, and each is cached only once it grows past the minimum."
        )
    if prices.rates(agent) is None and (agent.max_reply_cost is not None or budgets.any_cost_limit(agent.project)):
        found.append("This model has no price, so cost limits cannot see what it spends. Set its prices.")
    return found


def _definitions(agent: Agent) -> str:
    """Sorted, and a tool whose server is away keeps its stored definition, so neither changes the prefix."""
    if not agent.tools:
        return "[]"
    live = registry.available()
    stored = {tool["name"]: tool for tool in Static("", "", "", agent.version.tools).tools} if agent.version else {}
    known = (live[name].definition() if name in live else stored.get(wire_name(name)) for name in sorted(agent.tools))
    return to_json([definition for definition in known if definition])
