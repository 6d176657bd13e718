"""A user's e-mail address, of which allauth keeps copies of its own."""

from allauth.account.models import EmailAddress

from memory.models import User


def forget_others(user: User) -> None:
    """Remove every address but the account's own, once staff have replaced that. Any could reset the password."""
    EmailAddress.objects.filter(user=user).exclude(email__iexact=user.email).delete()
    user.welcomes.all().delete()  # one may have been mailed to it
