"""What one row of a list says of a person, checked as the admin's form would check it."""

import re
from collections.abc import Callable
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from chat.errors import Refusal
from chat.people.headings import Column
from chat.people.lists import Row
from memory import words
from memory.models import User

_NAMED_ADDRESS = re.compile(r"[^<>@]*<([^<>]+)>")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totaal|totale|المجموع|الإجمالي)[\W\d]*", re.I)
_NAMES = ("name", "first_name", "last_name")
_NO_NAME = re.compile(r"[\d:]")
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_IN_THOUSANDS = re.compile(r"\d{1,3}([., ']\d{3})+")


def fields_of(row: Row) -> dict[str, Any]:
    """Return the user's fields that the row fills in. Raises Refusal."""
    if row.fault:
        raise Refusal(row.fault)
    given = {column.value: value for column, value in row.values.items()}
    if any("\n" in value for value in given.values()):
        raise Refusal(_("A cell runs over several lines. Look for a quotation mark that is not closed."))
    if "email" not in given and _TOTAL.fullmatch(given.get("username") or given.get("name", "")):
        raise Refusal(_("It looks like a row of totals. If it is a person, give them an email address."))
    if not given.keys() & {"username", "email"} and any(_NO_NAME.search(given.get(name, "")) for name in _NAMES):
        raise Refusal(_("It looks like a heading or a footer. If it is a person, give them a username."))
    whole_name = given.pop(Column.NAME, "")
    if whole_name and not given.keys() & {"first_name", "last_name"}:
        given |= _split_name(whole_name)
    for name, tidy in _TIDIERS.items():
        if name in given:
            given[name] = tidy(given[name])
    return {name: checked(name, value) for name, value in given.items() if value}


def checked(name: str, value: str) -> Any:
    field: Any = User._meta.get_field(name)
    try:
        return field.clean(value, None)
    except ValidationError as error:
        raise Refusal(f"{capfirst(field.verbose_name)} ({value[:60]}): {' '.join(error.messages)}") from None


def username_for(fields: dict[str, Any]) -> str:
    """Return the row's own, or else its address, or else one that is made of its name. Raises Refusal."""
    if "username" in fields:
        return str(fields["username"])
    spelt = words.fold(f"{fields.get('first_name', '')} {fields.get('last_name', '')}")
    made = re.sub(r"[^\w@.+-]", "", fields.get("email", "").lower() or ".".join(spelt.split()))
    if not made:
        raise Refusal(_("It has no username, email address or name."))
    return str(checked("username", made))


def _split_name(name: str) -> dict[str, str]:
    last, comma, first = name.partition(",")
    if not comma:
        first, _space, last = name.partition(" ")
    return {"first_name": first.strip(), "last_name": last.strip()}


def _address(typed: str) -> str:
    named = _NAMED_ADDRESS.fullmatch(typed)
    return User.objects.normalize_email((named[1] if named else typed).removeprefix("mailto:"))


def _count(typed: str) -> str:
    return re.sub(r"\D", "", typed) if _IN_THOUSANDS.fullmatch(typed) else typed


def _amount(typed: str) -> str:
    number = typed.strip("$ ")
    if _AMBIGUOUS_NUMBER.fullmatch(number):
        raise Refusal(_("%(amount)s could mean two amounts. Write it with no mark for thousands.") % {"amount": typed})
    if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+", number):
        return number.replace(",", "")
    return number.replace(",", ".")


_TIDIERS: dict[str, Callable[[str], str]] = {
    "username": User.normalize_username,
    "email": _address,
    "daily_token_limit": _count,
    "monthly_cost_limit": _amount,
}
