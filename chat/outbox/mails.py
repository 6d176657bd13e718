"""The mails that Rawi sends unasked. They are in the site's language."""

from django.conf import settings
from django.core.mail import send_mail
from django.utils import translation
from django.utils.translation import gettext as _

from chat import site
from chat.outbox.faults import Undelivered
from chat.people import welcomes
from memory.models import Delivery, Occasion, Recipient, User
from memory.storage import writing


def welcome(delivery: Delivery) -> None:
    user = welcomes.not_yet_arrived().filter(pk=delivery.user_id or 0, is_active=True).exclude(email="").first()
    if user is None:
        return
    with writing():
        (slip,) = welcomes.make([user])
    with translation.override(settings.LANGUAGE_CODE):
        lines = [
            _("You have an account at %(site)s. Your username is %(username)s.")
            % {"site": site.name(), "username": user.username},
            _("Open this link to choose your password. It works once, for 30 days."),
            site.address() + slip.path,
        ]
        _send(user, delivery, lines)


def alert(recipient: Recipient, delivery: Delivery) -> None:
    user = recipient.user
    if not (user and user.is_staff and user.is_active):
        return
    with translation.override(settings.LANGUAGE_CODE):
        lines = [f"{Occasion(delivery.occasion).label}."]
        if delivery.project:
            lines.append(_("Project: %(project)s") % {"project": delivery.project})
        _send(user, delivery, [*lines, site.address() + delivery.path])


def _send(user: User, delivery: Delivery, paragraphs: list[str]) -> None:
    if not (settings.RAWI_MAIL_URL and user.email):
        raise Undelivered("no address" if settings.RAWI_MAIL_URL else "no RAWI_MAIL_URL")
    subject = " ".join(f"[{site.name()}] {Occasion(delivery.occasion).label}".split())
    try:
        send_mail(subject, "\n\n".join(paragraphs) + "\n", None, [user.email])
    except (OSError, ValueError) as error:  # smtplib's errors too, and an address that no header can hold
        raise Undelivered(type(error).__name__) from None
