"""Makes a tool of a typed Python function."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Annotated, Any, TypeVar, get_type_hints, overload

from django.db import connections
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from chat.tools import registry
from chat.tools.registry import Caller, Tool, ToolError
from memory.values import Json, canonical

F = TypeVar("F", bound=Callable[..., Any])

THREADS_PER_TOOL = 64
# So that a parameter may be called `json` or `schema` without shadowing pydantic's own names.
_FIELD_PREFIX = "p_"


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str = "") -> Callable[[F], F]: ...
def tool(function: F | None = None, /, *, name: str = "") -> F | Callable[[F], F]:
    """Register a function, sync or async. Its docstring and signature are what the model is told."""

    def register(function: F) -> F:
        registry.register(_make(function, name or function.__name__))
        return function

    return register(function) if function else register


def _make(function: Callable[..., Any], name: str) -> Tool:
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    if untyped := [key for key in parameters if key not in hints]:
        raise TypeError(f"the tool {name} needs a type for its parameter {untyped[0]}")
    from_rawi = [key for key in parameters if hints[key] is Caller]
    from_the_model = [parameter for key, parameter in parameters.items() if key not in from_rawi]
    fields = {_FIELD_PREFIX + parameter.name: _field(parameter, hints[parameter.name]) for parameter in from_the_model}
    arguments_model = create_model(name, __config__=ConfigDict(extra="ignore"), **fields)
    slots = threading.BoundedSemaphore(THREADS_PER_TOOL)
    is_async = inspect.iscoroutinefunction(function)

    async def run(caller: Caller, arguments: Json) -> Any:
        values = _checked(arguments_model, arguments) | dict.fromkeys(from_rawi, caller)
        if is_async:
            result = await function(**values)
        else:
            result = await _in_own_thread(lambda: function(**values), slots)
        # Cleaned first, because pydantic cannot encode a lone surrogate.
        return to_jsonable_python(canonical(result), fallback=str)

    description = inspect.getdoc(function) or ""
    return Tool(name, description, _schema(arguments_model), run, can_be_cancelled=is_async, module=function.__module__)


def _field(parameter: inspect.Parameter, hint: Any) -> Any:
    if isinstance(parameter.default, FieldInfo):
        return Annotated[hint, parameter.default, Field(alias=parameter.name)]
    if parameter.default is parameter.empty:
        return hint, Field(alias=parameter.name)
    return hint, Field(parameter.default, alias=parameter.name)


def _schema(arguments_model: type[BaseModel]) -> Json:
    """Return the JSON schema without pydantic's titles, which would only cost tokens."""
    schema = arguments_model.model_json_schema()
    for titled in (schema, *schema["properties"].values()):
        titled.pop("title", None)
    return schema


def _checked(arguments_model: type[BaseModel], arguments: Json) -> dict[str, Any]:
    try:
        checked = arguments_model.model_validate(arguments)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            place = ".".join(map(str, fault["loc"]))
            faults.append(f"{place}: {fault['msg']}")
        raise ToolError(f"Bad arguments. {'; '.join(faults)}") from error
    return {key.removeprefix(_FIELD_PREFIX): value for key, value in checked}


async def _in_own_thread(work: Callable[[], Any], slots: threading.BoundedSemaphore) -> Any:
    """Run a synchronous tool in a new thread.

    A thread cannot be killed, so a hung one is abandoned. With no shared pool, it holds up only its own tool.
    """
    if not slots.acquire(blocking=False):
        raise ToolError("The tool is busy with too many other calls.")
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            # SystemExit would end the event loop, and a future cannot carry StopIteration.
            if isinstance(error, StopIteration) or not isinstance(error, Exception):
                error = RuntimeError(type(error).__name__)
            outcome.set_exception(error)
        finally:
            connections.close_all()
            slots.release()

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
