"""Evaluates arithmetic by walking its syntax tree. Every step is bounded before it is taken."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from chat.tools.registry import ToolError

MAX_LENGTH = 1000
MAX_BITS = 4000

Number = int | float


def _power(base: Number, exponent: Number) -> Any:
    if abs(base) > 1 and exponent * math.log2(abs(base)) > MAX_BITS:
        raise OverflowError
    return base**exponent


def _factorial(number: int) -> int:
    if number > 500:
        raise OverflowError
    return math.factorial(number)


def _round(number: Number, digits: int = 0) -> Number:
    if abs(digits) > 1000:
        raise OverflowError
    return round(number, digits)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FROM_MATH = "sqrt exp log log2 log10 sin cos tan asin acos atan floor ceil degrees radians gcd"
FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(math, name) for name in _FROM_MATH.split()}
FUNCTIONS |= {"abs": abs, "min": min, "max": max, "round": _round, "factorial": _factorial, "ln": math.log}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_AS_TYPED = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-"})


def evaluate(expression: str) -> Number:
    if len(expression) > MAX_LENGTH:
        raise ToolError(f"The expression is longer than {MAX_LENGTH} characters.")
    try:
        return _value(ast.parse(expression.translate(_AS_TYPED).strip(), mode="eval").body)
    except ZeroDivisionError:
        raise ToolError("Division by zero.") from None
    except OverflowError:
        raise ToolError("The result is too large.") from None
    except (SyntaxError, RecursionError, MemoryError):
        raise ToolError("That is not an arithmetic expression.") from None
    except (ValueError, TypeError):
        raise ToolError("A function was given a value that it is not defined for.") from None


def _value(node: ast.expr) -> Number:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            result = number
        case ast.Name(id=name) if name in _CONSTANTS:
            result = _CONSTANTS[name]
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            result = _OPERATORS[type(sign)](_value(operand))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            result = _OPERATORS[type(sign)](_value(left), _value(right))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
            result = FUNCTIONS[name](*map(_value, arguments))
        case _:
            raise ToolError(f"Use only numbers, + - * / // % **, pi, e and {', '.join(FUNCTIONS)}.")
    if isinstance(result, complex):
        raise ValueError
    if _is_too_large(result):
        raise OverflowError
    return result


def _is_too_large(number: Number) -> bool:
    if isinstance(number, int):
        return number.bit_length() > MAX_BITS
    return not math.isfinite(number)
