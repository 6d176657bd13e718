"""Turns a recording into text at the provider that staff have chosen. The audio is stored nowhere."""

import asyncio
import math
from typing import Any

from django.utils.translation import gettext as _

from chat import limits, providers, wording
from chat.errors import NotFound, Refusal, Unavailable
from chat.providers import failures, features
from chat.providers.failures import ProviderError
from chat.runtime import tasks
from chat.usage import fees
from memory import tokens
from memory.models import Purpose
from memory.scope import Scope
from memory.values import Json, clean

# What browsers record. A provider goes by the file's name.
_EXTENSIONS = {"audio/webm": "webm", "video/webm": "webm", "audio/mp4": "mp4", "audio/ogg": "ogg", "audio/wav": "wav"}
MOST_BYTES_A_SECOND = 32_000


def transcribe(scope: Scope, audio: bytes, media_type: str, claimed_seconds: int) -> str:
    """It blocks. Raises Refusal."""
    chosen = features.dictation_model()
    if chosen is None or tasks.loop is None:
        raise NotFound(_("Dictation is not set up."), "no_dictation")
    extension = _EXTENSIONS.get(media_type.partition(";")[0])
    if not (audio and extension):
        raise Refusal(_("Nothing was recorded. Check the microphone, and try again."), "no_audio")
    name, model = chosen
    asking = providers.configured()[name].transcribe(model, f"dictation.{extension}", audio)
    # A browser's word is taken only where the provider gives none, and only as far as the size allows.
    likely_seconds = max(min(claimed_seconds, limits.DICTATION_SECONDS), len(audio) / MOST_BYTES_A_SECOND)
    try:
        answer = asyncio.run_coroutine_threadsafe(asking, tasks.loop).result()
    except ProviderError as error:
        if error.code in failures.MAY_HAVE_BEEN_CHARGED:
            _charge(scope, {"text": ""}, likely_seconds)
        raise Unavailable(wording.ENDINGS[error.code], "dictation_failed") from None
    _charge(scope, answer, likely_seconds)
    return clean(answer["text"]).strip()


def _charge(scope: Scope, answer: Json, likely_seconds: float) -> None:
    usage = answer.get("usage")
    seconds = _count(usage, "seconds") or likely_seconds
    price = features.stored.dictation_price
    fees.record(
        Purpose.DICTATION,
        scope,
        None if price is None else price * seconds / 60,
        input_tokens=round(_count(usage, "input_tokens")) or tokens.estimate(answer["text"]),
        output_tokens=round(_count(usage, "output_tokens")),
    )


def _count(usage: Any, name: str) -> float:
    given = usage.get(name) if isinstance(usage, dict) else None
    return float(given) if isinstance(given, int | float) and math.isfinite(given) and 0 < given < 1e9 else 0
