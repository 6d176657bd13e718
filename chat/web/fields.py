"""What the pydantic models of clients' requests share. A field that fails raises a Refusal, with its own code."""

from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    FailFast,
    InstanceOf,
    StringConstraints,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic import ValidatorFunctionWrapHandler as Handler

from chat.errors import Refusal
from memory.values import ID_PATTERN

Id = Annotated[str, StringConstraints(pattern=f"^{ID_PATTERN}$")]
# Each is taken as it is, and the first that fails ends the check, since a list may have a million.
Objects = Annotated[list[InstanceOf[dict[str, Any]]], FailFast()]


class Strict(BaseModel):
    """Converts no value to another type, and ignores unknown keys. Fields are checked in their order."""

    model_config = ConfigDict(strict=True)

    @model_validator(mode="before")
    @classmethod
    def _missing_is_null(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Check a missing field as null, so that it gets that field's own refusal."""
        required = [field.alias or name for name, field in cls.model_fields.items() if field.is_required()]
        return dict.fromkeys(required) | given


def or_refuse(sentence: str, code: str = "") -> WrapValidator:
    """Turn whatever is wrong with a field into this refusal."""

    def check(value: Any, validate: Handler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise Refusal(sentence, code) from None

    return WrapValidator(check)


def or_refuse_id(name: str) -> WrapValidator:
    return or_refuse(f"{name} must be 1 to 64 letters, digits, hyphens or underscores.", "invalid_id")
