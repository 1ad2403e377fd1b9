import sys
from pathlib import Path

import click

from lessonloop.core.errors import CouldNotRun


@click.command("scan")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(exists=True, path_type=Path))
@click.option("--jsonl", is_flag=True, help="Print each moment as a line of JSON.")
def command(paths: tuple[Path, ...], jsonl: bool) -> None:
    """Show what keeps going wrong in existing transcripts.

    Reads the given files and folders, or all of your Claude Code sessions. It needs no model and no set-up,
    and sends and stores nothing. What it prints is not redacted.
    """
    import msgspec

    from lessonloop.core.terminal import count, warn
    from lessonloop.evidence import SOURCES, files_under
    from lessonloop.scan import Survey, show_summary

    places = paths or [source.home() for source in SOURCES]
    survey = Survey(files_under(place for place in places if place.exists()))
    if not survey.files:
        cause = f"There are no transcripts in {', '.join(map(str, places))}."
        raise CouldNotRun(cause, "Name a folder that holds Claude Code's .jsonl files.")
    if jsonl:
        sys.stdout.buffer.writelines(msgspec.json.encode(moment) + b"\n" for moment in survey.moments())
    else:
        show_summary(survey)
    for problem in survey.unreadable:
        warn(f"Skipped a file: {problem}")
    if survey.damaged:
        warn(f"Skipped {count(survey.damaged, 'damaged line')}.")
    if not survey.messages and any(file.size for file in survey.files):
        remedy = "Check that they are Claude Code transcripts; if so, its format changed: upgrade lessonloop."
        raise CouldNotRun("No message was recognised in these files.", remedy)
