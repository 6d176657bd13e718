"""Makes a tool of a typed Python function."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Annotated, Any, TypeVar, get_type_hints, overload

from django.db import connections

from chat.tools import registry
from chat.tools.registry import Caller, Tool, ToolError
from memory.parts import Json, canonical

F = TypeVar("F", bound=Callable[..., Any])

THREADS_PER_TOOL = 64


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str = "") -> Callable[[F], F]: ...
def tool(function: F | None = None, /, *, name: str = "") -> F | Callable[[F], F]:
    """Register a function, sync or async. Its docstring and signature are what the model is told."""

    def register(function: F) -> F:
        made = _make(function, name or function.__name__)
        if registry.functions.setdefault(made.name, made) is not made:
            raise ValueError(f"two tools are named {made.name}")
        return function

    return register(function) if function else register


def _make(function: Callable[..., Any], name: str) -> Tool:
    from pydantic import ConfigDict, Field, ValidationError, create_model
    from pydantic.fields import FieldInfo
    from pydantic_core import to_jsonable_python

    hints, parameters = get_type_hints(function, include_extras=True), inspect.signature(function).parameters
    if untyped := [key for key in parameters if key not in hints]:
        raise TypeError(f"the tool {name} needs a type for its parameter {untyped[0]}")
    from_rawi = [key for key in parameters if hints[key] is Caller]

    def field(hint: Any, given: inspect.Parameter) -> Any:
        if isinstance(given.default, FieldInfo):
            return Annotated[hint, given.default, Field(alias=given.name)]
        return hint, Field(... if given.default is given.empty else given.default, alias=given.name)

    # Aliased, so that a parameter may be called `json` or `schema` without shadowing the model's own names.
    fields: dict[str, Any] = {
        f"p_{key}": field(hints[key], given) for key, given in parameters.items() if key not in from_rawi
    }
    model = create_model(name, __config__=ConfigDict(extra="ignore"), **fields)
    slots = threading.BoundedSemaphore(THREADS_PER_TOOL)

    async def run(caller: Caller, arguments: Json) -> Any:
        try:
            values = {key.removeprefix("p_"): value for key, value in model.model_validate(arguments)}
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            raise ToolError(f"Bad arguments. {'; '.join(faults)}") from error
        values |= dict.fromkeys(from_rawi, caller)
        if inspect.iscoroutinefunction(function):
            result = await function(**values)
        else:
            result = await _in_own_thread(lambda: function(**values), slots)
        # Cleaned first, because pydantic cannot encode a lone surrogate.
        return to_jsonable_python(canonical(result), fallback=str)

    schema = model.model_json_schema()
    for titled in (schema, *schema["properties"].values()):
        titled.pop("title", None)
    return Tool(name, inspect.getdoc(function) or "", schema, run)


async def _in_own_thread(work: Callable[[], Any], slots: threading.BoundedSemaphore) -> Any:
    """A thread cannot be killed, so a hung one is abandoned. With no shared pool, it holds up only its own tool."""
    if not slots.acquire(blocking=False):
        raise ToolError("The tool is busy with too many other calls.")
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            exits = not isinstance(error, Exception) or isinstance(error, StopIteration)
            outcome.set_exception(RuntimeError(type(error).__name__) if exits else error)
        finally:
            connections.close_all()
            slots.release()

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
