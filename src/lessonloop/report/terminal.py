"""The report in a terminal."""

import os
import sys
from collections.abc import Iterable, Sequence

import click
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from lessonloop.core.terminal import printable
from lessonloop.report import words
from lessonloop.report.model import LessonRecord, Rate, Report

_PIPE_WIDTH = 160
_COLOURS = {"fewer": "green", "down": "green", "recurs": "red", "up": "red"}

_Cell = str | Text


class _Screen:
    """Prints headings, lines and tables. It takes all text as text, never as markup."""

    def __init__(self) -> None:
        self._console = Console(
            width=None if sys.stdout.isatty() else _PIPE_WIDTH,
            color_system=None if os.environ.get("NO_COLOR") else "auto",
        )

    def heading(self, text: str) -> None:
        self._print(_text(f"\n{text}", "bold"), 0)

    def line(self, text: str, style: str = "") -> None:
        self._print(_text(text, style))

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[_Cell]]) -> None:
        columns = (Column(header, overflow="fold") for header in headers)
        table = Table(*columns, box=None, pad_edge=False, header_style="dim", show_header=any(headers))
        for row in rows:
            table.add_row(*(cell if isinstance(cell, Text) else _text(cell) for cell in row))
        self._print(table)

    def _print(self, part: Text | Table, indent: int = 2) -> None:
        """Print a part indented, without the spaces that rich fills lines up with."""
        with self._console.capture() as shown:
            self._console.print(Padding.indent(part, indent))
        for line in shown.get().splitlines():
            click.echo(line.rstrip())


def show(report: Report) -> None:
    screen = _Screen()
    screen.heading(report.repository)
    screen.line(words.basis(report))
    for missing in report.missing:
        screen.line(f"Missing. {missing}", "yellow")
    for section in (_show_rates, _show_themes, _show_lessons, _show_costs, _show_trust):
        section(screen, report)


def _show_rates(screen: _Screen, report: Report) -> None:
    screen.heading("Per session")
    rows = (
        (
            w.measure,
            f"{w.days} days",
            words.per_session(w.now),
            _text(words.change(w), _COLOURS.get(w.trend, "")),
        )
        for w in report.windows
    )
    screen.table([""] * 4, rows)
    if report.has_trend:
        screen.line("By week, oldest first:", "dim")
        screen.line(f"corrections {_series(week.corrections for week in report.weeks)}")
        screen.line(f"failures    {_series(week.failures for week in report.weeks)}")
    else:
        screen.line(words.NO_TREND, "dim")


def _series(rates: Iterable[Rate]) -> str:
    return " ".join(f"{words.per_session(rate):>4}" for rate in rates)


def _show_themes(screen: _Screen, report: Report) -> None:
    screen.heading("Recurring themes")
    if report.themes:
        rows = ((str(t.sessions), str(t.people), t.state, t.summary) for t in report.themes)
        screen.table(["sessions", "people", "state", "theme"], rows)
    else:
        screen.line("Not known." if report.themes is None else words.NO_THEMES, "dim")


def _show_lessons(screen: _Screen, report: Report) -> None:
    screen.heading("Lessons")
    if not report.lessons:
        screen.line(words.NO_LESSONS, "dim")
        return
    screen.table(["lesson", "evidence", "repeats", "effect"], map(_lesson_row, report.lessons))
    for lesson in report.lessons:
        if lesson.audit:
            screen.line(f"{lesson.id}: {words.audit(lesson.audit)}", "red" if lesson.audit.flags else "")
    screen.line(f"{words.REPEATS} {words.HISTORY}", "dim")


def _lesson_row(lesson: LessonRecord) -> Sequence[_Cell]:
    """Return a lesson's cells, of two lines each so that the row fits 80 columns."""
    return (
        _text(lesson.id, "bold") + _text(f"\n{lesson.destination}", "not bold dim"),
        words.evidence(lesson).replace(", ", "\n"),
        f"before {words.repeats(lesson.before)}\nafter  {words.repeats(lesson.after)}"
        + words.in_review(lesson, "\nand    "),
        Text.assemble(
            (words.EFFECTS[lesson.effect], _COLOURS.get(lesson.effect, "")), "\n", words.fired(lesson)
        ),
    )


def _show_costs(screen: _Screen, report: Report) -> None:
    screen.heading("From captured to merged")
    screen.table(["", ""], ((stage, words.number(total)) for stage, total in words.stages(report).items()))
    screen.line(words.stages_note(report), "dim")
    screen.heading("Review time")
    screen.line(words.review(report.review))
    screen.heading("Model spend")
    screen.line(words.spend(report.spend))
    screen.heading("Always loaded")
    screen.line(words.context(report))


def _show_trust(screen: _Screen, report: Report) -> None:
    screen.heading("Trust record")
    if report.trust is None:
        screen.line("Not known.", "dim")
        return
    rows = (
        (r.destination, *map(str, (r.unedited, r.edited, r.rejected, r.reverted)), words.evals(r))
        for r in report.trust
    )
    screen.table(["", "unedited", "edited", "rejected", "reverted", "evals"], rows)
    screen.heading("Lighter review")
    screen.table(["", ""], ((record.destination, words.standing(record)) for record in report.trust))
    screen.line(words.criteria(report), "dim")


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
