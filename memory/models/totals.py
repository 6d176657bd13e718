"""The ledger, summed by day, so that the dashboard need not read every call. chat.usage.totals keeps it."""

from django.db import models

from memory.models.accounts import User


class DayTotal(models.Model):
    """Each call is in two rows: one of its user and their groups, and one of the other columns."""

    day = models.DateField()
    is_by_user = models.BooleanField()
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    group_ids = models.TextField(null=True)  # noqa: DJ001 (as in the ledger)
    agent = models.BigIntegerField(null=True)
    version = models.BigIntegerField(null=True)
    purpose = models.CharField(max_length=10, blank=True)
    verdict = models.CharField(max_length=20, blank=True)

    # By the names of chat.usage.spending.SUMS. Null is a sum of nothing that is known.
    calls = models.BigIntegerField()
    input = models.BigIntegerField()
    embedded = models.BigIntegerField()
    read = models.BigIntegerField()
    output = models.BigIntegerField()
    paid = models.FloatField(null=True)
    saved = models.FloatField(null=True)
    counted_input = models.BigIntegerField()
    counted_read = models.BigIntegerField()
    uncounted = models.BigIntegerField()
    unpriced = models.BigIntegerField()
    estimated = models.BigIntegerField()
    keep_alives = models.BigIntegerField()
    warming_paid = models.FloatField()
    warming_saved = models.FloatField()
    lost = models.FloatField()
    hit_time = models.BigIntegerField(null=True)
    hits = models.BigIntegerField()
    miss_time = models.BigIntegerField(null=True)
    misses = models.BigIntegerField()

    class Meta:
        db_table = "ai_day_totals"
        default_permissions = ()
        indexes = [models.Index(fields=["is_by_user", "day"], name="totals_by_day")]

    def __str__(self) -> str:
        return f"Total of {self.day}"


class Totalled(models.Model):
    """The one row that says which calls are in the totals. Deleting it has them summed again."""

    up_to = models.BigIntegerField(default=0)  # a call's id
    but_for = models.JSONField(default=list)  # the ids of those that had not ended
    steps = models.BigIntegerField(default=0)

    class Meta:
        db_table = "ai_totalled"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Up to call {self.up_to}"
