"""The report as one page, which needs no script and no network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lessonloop.core.errors import WrongUsage
from lessonloop.core.files import write_atomically
from lessonloop.core.terminal import printable, say
from lessonloop.report import charts, words
from lessonloop.report.model import Report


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
    templates.globals |= {"words": words, "charts": charts}
    weekly = {
        "corrections": {week.monday: week.corrections.per_session for week in report.weeks},
        "failures": {week.monday: week.failures.per_session for week in report.weeks},
    }
    mondays = [week.monday for week in report.weeks]
    return printable(
        templates.get_template("page.html").render(report=report, weekly=weekly, mondays=mondays)
    )
