"""The texts that the message box offers after a slash: a user's own, and staff's."""

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Lower
from django.utils.translation import gettext as _

from chat import limits
from chat.errors import Conflict, NotFound, Refusal
from memory.models import SavedPrompt, User
from memory.models.saved_prompts import PROMPT_LENGTH, PROMPT_NAME_LENGTH
from memory.storage import writing
from memory.values import clean


def offered_to(user: User) -> QuerySet[SavedPrompt]:
    """Return their own, and then staff's."""
    offered = SavedPrompt.objects.filter(Q(user=user) | Q(user=None))
    return offered.order_by(F("user").asc(nulls_last=True), Lower("name"), "id")


def get(user: User, key: str) -> SavedPrompt:
    for prompt in user.saved_prompts.filter(key=clean(key)):
        return prompt
    raise NotFound(_("There is no such prompt."), "prompt_not_found")


def save(user: User, name: str, text: str, key: str = "") -> SavedPrompt:
    """Store a new prompt of the user's, or change the one of this key."""
    name = tidy_name(name)
    text = clean(text).replace("\r\n", "\n").lstrip()  # it may end in a space, after which the user goes on typing
    if not (0 < len(name) <= PROMPT_NAME_LENGTH and 0 < len(text) <= PROMPT_LENGTH):
        sentence = _("A prompt needs a name of at most %(name)s characters, and a text of at most %(text)s.")
        raise Refusal(sentence % {"name": PROMPT_NAME_LENGTH, "text": f"{PROMPT_LENGTH:,}"}, "bad_prompt")
    with writing(user.pk):
        prompt = get(user, key) if key else SavedPrompt(user=user)
        others = user.saved_prompts.exclude(key=prompt.key)
        if others.filter(name=name).exists():
            raise Conflict(_("You have a prompt of this name already."), "prompt_exists")
        if others.count() >= limits.SAVED_PROMPTS:
            sentence = _("At most %(limit)s prompts can be saved. Delete some to make room.")
            raise Refusal(sentence % {"limit": limits.SAVED_PROMPTS}, "too_many_prompts")
        prompt.name = name
        prompt.text = text
        prompt.save()
    return prompt


def delete(user: User, key: str) -> None:
    with writing(user.pk):
        get(user, key).delete()


def tidy_name(name: str) -> str:
    return " ".join(clean(name).strip().lstrip("/").split())
