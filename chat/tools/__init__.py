"""Tools that agents can call. An operator's module needs only `tool`, `Caller` and `ToolError`: see docs/tools.md."""

from chat.tools.functions import tool
from chat.tools.registry import Caller, ToolError

__all__ = ["Caller", "ToolError", "tool"]
