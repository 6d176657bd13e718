"""Bar charts as numbers for an SVG template, since the pages allow no inline style and need no script."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

WIDTH = 480
HEIGHT = 130


@dataclass(frozen=True)
class Bar:
    series: int
    box: str  # an SVG path
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    series: list[str]
    bars: list[Bar]
    top: str
    first: date
    last: date
    view_box: str = f"0 0 {WIDTH} {HEIGHT}"


Series = dict[date, float | None]


def by_day(title: str, days: list[date], series: dict[str, Series], show: Callable[[float], str]) -> Chart:
    """Lay out one bar for each day of each series. `show` writes a value as text."""
    values = [value for points in series.values() for value in points.values() if value]
    highest = max([0, *values])
    lowest = min([0, *values])
    scale = HEIGHT / ((highest - lowest) or 1)
    baseline = highest * scale
    day_width = WIDTH / len(days)
    bar_width = day_width * 0.8 / len(series)
    bars = []
    for series_number, (name, points) in enumerate(series.items()):
        for day_number, day in enumerate(days):
            if value := points.get(day):
                left = day_number * day_width + series_number * bar_width
                path = f"M{left:.1f} {baseline:.1f}h{bar_width:.1f}v{-value * scale:.1f}h{-bar_width:.1f}z"
                bars.append(Bar(series_number, path, f"{day}, {name}: {show(value)}"))
    return Chart(title, list(series), bars, top=show(highest), first=days[0], last=days[-1])
