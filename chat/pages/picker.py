"""The menu in which a user picks a chat's model and effort, and the button that opens it."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from chat import wording
from chat.agents import choosing, lookup
from chat.agents.choosing import Choice
from chat.pages.base import signed_in
from chat.providers.description import shown_name
from memory.models import Agent, Chat, User
from memory.values import Json, clean

# A reply some way into a chat, by which prices are compared.
USUAL_INPUT_TOKENS = 3000
USUAL_READ_TOKENS = 2000
USUAL_OUTPUT_TOKENS = 400


@dataclass(frozen=True)
class Option:
    model: str  # empty for whichever the agent has
    name: str
    provider: str
    cost: float | None
    efforts: tuple[str, ...]


@signed_in("GET")
def menu(request: HttpRequest, user: User) -> HttpResponse:
    agent = lookup.get_agent(user, clean(request.GET.get("agent", "")))
    choice = Choice(request.GET.get("model", ""), request.GET.get("effort", ""))
    offered = choosing.offered_to(user)
    # Picking the agent's own by name keeps a chat with it, should the agent be given another.
    own = agent.model_id if agent.model_id in offered else ""
    others = [model_id for model_id in offered if model_id != own]
    options = [_option(agent, model_id) for model_id in [own, *others]] if agent.model_choice else []
    if choice.model in ("", agent.model_id):
        choice = choice._replace(model=own)
    efforts = next((option.efforts for option in options if option.model == choice.model), ())
    context = {
        "options": options,
        "choice": choice,
        "efforts": [(effort, wording.EFFORTS[effort]) for effort in efforts],
        "regenerates": "regenerate" in request.GET,
    }
    return render(request, "chat/model_menu.html", context)


def button(user: User, agent: Agent, choice: Choice) -> Json | None:
    """Return what the button shows, or None if there is nothing to choose."""
    if not agent.model_choice or not (any(choice) or choosing.offered_to(user)):
        return None
    label = shown_name(choice.model or agent.model_id) or _("Default")
    if not choosing.stands(user, agent, choice):
        label = _("%(model)s is no longer on offer") % {"model": label}
    elif choice.effort in wording.EFFORTS:
        label = f"{label} · {wording.EFFORTS[choice.effort]}"
    return {"label": label, **choice._asdict()}


def for_a_new_chat(user: User, agent: Agent) -> Choice:
    """Go on with the choice of the user's latest chat with this agent, if it still stands."""
    if not agent.model_choice or not choosing.offered_to(user):
        return Choice()
    choice = Choice.of(Chat.objects.kept_by(user).filter(agent=agent).order_by("-updated_at").first())
    has_effort = choice.effort in choosing.description_of(agent, choice.model).efforts
    return (
        choice._replace(effort=choice.effort if has_effort else "")
        if choosing.stands(user, agent, choice)
        else Choice()
    )


def _option(agent: Agent, model_id: str) -> Option:
    model = choosing.description_of(agent, model_id)
    rates = model.rates(long_cache=False)
    cost = rates.cost(total=USUAL_INPUT_TOKENS, read=USUAL_READ_TOKENS, output=USUAL_OUTPUT_TOKENS) if rates else None
    whole_id = model_id or agent.model_id
    return Option(model_id, shown_name(whole_id) or _("Default"), whole_id.partition("/")[0], cost, model.efforts)
