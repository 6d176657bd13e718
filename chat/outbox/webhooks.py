"""Calls a webhook, signed as the Standard Webhooks specification says."""

import base64
import hmac
import json
import time

from django.utils.crypto import salted_hmac

from chat import site
from chat.outbox.faults import Undelivered
from memory.models import Delivery, Recipient

TIMEOUT_SECONDS = 10


def secret_of(recipient: Recipient) -> str:
    """It follows from the site's secret key, and so is stored nowhere."""
    return f"whsec_{base64.b64encode(_key(recipient)).decode()}"


def call(recipient: Recipient, delivery: Delivery) -> None:
    import httpx2

    data = {"project": delivery.project or None, "url": site.address() + delivery.path}
    body = json.dumps({"type": delivery.occasion, "timestamp": delivery.created_at.isoformat(), "data": data})
    sent_at = str(int(time.time()))
    signature = hmac.digest(_key(recipient), f"{delivery.key}.{sent_at}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.key,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        # Streamed, so that an answer of any size is never read.
        with httpx2.stream("POST", recipient.webhook, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as answer:
            if not answer.is_success:
                raise Undelivered(f"HTTP {answer.status_code}")
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise Undelivered(type(error).__name__) from None


def _key(recipient: Recipient) -> bytes:
    return salted_hmac("webhook", recipient.key, algorithm="sha256").digest()
