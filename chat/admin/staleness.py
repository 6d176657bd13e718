"""Notices that an object has changed since its form was opened. Saving the form would undo that change."""

import hashlib
from typing import Any

from django import forms
from django.db.models import Model
from django.utils.translation import gettext as _

from memory.values import to_json

MARK_CHARACTERS = 8
VALUE_CHARACTERS = 60


class NoticesChanges(forms.ModelForm):
    """admin/audited_form.html posts `opened_with` back: a short hash of each field, as it was when the form opened."""

    changed_meanwhile: list[str] = []

    @property
    def stored_marks(self) -> str:
        return " ".join(f"{name}:{mark}" for name, mark in self._marks().items())

    @property
    def opened_with(self) -> str:
        return str(self.data.get("opened_with", self.stored_marks))

    def clean(self) -> dict[str, Any] | None:
        earlier = dict(pair.partition(":")[::2] for pair in self.opened_with.split())
        changed = [name for name, mark in self._marks().items() if earlier.get(name, mark) != mark]
        if changed and self.instance.pk:
            self.changed_meanwhile = [
                _("%(label)s is now: %(name)s") % {"label": self[name].label, "name": self._shown(name)}
                for name in changed
            ]
            self.add_error(None, _("Nothing was saved, because this has been changed since you opened it."))
        return super().clean()

    def _marks(self) -> dict[str, str]:
        editable = [name for name, field in self.fields.items() if not field.disabled]
        return {name: _mark(self.initial.get(name)) for name in editable}

    def _shown(self, name: str) -> str:
        value = self.initial.get(name)
        text = ", ".join(map(str, value)) if isinstance(value, list) else str("" if value is None else value)
        text = {"True": _("on"), "False": _("off"), "": _("empty")}.get(text, text)
        return text if len(text) <= VALUE_CHARACTERS else f"{text[:VALUE_CHARACTERS]}…"


def _mark(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    plain = sorted(str(item.pk if isinstance(item, Model) else item) for item in items)
    return hashlib.sha256(to_json(plain).encode()).hexdigest()[:MARK_CHARACTERS]
