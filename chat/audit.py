"""Writes the audit log, which says what staff read and did."""

from django.db.models import Model

from memory.models import AuditEntry, User


def record(
    actor: User, action: str, target: Model | None = None, subject: int | None = None, detail: str = ""
) -> AuditEntry:
    """Add an entry. `subject` is the id of the user whom it concerns.

    `detail` is for field names and counts, never for anything that a person typed.
    """
    named = f"{target._meta.model_name} {target.pk}" if target else ""
    if isinstance(target, User):
        subject = target.pk
    return AuditEntry.objects.create(actor=actor, action=action, target=named, subject_id=subject, detail=detail[:500])
