"""Bar charts as numbers for an SVG template, since the pages allow no inline style and need no script."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

WIDTH, HEIGHT = 480, 130


@dataclass(frozen=True)
class Bar:
    series: int
    box: str  # a path
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    series: list[str]
    bars: list[Bar]
    top: str
    first: date
    last: date


def by_day(
    title: str, days: list[date], series: dict[str, dict[date, float | None]], show: Callable[[float], str]
) -> Chart:
    values = [value for points in series.values() for value in points.values() if value]
    high, low = max([0, *values]), min([0, *values])
    scale, slot = HEIGHT / ((high - low) or 1), WIDTH / len(days)
    width = slot * 0.8 / len(series)
    bars = [
        Bar(
            s,
            f"M{n * slot + s * width:.1f} {high * scale:.1f}h{width:.1f}v{-value * scale:.1f}h{-width:.1f}z",
            f"{day}, {name}: {show(value)}",
        )
        for s, (name, points) in enumerate(series.items())
        for n, day in enumerate(days)
        if (value := points.get(day))
    ]
    return Chart(title, list(series), bars, show(high), days[0], days[-1])
