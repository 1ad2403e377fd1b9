"""The report as one page with charts, which needs no script and no network."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lessonloop.core.errors import WrongUsage
from lessonloop.core.files import write_atomically
from lessonloop.core.terminal import printable, say
from lessonloop.report import words
from lessonloop.report.model import Report

_GRID_LINES = 4


@dataclass(frozen=True)
class Point:
    """A week's value, placed in percent of the chart's width and height."""

    x: float
    y: float
    day: date
    value: float


@dataclass(frozen=True)
class Plot:
    """A chart's axes: a column for each week, and a scale from zero to a round number."""

    days: Sequence[date]
    step: float

    @classmethod
    def of(cls, days: Sequence[date], highest: float) -> "Plot":
        least = (highest or 1) / _GRID_LINES
        power = 10.0 ** math.floor(math.log10(least))
        return cls(
            days, next(power * n for n in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15) if power * n >= least)
        )

    @property
    def column(self) -> float:
        return 100 / len(self.days)

    def x(self, day: date) -> float:
        return round((self.days.index(day) + 0.5) * self.column, 2)

    def y(self, value: float) -> float:
        return round(100 - 100 * value / (self.step * _GRID_LINES), 2)

    def grid(self) -> list[tuple[float, str]]:
        return [(self.y(self.step * n), f"{self.step * n:,g}") for n in range(_GRID_LINES + 1)]

    def points(self, values: Mapping[date, float | None]) -> list[Point]:
        known = ((day, values.get(day)) for day in self.days)
        return [Point(self.x(day), self.y(value), day, value) for day, value in known if value is not None]

    def segments(self, values: Mapping[date, float | None]) -> list[tuple[Point, Point]]:
        """Return the lines between neighbouring weeks. None crosses a week without a value."""
        return [(one, two) for one, two in pairwise(self.points(values)) if (two.day - one.day).days == 7]


def write_page(report: Report, path: Path) -> None:
    if path.exists() and not path.is_file():  # such as /dev/null, which the page would replace
        raise WrongUsage(f"{path} is not a regular file.", "Name one, such as report.html.")
    write_atomically(path, _page(report).encode())
    say(f"Wrote {path}")


def _page(report: Report) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"words": words, "Plot": Plot, "log_width": _log_width}
    weekly = {
        "corrections": {week.monday: week.corrections.per_session for week in report.weeks},
        "failures": {week.monday: week.failures.per_session for week in report.weeks},
    }
    mondays = [week.monday for week in report.weeks]
    return printable(
        templates.get_template("page.html").render(report=report, weekly=weekly, mondays=mondays)
    )


def _log_width(value: int, widest: int) -> float:
    """Return a funnel bar's width in percent, on a log scale, since the funnel narrows a hundredfold."""
    return round(100 * math.log1p(value) / math.log1p(widest), 1) if value else 0
