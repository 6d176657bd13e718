"""What Rawi refuses, in one shape for pages, the socket and REST."""

import math

from django.utils.translation import gettext_lazy as _

from memory.values import Json, clean


class Refusal(Exception):
    status = 400
    code = "invalid"

    def __init__(self, sentence: object, code: str = "", retry_after: float | None = None) -> None:
        super().__init__(code or self.code)
        self.sentence = sentence  # may be a lazy translation
        self.code = code or self.code
        self.retry_after = None if retry_after is None else max(1, math.ceil(retry_after))

    def __str__(self) -> str:
        return clean(str(self.sentence))

    def as_json(self) -> Json:
        return {"error": {"code": self.code, "message": str(self)}}


class BadParameter(Refusal):
    def __init__(self, param: str, why: str) -> None:
        super().__init__(f"{param}: {why}")
        self.param = param


class Unauthenticated(Refusal):
    status = 401
    code = "unauthenticated"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    status = 404
    code = "not_found"


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooLarge(Refusal):
    status = 413
    code = "too_large"


class OverLimit(Refusal):
    status = 429
    code = "rate_limited"


class InternalError(Refusal):
    status = 500
    code = "internal"


class Unavailable(Refusal):
    status = 503
    code = "unavailable"


def signed_out() -> Refusal:
    return Unauthenticated(_("You are signed out. Sign in again."))


def database_unavailable() -> Refusal:
    return Unavailable(_("Rawi cannot use its database right now. Try again in a moment."), "database_unavailable", 5)


def busy() -> Refusal:
    return Unavailable(_("Rawi has more to do than it can take on. Try again in a moment."), "busy", 10)
