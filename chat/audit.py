from django.db.models import Model

from memory.models import AuditEntry, User


def record(
    actor: User, action: str, target: Model | None = None, subject: int | None = None, detail: str = ""
) -> AuditEntry:
    """`detail` is for field names and counts, never for anything that a person typed."""
    named = f"{target._meta.model_name} {target.pk}" if target else ""
    subject = target.pk if isinstance(target, User) else subject
    return AuditEntry.objects.create(actor=actor, action=action, target=named, subject_id=subject, detail=detail[:500])
