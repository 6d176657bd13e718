"""Has the chosen staff told that something needs attention. chat.outbox does the telling."""

from django.db.models import Q

from memory.models import Delivery, Occasion, Project, Recipient


def tell(occasion: Occasion, project: Project | None, path: str) -> None:
    """`path` is that of the admin's page for it. Callers hold `writing`, so an alert is stored with its cause."""
    Delivery.objects.bulk_create(
        Delivery(recipient=recipient, occasion=occasion, project=project.slug if project else "", path=path)
        for recipient in Recipient.objects.filter(Q(project=None) | Q(project=project))
        if occasion in recipient.occasions
    )
