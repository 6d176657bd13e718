import math
import secrets
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models


def new_key() -> str:
    return secrets.token_hex(10)


def validate_finite(value: float) -> None:
    if not math.isfinite(value):
        raise ValidationError("Enter a number.")


def between(low: float, high: float) -> list[Any]:
    return [MinValueValidator(low), MaxValueValidator(high)]


def dollars(name: Any = None, help_text: Any = "") -> "models.FloatField[float | None, float | None]":
    validators = [validate_finite, *between(0, 1e9)]
    return models.FloatField(name, null=True, blank=True, validators=validators, help_text=help_text)
