from typing import Any

from django.contrib.auth.password_validation import MinimumLengthValidator
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _


class LongEnough(MinimumLengthValidator):
    """Django's rule with a sentence of Rawi's, since Django has no Arabic for its own."""

    def get_error_message(self) -> str:
        return _("This password is too short. Use at least %(length)s characters.") % {"length": self.min_length}


class NotTheUsersName:
    def validate(self, password: str, user: Any = None) -> None:
        names = [getattr(user, field, None) or "" for field in ("username", "email")]
        if password.strip().casefold() in [name.casefold() for name in names if name]:
            raise ValidationError(self.get_help_text(), "password_is_a_name")

    def get_help_text(self) -> str:
        return _("Your password can’t be your username or your email address.")
