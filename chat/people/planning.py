"""Works out what importing a list would do, row by row, and stores nothing. A preview shows just this."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.contrib.auth.models import Group
from django.utils.translation import gettext as _

from chat import limits
from chat.accounts import rights
from chat.errors import Forbidden, Refusal
from chat.people import groups, person
from chat.people.lists import Row, Table
from memory.models import User

GROUP_NAME_CHARACTERS = 150
_BETWEEN_GROUPS = re.compile(r"[;,|\n،؛]")
_LISTED_FIELDS = ("username", "email", "first_name", "last_name", "tier", "daily_token_limit", "monthly_cost_limit")


@dataclass(frozen=True)
class Options:
    create_groups: bool = False  # or else a row that names an unknown one fails
    replace_groups: bool = False  # or else people stay in those that the list leaves out


@dataclass
class Entry:
    """One person, who may have a row for each of their groups."""

    row: Row  # their first
    user: User  # as stored, or unsaved
    is_new: bool
    had: set[str]  # the names of groups
    listed: set[str] = field(default_factory=set)
    fields: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, Any] = field(default_factory=dict)
    joins: set[str] = field(default_factory=set)
    leaves: set[str] = field(default_factory=set)

    @property
    def is_updated(self) -> bool:
        return not self.is_new and bool(self.changes or self.joins or self.leaves)


@dataclass(frozen=True)
class Failure:
    row: Row
    cause: str
    code: str


@dataclass
class Plan:
    entries: list[Entry]
    failures: list[Failure]
    new_groups: list[str]
    ignored: list[str]

    @property
    def created(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.is_new]

    @property
    def updated(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.is_updated]

    @property
    def unchanged(self) -> int:
        return len(self.entries) - len(self.created) - len(self.updated)


def plan(actor: User | None, table: Table, options: Options) -> Plan:
    """`actor` is None for a command. It makes a few queries, however long the list is."""
    planner = _Planner(actor, options)
    failures = []
    for row in table.rows:
        try:
            planner.take(row)
        except Refusal as refusal:
            failures.append(Failure(row, str(refusal), refusal.code))
    entries = list(planner.entries.values())
    new_groups = {name for entry in entries for name in entry.joins} - planner.stored_groups
    return Plan(entries, failures, sorted(new_groups), table.ignored)


class _Planner:
    def __init__(self, actor: User | None, options: Options) -> None:
        self.entries: dict[str, Entry] = {}  # by username, in one case
        self._actor = actor
        self._options = options
        every_group = list(Group.objects.all())
        self.stored_groups = {group.name for group in every_group}
        self._directory = groups.Directory(every_group)
        self._plain = set(groups.without_permissions().values_list("name", flat=True))
        self._givable = set(groups.givable_by(actor).values_list("name", flat=True))

        users = list(User.objects.filter(owner=None).only(*_LISTED_FIELDS, "is_staff", "is_superuser"))
        self._by_name = {user.username.casefold(): user for user in users}
        self._by_address: dict[str, list[User]] = defaultdict(list)
        for user in users:
            self._by_address[user.email.casefold()].append(user)
        self._memberships: dict[int, set[str]] = defaultdict(set)
        for user_id, name in User.groups.through.objects.values_list("user", "group__name"):
            self._memberships[user_id].add(name)

    def take(self, row: Row) -> None:
        """Raises Refusal, and the row then counts for nothing."""
        fields = person.fields_of(row)
        user = self._whose(fields)
        fields.pop("username", None)
        key = user.username.casefold()
        earlier = self.entries.get(key)
        if earlier:
            _check_agrees(earlier, row, fields)
        entry = Entry(earlier.row if earlier else row, user, is_new=user.pk is None, had=self._memberships[user.pk])
        entry.fields = fields | (earlier.fields if earlier else {})
        entry.listed = self._groups_in(row) | (earlier.listed if earlier else set())
        entry.changes = {name: value for name, value in entry.fields.items() if not _has(user, name, value)}
        entry.joins = entry.listed - entry.had
        if self._options.replace_groups and entry.listed:
            entry.leaves = (entry.had & self._plain) - entry.listed
        if entry.had and entry.joins and not self._options.replace_groups:
            _check_is_no_namesake(entry, row)
        self._check_allowed(entry)
        self.entries[key] = entry
        self._by_name[key] = user
        if "email" in entry.changes and user not in (holders := self._by_address[entry.changes["email"].casefold()]):
            holders.append(user)

    def _whose(self, fields: dict[str, Any]) -> User:
        holders = self._by_address[fields["email"].casefold()] if "email" in fields else []
        if "username" not in fields and len(holders) == 1:
            return holders[0]
        username = person.username_for(fields)
        user = self._by_name.get(username.casefold())
        if holders and not any(holder is user for holder in holders):
            sentence = _("%(email)s is the address of another account, %(username)s.")
            raise Refusal(sentence % {"email": fields["email"], "username": holders[0].username})
        # A username that Rawi made up is no proof of who is meant.
        if user and user.pk and "username" not in fields and not _is_the_same(user, fields):
            sentence = _("Someone else has the username %(username)s. Give this row a username of its own.")
            raise Refusal(sentence % {"username": username})
        return user or User(username=username)

    def _groups_in(self, row: Row) -> set[str]:
        names: list[str] = []
        for cell in row.groups:
            names += [cell] if self._directory.find(cell) else map(str.strip, _BETWEEN_GROUPS.split(cell))
        if len(names) > limits.GROUPS_OF_A_USER:
            raise Refusal(_("A row may name %(limit)s groups at most.") % {"limit": limits.GROUPS_OF_A_USER})
        return {(self._directory.find(name) or self._new_group(name)).name for name in names if name}

    def _new_group(self, name: str) -> Group:
        if not self._options.create_groups or len(name) > GROUP_NAME_CHARACTERS:
            raise groups.no_such_group(name[:GROUP_NAME_CHARACTERS])
        group = Group(name=name)
        self._directory.add(group)
        self._givable.add(name)
        return group

    def _check_allowed(self, entry: Entry) -> None:
        for name in entry.joins - self._givable:
            raise groups.only_for_administrators(Group(name=name))
        actor = self._actor
        if actor is None or actor.is_superuser or not entry.is_updated:
            return
        if entry.user.is_staff or entry.user.is_superuser:
            raise Forbidden(_("Only an administrator may act on staff."))
        if not rights.has(actor, "change_user"):
            raise Forbidden(_("This account exists, and you do not have the permission to change it."))


def _check_agrees(earlier: Entry, row: Row, fields: dict[str, Any]) -> None:
    if not row.values.keys() & {"username", "email"}:
        sentence = _("Row %(row)s has the same name. If they are two people, give each a username.")
        raise Refusal(sentence % {"row": earlier.row.number})
    said = User(**earlier.fields)
    if not all(_has(said, name, value) for name, value in fields.items() if name in earlier.fields):
        sentence = _("Row %(row)s is for the same account, with other details.")
        raise Refusal(sentence % {"row": earlier.row.number})


def _check_is_no_namesake(entry: Entry, row: Row) -> None:
    if not row.values.keys() & {"username", "email"} and entry.had.isdisjoint(entry.listed):
        sentence = _("Another group has someone of this name, %(username)s. Give this row that or a new username.")
        raise Refusal(sentence % {"username": entry.user.username})


def _has(user: User, name: str, value: Any) -> bool:
    return user.email.casefold() == value.casefold() if name == "email" else bool(getattr(user, name) == value)


def _is_the_same(user: User, fields: dict[str, Any]) -> bool:
    if "email" in fields:
        return _has(user, "email", fields["email"])
    return all(
        getattr(user, name).casefold() == fields.get(name, "").casefold() for name in ("first_name", "last_name")
    )
