import sys
from pathlib import Path

import click

from lessonloop.core.errors import CouldNotRun


@click.command("scan")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(exists=True, path_type=Path))
@click.option("--all", "everywhere", is_flag=True, help="Read the sessions of every repository.")
@click.option("--jsonl", is_flag=True, help="Print each moment as a line of JSON, routine failures too.")
def command(paths: tuple[Path, ...], everywhere: bool, jsonl: bool) -> None:
    """Show what keeps going wrong in this repository's sessions, for free.

    Reads the given files and folders instead, if any; outside a repository, all of your sessions.
    It needs no model and no set-up, and sends and keeps nothing. What it prints is not redacted.
    """
    from lessonloop.core.terminal import count, warn
    from lessonloop.evidence import READABLE
    from lessonloop.scan import Survey, choose_files, json_lines, show_summary

    if paths and everywhere:
        raise click.UsageError("Give PATHs or --all, not both.")
    files, where = choose_files(paths, everywhere)
    survey = Survey(files)
    if jsonl:
        sys.stdout.buffer.writelines(json_lines(survey))
    else:
        show_summary(survey, where)
    for problem in survey.unreadable:
        warn(f"Skipped a file: {problem}")
    if survey.damaged:
        warn(f"Skipped {count(survey.damaged, 'damaged line')}.")
    if not survey.messages and any(file.size for file in survey.files):
        remedy = (
            f"Check that they are transcripts of {READABLE}; if so, a format changed: upgrade lessonloop."
        )
        raise CouldNotRun("No message was recognised in these files.", remedy)
