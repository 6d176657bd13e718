"""Sends the mails and webhooks that wait. Each is claimed first, and one that fails is tried again."""

import logging
import time
from datetime import timedelta

from django.utils import timezone

from chat.outbox import mails, webhooks
from chat.outbox.faults import Undelivered
from chat.runtime import tasks
from memory.models import Delivery
from memory.storage import writing

CLAIM_SECONDS = 120
FIRST_RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 3600
GIVE_UP_AFTER = timedelta(days=3)
BATCH = 20

logger = logging.getLogger("rawi.outbox")


def send_due() -> None:
    """It blocks. Alerts go before welcomes, of which there may be thousands."""
    while not tasks.draining:
        due = Delivery.objects.filter(due_at__lte=time.time()).select_related("recipient__user", "user")
        batch = list(due.exclude(recipient=None).order_by("id")[:BATCH]) or list(due.order_by("id")[:1])
        if not batch:
            return
        for delivery in batch:
            if _claim(delivery):
                _send(delivery)


def deliver(delivery: Delivery) -> None:
    """Raises Undelivered."""
    if delivery.recipient is None:
        mails.welcome(delivery)
    elif delivery.recipient.webhook:
        webhooks.call(delivery.recipient, delivery)
    else:
        mails.alert(delivery.recipient, delivery)


def _claim(delivery: Delivery) -> bool:
    with writing():
        as_read = Delivery.objects.filter(pk=delivery.pk, due_at=delivery.due_at)
        return bool(as_read.update(due_at=time.time() + CLAIM_SECONDS))


def _send(delivery: Delivery) -> None:
    row = Delivery.objects.filter(pk=delivery.pk)
    try:
        deliver(delivery)
    except Undelivered as fault:
        gives_up = timezone.now() - delivery.created_at > GIVE_UP_AFTER
        fields = {"delivery": delivery.pk, "cause": str(fault), "gives_up": gives_up}
        logger.warning("a mail or a webhook failed", extra={"fields": fields})
        if not gives_up:
            pause = min(LONGEST_RETRY_SECONDS, FIRST_RETRY_SECONDS * 4**delivery.attempts)
            with writing():
                row.update(attempts=delivery.attempts + 1, due_at=time.time() + pause, fault=str(fault))
            return
    with writing():
        row.delete()
