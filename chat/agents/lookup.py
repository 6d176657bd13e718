"""Which agents a user may see and use."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chat import providers, wording
from chat.errors import NotFound
from memory.models import Agent, Project, User


def visible_to(user: User) -> QuerySet[Agent]:
    agents = Agent.objects.filter(project__in=Project.objects.open_to(user))
    return agents.select_related("project").order_by("id")


def usable_by(user: User) -> QuerySet[Agent]:
    """Return those that take messages now."""
    return visible_to(user).filter(enabled=True, provider__in=providers.configured())


def get_agent(user: User, slug: str) -> Agent:
    for agent in Agent.objects.select_related("project", "version").filter(slug=slug):
        if agent.project.admits(user):
            return agent
        if user.chats.filter(agent=agent).exists():  # to anyone else, it does not exist
            raise NotFound(wording.NO_LONGER_ADMITTED, "agent_not_found")
    raise NotFound(_("There is no such agent."), "agent_not_found")
