"""Imports a list of people. The admin, the command and REST all come here."""

from dataclasses import dataclass, field

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.db import IntegrityError
from django.utils.translation import gettext as _

from chat import audit
from chat.accounts import addresses, rights
from chat.errors import Conflict, Forbidden
from chat.people import lists, planning, welcomes
from chat.people.planning import Entry, Options, Plan
from chat.people.welcomes import Slip
from memory.models import DEFAULT_PROJECT, AuditEntry, Project, User
from memory.storage import writing
from memory.values import Json

BATCH = 200


@dataclass
class Result:
    plan: Plan
    mailed: int = 0
    slips: list[Slip] = field(default_factory=list)  # of the new people who get no mail

    def as_json(self, address: str) -> Json:
        """`address` is the site's."""
        plan = self.plan
        return {
            "created": len(plan.created),
            "updated": len(plan.updated),
            "unchanged": plan.unchanged,
            "failed": [
                {"row": each.row.number, "sheet": each.row.sheet, "cause": each.cause} for each in plan.failures
            ],
            "ignored": plan.ignored,
            "new_groups": plan.new_groups,
            "mailed": self.mailed,
            "links": [{"username": slip.user.username, "url": address + slip.path} for slip in self.slips],
        }


def preview(actor: User | None, data: bytes, name: str, options: Options) -> Result:
    _check_rights(actor, options)
    return Result(planning.plan(actor, lists.read(data, name), options))


def carry_out(actor: User | None, data: bytes, name: str, options: Options, by_mail: bool) -> Result:
    """`actor` is None for a command. The good rows are stored together, or none of them is."""
    _check_rights(actor, options)
    table = lists.read(data, name)
    try:
        with writing():
            # Two imports take turns, so that the second finds the people of the first.
            Project.objects.select_for_update(no_key=True).filter(slug=DEFAULT_PROJECT).exists()
            plan = planning.plan(actor, table, options)
            _store(actor, plan)
            mailed, slips = welcomes.send_or_print([entry.user for entry in plan.created], by_mail)
    except IntegrityError:
        raise Conflict(_("An account or a group of this list was changed meanwhile. Import it again.")) from None
    return Result(plan, mailed, slips)


def _check_rights(actor: User | None, options: Options) -> None:
    if actor is None:
        return
    rights.require(actor, "add_user")
    if options.create_groups and not rights.has(actor, "add_group"):
        raise Forbidden(_("You do not have the permission to add groups."))


def _store(actor: User | None, plan: Plan) -> None:
    for group in Group.objects.bulk_create([Group(name=name) for name in plan.new_groups], BATCH):
        audit.record(actor, "add", group, detail="from a list")
    for entry in plan.entries:
        for name, value in entry.changes.items():
            setattr(entry.user, name, value)
    for entry in plan.created:
        entry.user.password = make_password(None)
    User.objects.bulk_create([entry.user for entry in plan.created], BATCH)
    for entry in plan.updated:
        _update(entry)
    _store_memberships(plan.entries)
    recorded = [audit.entry(actor, "add", entry.user, detail="from a list") for entry in plan.created]
    recorded += [audit.entry(actor, "change", entry.user, detail=_changed(entry)) for entry in plan.updated]
    AuditEntry.objects.bulk_create(recorded, BATCH)


def _update(entry: Entry) -> None:
    if entry.changes:
        User.objects.filter(pk=entry.user.pk).update(**entry.changes)
    if "email" in entry.changes:
        addresses.forget_others(entry.user)


def _store_memberships(entries: list[Entry]) -> None:
    ids = dict(Group.objects.values_list("name", "pk"))
    memberships = User.groups.through
    for entry in entries:
        if entry.leaves:
            memberships.objects.filter(user=entry.user, group__in=[ids[name] for name in entry.leaves]).delete()
    joined = [memberships(user_id=entry.user.pk, group_id=ids[name]) for entry in entries for name in entry.joins]
    memberships.objects.bulk_create(joined, BATCH, ignore_conflicts=True)


def _changed(entry: Entry) -> str:
    return ", ".join([*entry.changes, *(["groups"] if entry.joins or entry.leaves else [])])
