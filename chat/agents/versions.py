"""An agent's prefix, and the versions in which each state of it is kept."""

import json
from dataclasses import replace

from chat.providers import features
from chat.providers.description import describe
from chat.tools import registry
from memory import clients, shelves, tokens, web
from memory.blocks import wire_name
from memory.models import Agent, AgentVersion, Document
from memory.prompt import BY_THE_PROVIDER, Prefix
from memory.shelves import Room, Stock
from memory.storage import writing
from memory.values import Json, to_json

# The fields that an agent and its versions both have. Its tools are versioned too, as their definitions.
VERSIONED_FIELDS = ("provider", "model", "system_prompt", "reasoning_effort")
UNKNOWN_CONTEXT_TOKENS = 128_000
DOCUMENTS_SHARE = 0.8  # of a model's context, with the prompt and tools
NO_TOOLS = "You have no tools here, whatever is said above. Never claim to have used one."
DOCUMENTS_LEAD = "The staff who set you up gave you these files to answer from."


def prefix_of(agent: Agent, stock: Stock | None = None) -> Prefix:
    """Build the agent's prefix as it is now, and store nothing."""
    shelf = shelves.of_agent(agent, room_of(agent, stock))
    documents = "\n\n".join(block.text for block in shelf.blocks(shelf.documents) if block.text.startswith("<file"))
    prefix = Prefix(
        provider=agent.provider,
        model=agent.model,
        system=f"{agent.system_prompt}\n\n{DOCUMENTS_LEAD}\n\n{documents}" if documents else agent.system_prompt,
        tools_json=to_json(_tool_definitions(agent)),
        effort=agent.reasoning_effort,
        shape_json=agent.asking["shape"] if agent.asking else "",
        sees_images=shelf.sees_images,
        document_tokens=tokens.estimate(documents) if documents else 0,
        document_names="\n".join(_version_line(each, each.pk in shelf.whole) for each in shelf.documents),
    )
    return without_tools(prefix) if describe(agent).refuses_tools else prefix


def without_tools(prefix: Prefix) -> Prefix:
    """Fit a prefix to a model that refuses tools, which its prompt may still speak of."""
    return replace(prefix, tools_json="[]", system=f"{prefix.system}\n\n{NO_TOOLS}") if prefix.tools else prefix


def room_of(agent: Agent, stock: Stock | None = None) -> Room:
    model = describe(agent)

    def most_tokens() -> int:
        half = (model.context_tokens or UNKNOWN_CONTEXT_TOKENS) // 2
        # In a small context, the prompt itself may take up the other half.
        return min(agent.document_tokens, half, room_after_the_prompt(agent, DOCUMENTS_SHARE))

    return Room(most_tokens, model.sees_images, stock or Stock())


def room_after_the_prompt(agent: Agent, share: float) -> int:
    """Return what the system prompt and tools leave of this share of the model's context."""
    model = describe(agent)
    tools = to_json(_tool_definitions(agent)) if not model.refuses_tools else ""
    taken = tokens.estimate(agent.system_prompt) + tokens.estimate(tools)
    return max(0, round(share * (model.context_tokens or UNKNOWN_CONTEXT_TOKENS)) - taken)


def _version_line(document: Document, is_whole: bool) -> str:
    return f"{document.name} (d{document.pk}, {'whole' if is_whole else 'searched'})"


def record_prefix(agent: Agent, stock: Stock | None = None) -> Prefix:
    """Build the prefix for a call. If it differs from the agent's version, store it as the next one."""
    if agent.unchosen:  # a user's or a client's choice is no new version
        record_prefix(agent.unchosen, stock)
        agent.version = agent.unchosen.version
        return prefix_of(agent, stock)
    prefix = prefix_of(agent, stock)
    columns = {name: getattr(agent, name) for name in VERSIONED_FIELDS}
    columns["tools"] = prefix.tools_json
    columns["documents"] = prefix.document_names
    if _has(agent.version, columns):
        return prefix
    with writing():
        row = Agent.objects.filter(pk=agent.pk)
        row.select_for_update(no_key=True).exists()  # so that two processes cannot take the same number
        newest = agent.versions.order_by("-number").first()
        if _has(newest, columns):
            agent.version = newest
        else:
            agent.version = agent.versions.create(number=newest.number + 1 if newest else 1, **columns)
        row.update(version=agent.version)
    return prefix


def tools_of(version: AgentVersion | None) -> list[Json]:
    return list(json.loads(version.tools)) if version else []


def lacks_a_search_service() -> bool:
    return registry.is_built_in(web.WEB_SEARCH) and not features.has_search_service()


def has_own_search(agent: Agent) -> bool:
    """Say whether its provider can search for it. Such a search cannot wait for approval."""
    return describe(agent).can_search and web.WEB_SEARCH not in agent.confirm_tools


def _has(version: AgentVersion | None, columns: dict[str, str]) -> bool:
    return version is not None and all(getattr(version, name) == value for name, value in columns.items())


def _tool_definitions(agent: Agent) -> list[Json]:
    """A client's tools follow the agent's, and take the place of any that has the same name."""
    of_the_client = clients.tools_of(agent.client)
    taken = {tool["name"] for tool in of_the_client}
    return [tool for tool in _own_tool_definitions(agent) if tool["name"] not in taken] + of_the_client


def _own_tool_definitions(agent: Agent) -> list[Json]:
    """Define the agent's tools, sorted. One whose server is away keeps its stored definition, and so the prefix."""
    if not agent.tools:
        return []
    available = registry.available()
    stored = {definition["name"]: definition for definition in tools_of(agent.version)}
    definitions = []
    for name in sorted(agent.tools):
        if name == web.WEB_SEARCH and lacks_a_search_service():
            if has_own_search(agent):
                definitions.append(available[name].definition() | {BY_THE_PROVIDER: True})
        elif name in available:
            definitions.append(available[name].definition())
        elif wire_name(name) in stored:
            definitions.append(stored[wire_name(name)])
    return definitions
