from django.contrib.auth.password_validation import MinimumLengthValidator
from django.utils.translation import gettext as _


class LongEnough(MinimumLengthValidator):
    """Django's rule with a sentence of Rawi's, since Django has no Arabic for its own."""

    def get_error_message(self) -> str:
        return _("This password is too short. Use at least %(length)s characters.") % {"length": self.min_length}
