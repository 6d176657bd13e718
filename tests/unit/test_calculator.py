import pytest

from chat.tools import ToolError
from chat.tools.arithmetic import evaluate


@pytest.mark.parametrize(
    ("expression", "value"),
    [("1234*5678", 7006652), ("2^10", 1024), ("-7 // 2", -4), ("sqrt(16) ÷ 8", 0.5), ("round(pi, 2)", 3.14)],
)
def test_arithmetic(expression, value):
    assert evaluate(expression) == value


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("9**9**9", "too large"),
        ("0.5**-99999", "too large"),
        ("factorial(10**6)", "too large"),
        ("round(1, -10**9)", "too large"),
        ("1/0", "zero"),
        ("(-1)**0.5", "not defined"),
        ("__import__('os')", "Use only"),
        ("(1).real", "Use only"),
        ("'a' * 9", "Use only"),
        ("1 +", "not an arithmetic"),
        ("(" * 900, "not an arithmetic"),
        ("1+" * 600, "longer than"),
    ],
)
def test_refusals(expression, cause):
    with pytest.raises(ToolError, match=cause):
        evaluate(expression)
