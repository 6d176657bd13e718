"""Which agents and projects a user may see and use."""

from django.db.models import Case, Q, QuerySet, When
from django.utils.translation import gettext as _

from chat import providers, wording
from chat.errors import NotFound
from memory import prepared
from memory.models import DEFAULT_AGENT, Agent, AgentVersion, Chat, Project, User


def visible_to(user: User) -> QuerySet[Agent]:
    agents = Agent.objects.filter(project__in=Project.objects.open_to(user))
    return agents.select_related("project").order_by("id")


def usable_by(user: User) -> QuerySet[Agent]:
    """Return those that take messages now, the default one first."""
    usable = visible_to(user).filter(enabled=True, provider__in=providers.configured())
    return usable.order_by(Case(When(slug=DEFAULT_AGENT, then=0), default=1), "id")


def last_chosen_by(user: User) -> str | None:
    """Name the agent of the user's latest chat, unless that began before there was a default agent to choose."""
    first_version = AgentVersion.objects.filter(agent__slug=DEFAULT_AGENT, number=1)
    chats = Chat.objects.kept_by(user).filter(via=None).order_by("-updated_at")
    for slug, began in chats.values_list("agent__slug", "created_at")[:1]:
        return None if first_version.filter(created_at__gt=began).exists() else slug
    return None


def get_project(user: User, slug: str) -> Project:
    """Return a project that admits the user, or in which they still have notes."""
    for project in projects_of(user).filter(slug=slug):
        return project
    raise NotFound(_("There is no such project."), "project_not_found")


def projects_of(user: User) -> QuerySet[Project]:
    with_notes = Q(pk__in=user.notes.values("project"))
    return Project.objects.filter(Q(pk__in=Project.objects.open_to(user)) | with_notes).order_by("id")


def get_agent(user: User, slug: str) -> Agent:
    for agent in _with_slug(slug):
        if agent.project.admits(user):
            return agent
        if user.chats.filter(agent=agent).exists():  # to anyone else, it does not exist
            raise NotFound(wording.NO_LONGER_ADMITTED, "agent_not_found")
    raise NotFound(_("There is no such agent."), "agent_not_found")


@prepared.rows
def _with_slug(slug: str) -> QuerySet[Agent]:
    return Agent.objects.select_related("project", "version").filter(slug=slug)
