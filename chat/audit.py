"""Writes the audit log, which says what staff read and did."""

from django.db.models import Model

from memory.models import AuditEntry, User


def record(
    actor: User | None, action: str, target: Model | None = None, subject: int | None = None, detail: str = ""
) -> AuditEntry:
    added = entry(actor, action, target, subject, detail)
    added.save()
    return added


def entry(
    actor: User | None, action: str, target: Model | None = None, subject: int | None = None, detail: str = ""
) -> AuditEntry:
    """Return an unsaved entry. `actor` is None for a command or a link. `subject` is the id of whom it concerns.

    `detail` is for field names and counts, never for anything that a person typed.
    """
    named = f"{target._meta.model_name} {target.pk}" if target else ""
    if isinstance(target, User):
        subject = target.pk
    return AuditEntry(actor=actor, action=action, target=named, subject_id=subject, detail=detail[:500])
