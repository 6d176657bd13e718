import hashlib
from functools import cached_property

from django.contrib.auth import hashers
from django.contrib.auth.models import AbstractUser, Group
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from memory import prepared
from memory.models.fields import between, dollars, new_key


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class User(AbstractUser):
    awaiting_approval = models.BooleanField(_("awaiting approval"), default=False)
    tier = models.CharField(
        _("tier"),
        max_length=40,
        default="standard",
        validators=[RegexValidator(r"^[\w .+-]+\Z", _("Use letters, digits, spaces and . + - _ only."))],
        help_text=_("A label that agents see with each message."),
    )
    daily_token_limit = models.PositiveBigIntegerField(
        _("daily token limit"),
        null=True,
        blank=True,
        validators=between(0, 10**15),
        help_text=_("Input, cached or not, plus output. Empty goes by their groups, or else the site."),
    )
    monthly_cost_limit = dollars(
        _("monthly cost limit"), help_text=_("In US dollars. Empty goes by their groups, or else the site.")
    )
    instructions = models.TextField(
        blank=True, default="", db_default="", editable=False
    )  # standing ones, for every chat
    keeps_notes = models.BooleanField(default=True, db_default=True, editable=False)
    # Words enter the search index hashed with this, so the index holds no text and no other user's matches.
    search_key = models.CharField(max_length=20, default=new_key, editable=False)
    recent_sends = models.JSONField(default=list, editable=False)
    # A new one ends every session.
    session_salt = models.CharField(max_length=20, default="", db_default="", editable=False)
    # Of an end user: whose keys act as them, and whose limits their spending counts toward too.
    owner = models.ForeignKey(
        "self", models.CASCADE, null=True, editable=False, related_name="end_users", verbose_name=_("owner")
    )
    former_marks = models.JSONField(null=True, editable=False)  # see `_hash_again`
    invited_to = models.JSONField(null=True, editable=False)  # the ids of groups, which no claim takes away
    terms_version = models.PositiveIntegerField(null=True, editable=False)  # of the site's, that they last accepted
    terms_accepted_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        db_table = "ai_users"
        verbose_name_plural = _("users")
        verbose_name = _("user")
        permissions = [("suspend_user", "Can suspend users and approve sign-ups")]

    def clean(self) -> None:
        super().clean()
        if self.owner_id is None and self.has_a_namesake():
            raise ValidationError({"username": "A user with that username already exists, in some letter case."})

    def check_password(self, raw_password: str | None) -> bool:
        """An end user never signs in, even if staff have given them a password."""
        return self.owner_id is None and hashers.check_password(raw_password, self.password, self._hash_again)

    def _hash_again(self, raw_password: str) -> None:
        """Store the same password under today's hasher. Sessions and tokens go by the hash, and must not end."""
        hashed = hashers.make_password(raw_password)
        marks = {"of": _short_digest(hashed), **self.password_marks}
        User.objects.filter(pk=self.pk, password=self.password).update(password=hashed, former_marks=marks)
        stored = User.objects.filter(pk=self.pk).values_list("password", "former_marks").first()
        # Another sign-in may have been quicker. After a real change of password, what is here stays out of date.
        if stored and User(password=stored[0], former_marks=stored[1]).password_marks == self.password_marks:
            self.password, self.former_marks = stored

    @property
    def password_marks(self) -> dict[str, str]:
        """The values that sessions and tokens hold, which change with the password."""
        if self.former_marks and self.former_marks["of"] == _short_digest(self.password):
            return {"session": self.former_marks["session"], "token": self.former_marks["token"]}
        token = salted_hmac("token-password", self.password, algorithm="sha256").hexdigest()[:16]
        return {"session": super().get_session_auth_hash(), "token": token}

    @property
    def with_owner(self) -> list["User"]:
        return [self, self.owner] if self.owner else [self]

    @cached_property
    def memberships(self) -> list[Group]:
        """Their groups, with the limits of each. Like their own limits, these are as they were when first read."""
        return _groups_of(self.pk)

    def has_a_namesake(self) -> bool:
        """Signing in ignores case, so two such users would lock each other out."""
        return User.objects.filter(username__iexact=self.username).exclude(pk=self.pk).exists()

    def get_session_auth_hash(self) -> str:
        of_password = self.password_marks["session"]
        if not self.session_salt:
            return of_password
        return salted_hmac(self.session_salt, of_password, algorithm="sha256").hexdigest()


class TokenSession(models.Model):
    """One sign-in to the API. Its tokens work only while this row exists."""

    key = models.CharField(primary_key=True, max_length=20, default=new_key)
    user = models.ForeignKey(User, models.CASCADE, related_name="token_sessions")
    refresh_id = models.CharField(max_length=64)
    expires_at = models.DateTimeField(db_index=True)
    # For the list of a user's devices.
    program = models.CharField(max_length=100, default="", db_default="")
    address = models.CharField(max_length=45, default="", db_default="")
    password_mark = models.CharField(max_length=16, default="", db_default="")  # which its tokens hold
    seen_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "ai_token_sessions"

    def __str__(self) -> str:
        return f"Token session of user {self.user_id}"


class Browser(models.Model):
    """What is known of one sign-in to the pages, for the list of a user's devices."""

    key = models.CharField(max_length=20, default=new_key, unique=True)
    user = models.ForeignKey(User, models.CASCADE, related_name="browsers")
    session = models.OneToOneField(Session, models.CASCADE, related_name="+", db_constraint=False)
    program = models.CharField(max_length=100)
    address = models.CharField(max_length=45)
    seen_at = models.DateTimeField()

    class Meta:
        db_table = "ai_browsers"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Browser of user {self.user_id}"


class Welcome(models.Model):
    """The link with which an imported person chooses their first password."""

    user = models.ForeignKey(User, models.CASCADE, related_name="welcomes")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    class Meta:
        db_table = "ai_welcomes"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Welcome of user {self.user_id}"


class ApiKey(models.Model):
    key = models.CharField(max_length=20, default=new_key, unique=True)  # its id, which is no secret
    user = models.ForeignKey(User, models.CASCADE, related_name="api_keys", verbose_name=_("user"))
    name = models.CharField(_("name"), max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(
        _("ending"), max_length=4
    )  # of the secret, by which its owner can tell it from their others
    for_end_users = models.BooleanField(_("for end users"), default=False)
    created_at = models.DateTimeField(_("created at"), default=timezone.now)
    last_used_at = models.DateTimeField(_("last used at"), null=True)
    expires_at = models.DateTimeField(_("expires at"), null=True)

    secret = ""  # only on one that has just been made

    class Meta:
        db_table = "ai_api_keys"
        verbose_name_plural = _("API keys")
        verbose_name = _("API key")
        default_permissions = ()  # staff see and revoke them by the right to suspend

    def __str__(self) -> str:
        return f"Key {self.pk}"

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


@prepared.rows
def _groups_of(user_id: int) -> models.QuerySet[Group]:
    return Group.objects.filter(user=user_id).select_related("limits").order_by("pk")
