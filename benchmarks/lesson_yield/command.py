"""`python -m benchmarks yield`: its options, and the order of its steps."""

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from benchmarks._measure import show_table
from benchmarks.lesson_yield import history, report
from benchmarks.lesson_yield.labels import ASKER, Unlabelled, label
from benchmarks.lesson_yield.machine import StepFailed
from benchmarks.lesson_yield.model import ReplayApi, open_api
from benchmarks.lesson_yield.team import COULD_NOT_RUN, Team
from tests.support.environment import replaced_environment

MISSED = 1

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_NEW_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


def _numbers(context, option, text):
    if text is None:
        return None
    spans = [re.fullmatch(r"(\d+)(?:-(\d+))?", part.strip()) for part in text.split(",")]
    if not all(spans):
        raise click.BadParameter("write it as 3,22-27.")
    return {number for span in spans for number in range(int(span[1]), int(span[2] or span[1]) + 1)}


@click.command()
@click.argument("transcripts", type=_FOLDER)
@click.argument("repository", type=_FOLDER)
@click.argument("known", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--answers", type=_NEW_FOLDER, help="For requests and answers. Default: `answers` beside TRANSCRIPTS."
)
@click.option("--wait", is_flag=True, help="Print each new request's path, and wait for its answer.")
@click.option(
    "--lessons", metavar="3,22-27", callback=_numbers, help="Default: those with a place in TRANSCRIPTS."
)
@click.option("--commit", default="HEAD", help="Of REPOSITORY. Default: the newest of its default branch.")
@click.option(
    "--days", type=click.IntRange(1), default=30, show_default=True, help="The most days of `extract`."
)
@click.option("--agent-runs", is_flag=True, help="Also run the cases that need an agent.")
@click.option(
    "--keep", type=_NEW_FOLDER, help="Build the scratch team in this new folder, and leave it there."
)
def command(transcripts, repository, known, answers, wait, lessons, commit, days, agent_runs, keep):
    """Run the loop on a team's history, and show how far each known lesson gets."""
    sessions = history.find_sessions(transcripts)
    if not sessions:
        raise click.UsageError(f"There is no .jsonl file in {transcripts}.")
    if keep and keep.exists() and any(keep.iterdir()):
        raise click.UsageError(f"{keep} is not empty. Name a new folder for --keep.")
    known = _choose(history.read_known(known, sessions), lessons)
    people = history.by_person(sessions)
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        stack.enter_context(replaced_environment(folder / "benchmark"))
        model = stack.enter_context(open_api(answers or transcripts.parent / "answers", wait))
        team = Team(folder, model)
        try:
            commit = team.set_up(repository, commit)
        except StepFailed as failure:
            click.echo(f"The scratch team could not be set up. {failure}", err=True)
            raise click.exceptions.Exit(COULD_NOT_RUN) from None
        records = team.run(people, days, agent_runs)
        print(f"Sessions: {len(sessions):,}. Laptops: {len(people)}. Commit: {commit[:8]}.")
        raise click.exceptions.Exit(_score(model, records, known))


def _choose(listed, numbers):
    if not listed:
        raise click.UsageError("KNOWN has no table with the columns #, Lesson and Place.")
    if missing := (numbers or set()) - {lesson.number for lesson in listed}:
        raise click.UsageError(f"KNOWN has no lesson {min(missing)}.")
    if chosen := [lesson for lesson in listed if (lesson.number in numbers if numbers else lesson.places)]:
        return chosen
    raise click.UsageError("No known lesson has a place in TRANSCRIPTS. Pick some with --lessons.")


def _score(model, records, known):
    is_replayed = isinstance(model, ReplayApi)
    try:
        labels = label(model, records, known)
    except Unlabelled as problem:
        labels = None
        records.outages.append(f"{ASKER}: {problem}")
    report.show_funnel(records)
    if labels:
        report.show_known(records, known, labels)
    report.show_drafted(records, labels)
    misses = show_table("Targets", report.target_rows(records, known, labels, is_replayed))
    if records.outages:
        print("\n### Could not run\n", *(f"- {outage}" for outage in records.outages), sep="\n")
    if is_replayed:
        _show_requests(model)
    return COULD_NOT_RUN if records.outages else MISSED if misses else 0


def _show_requests(api):
    print(f"\n### Requests\n\nReplayed: {len(api.replayed):,}. Open: {len(api.answers.open):,}.")
    if api.too_long:
        print(
            f"Answers that are probably longer than the live API would have allowed: {len(api.too_long):,}."
        )
    for path, (asker, problem) in api.answers.open.items():
        print(f"- {path} ({asker}) {problem}".rstrip())
    if api.answers.open:
        print("\nAnswer those of the earliest step and run this again: later steps' requests depend on them.")
