"""Numbers as pages and the admin show them. A template's missing value arrives as "", and is shown as a dash."""

from chat import limits

UNKNOWN = "–"
SMALLEST_AMOUNT = 0.0001


def dollars(amount: float | None) -> str:
    if not isinstance(amount, int | float):
        return UNKNOWN
    sign = "−" if amount < 0 else ""
    size = abs(amount)
    if size == 0 or size >= 0.1:
        return f"{sign}${size:,.2f}"
    if size >= SMALLEST_AMOUNT:
        return f"{sign}${size:.4f}"
    return f"{sign}<${SMALLEST_AMOUNT}"


def count(number: float | None) -> str:
    return f"{number:,.0f}" if isinstance(number, int | float) else UNKNOWN


def share_of(part: float | None, whole: float | None) -> str:
    return f"{part / whole:.0%}" if isinstance(part, int | float) and whole else UNKNOWN


def megabytes(size: int) -> int:
    return size // limits.MB


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f}"
