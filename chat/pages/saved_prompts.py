"""The page on which a user keeps their prompts, and the list that the message box offers."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from chat.conversations import saved_prompts
from chat.errors import Refusal
from chat.pages import sidebar
from chat.pages.base import signed_in
from memory.models import User
from memory.values import Json, clean


@signed_in("GET", "POST")
def page(request: HttpRequest, user: User) -> HttpResponse:
    given = request.POST
    context: Json = {}
    if request.method == "POST":
        try:
            if "delete" in given:
                saved_prompts.delete(user, given["delete"])
            else:
                saved_prompts.save(user, given.get("name", ""), given.get("text", ""), given.get("key", ""))
            return redirect("prompts")
        except Refusal as refusal:
            still_there = user.saved_prompts.filter(key=clean(given.get("key", ""))).first()
            typed = {name: clean(given.get(name, "")) for name in ("name", "text")}
            context = {"refusal": refusal, "open": typed | {"key": still_there.key if still_there else ""}}
    else:
        context["open"] = user.saved_prompts.filter(key=clean(request.GET.get("edit", ""))).first()
    context["prompts"] = saved_prompts.offered_to(user)
    return render(request, "account/prompts.html", sidebar.context(user) | context)


@signed_in("GET")
def menu(request: HttpRequest, user: User) -> HttpResponse:
    return render(request, "chat/prompt_menu.html", {"prompts": saved_prompts.offered_to(user)})
