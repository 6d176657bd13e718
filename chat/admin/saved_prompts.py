"""Staff's prompts, which everyone is offered. A user's own are not shown here."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from chat.admin.base import Audited
from chat.conversations import saved_prompts
from memory.models import SavedPrompt


class PromptForm(forms.ModelForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if "text" in self.fields:  # not for someone who may only view
            text: Any = self.fields["text"]
            text.strip = False

    def clean_name(self) -> str:
        if name := saved_prompts.tidy_name(self.cleaned_data["name"]):
            return name
        raise forms.ValidationError(_("Give it a name."))


@admin.register(SavedPrompt)
class PromptAdmin(Audited):
    form = PromptForm
    list_display = ["name"]
    ordering = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[SavedPrompt]:
        return super().get_queryset(request).filter(user=None)
