"""What search keeps besides its index of words. Triggers queue and delete vectors (memory.triggers)."""

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from memory.models.fields import dollars


class Source(models.IntegerChoices):
    """What a vector was made from."""

    MESSAGE = 1
    NOTE = 2
    PASSAGE = 3


class Backlog(models.Model):
    """A table that is being gone through in the background, from its newest row down. See memory.backlogs."""

    name = models.CharField(primary_key=True, max_length=20)
    below = models.BigIntegerField()  # the rows with a lower id are still to do

    class Meta:
        db_table = "ai_backlogs"
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Vector(models.Model):
    """The meaning of one text, piece by piece, or the promise of it. memory.meaning has the format."""

    kind = models.PositiveSmallIntegerField(choices=Source)
    source_id = models.BigIntegerField()
    owner_id = models.BigIntegerField()  # a message's or a note's user, or a passage's document
    created_at = models.DateTimeField()  # its source's
    generation = models.PositiveIntegerField(null=True)  # none while it waits
    batch = models.PositiveBigIntegerField(null=True)  # in which it was stored, so that a search can read only the new
    held_until = models.FloatField(db_default=0)  # while its text is hidden, or its owner's budget is used up
    signs = models.BinaryField(null=True)
    data = models.BinaryField(null=True)

    class Meta:
        db_table = "ai_vectors"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["kind", "source_id"], name="one_vector_a_source")]
        indexes = [
            # It holds all that a search scans, so that a search reads one owner's stretch of it, and no rows.
            models.Index(fields=["kind", "owner_id", "generation", "batch", "signs"], name="vectors_by_owner"),
            models.Index(fields=["created_at"], condition=Q(generation=None), name="vectors_waiting"),
        ]

    def __str__(self) -> str:
        return f"Vector {self.pk}"


class Embedding(models.Model):
    """The site's one row about search by meaning."""

    chosen = models.CharField(
        _("embedding model"),
        max_length=200,
        blank=True,
        help_text=_("Either local, or a provider and its model, as in openai/text-embedding-3-small. Empty is off."),
    )
    price = dollars(_("price"), help_text=_("In US dollars a million tokens. Empty uses the price list."))
    model = models.CharField(max_length=200, blank=True, editable=False)  # in force: the environment's, or the chosen
    made_with = models.CharField(max_length=200, blank=True, editable=False)  # which outlasts turning it off
    generation = models.PositiveIntegerField(default=0, editable=False)  # vectors of another cannot be compared
    batches = models.PositiveBigIntegerField(default=0, editable=False)  # that have been stored, ever
    yardstick = models.BinaryField(default=b"")  # the vectors of memory.yardstick
    fault = models.CharField(max_length=400, blank=True, editable=False)
    claimed_until = models.FloatField(default=0, editable=False)  # while some process is embedding a batch

    class Meta:
        db_table = "ai_embedding"
        verbose_name = verbose_name_plural = _("search by meaning")
        default_permissions = ("view", "change")

    def __str__(self) -> str:
        return str(_("Search by meaning"))

    @classmethod
    def get(cls) -> "Embedding":
        return cls.objects.defer("yardstick").get_or_create(pk=1)[0]
