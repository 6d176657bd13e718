"""Who is in which group, and a group's limits. Only an administrator gives or takes one that carries permissions."""

from collections.abc import Collection, Iterable

from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chat.errors import Forbidden, Refusal
from memory import words
from memory.models import GroupLimits, User
from memory.storage import writing


def without_permissions() -> QuerySet[Group]:
    return Group.objects.filter(permissions=None)


def givable_by(actor: User | None) -> QuerySet[Group]:
    """None is whoever runs a command on the server, who can do anything."""
    return Group.objects.all() if actor is None or actor.is_superuser else without_permissions()


def check_givable(actor: User | None, groups: Collection[Group]) -> None:
    for group in set(groups) - set(givable_by(actor).filter(pk__in=[group.pk for group in groups])):
        raise only_for_administrators(group)


def only_for_administrators(group: Group) -> Forbidden:
    sentence = _("The group %(name)s carries permissions, so only an administrator may give, take or change it.")
    return Forbidden(sentence % {"name": group.name})


class Directory:
    """Finds groups by names as people type them, with one query for any number of names."""

    def __init__(self, groups: Iterable[Group]) -> None:
        self._exactly: dict[str, Group] = {}
        self._loosely: dict[str, list[Group]] = {}
        for group in groups:
            self.add(group)

    def add(self, group: Group) -> None:
        self._exactly[group.name] = group
        self._loosely.setdefault(_loose(group.name), []).append(group)

    def find(self, name: str) -> Group | None:
        """Raises Refusal if the name could mean several."""
        if name in self._exactly:
            return self._exactly[name]
        alike = self._loosely.get(_loose(name), [])
        if len(alike) > 1:
            sentence = _("%(name)s could be any of these groups: %(groups)s.")
            raise Refusal(sentence % {"name": name, "groups": ", ".join(group.name for group in alike)})
        return alike[0] if alike else None


def no_such_group(name: str) -> Refusal:
    return Refusal(_("There is no group named %(name)s.") % {"name": name}, "group_not_found")


def named(names: list[str]) -> list[Group]:
    directory = Directory(Group.objects.all() if names else ())
    found = []
    for name in names:
        group = directory.find(name)
        if group is None:
            raise no_such_group(name)
        found.append(group)
    return found


def set_groups(actor: User, user: User, groups: Collection[Group]) -> None:
    if user.owner_id and groups:
        raise Refusal(_("An app's end user is in no group. Its owner's groups pay for it."))
    with writing(user.pk):
        check_givable(actor, set(groups) ^ set(user.groups.all()))
        user.groups.set(groups)


def follow_claim(user: User, claimed: list[str]) -> None:
    """Make these the user's groups, as far as the site has them. Those with permissions or by invitation stay."""
    plain = set(without_permissions())
    names = {_loose(name) for each in claimed for name in (each, each.removeprefix("/"))}  # Keycloak sends paths
    with writing(user.pk):
        kept = {group for group in user.groups.all() if group not in plain or group.pk in (user.invited_to or ())}
        user.groups.set(kept | {group for group in plain if _loose(group.name) in names})


def set_limits(group: Group, limits: dict[str, float | None]) -> None:
    GroupLimits.objects.update_or_create(group=group, defaults=limits)


def _loose(name: str) -> str:
    return " ".join(words.fold(name).split())
