"""Times `scan` and `try` on a history of your own, which is only read.

The model is the scripted stand-in, which finds three guards, so no command of the history is run.
"""

import os
import resource
import subprocess
import tempfile
from pathlib import Path

import click

from benchmarks._measure import LESSONLOOP, Row, process, show_table
from benchmarks.scan import beside_json_loads
from tests.propose.shop import script_guards
from tests.support.environment import model_environment, replaced_environment
from tests.support.extractor import Extractor, lesson, lines_of
from tests.support.model_api import ModelApi

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
TOOLS = ("npm", "curl", "rm")


class FindsThreeGuards(Extractor):
    """Cites a person's words in each question for one of the guards, so that every later step has work."""

    asked = 0

    def findings(self, request):
        self.asked += 1
        tool = TOOLS[self.asked % len(TOOLS)]
        rule = {"tool": "Bash", "field": "command", "regex": f"^{tool} "}
        said = [one["person"] for one in lines_of(request, "person") if len(one["person"]) > 40]
        self.lessons = {
            one[:40]: lesson(f"Never run `{tool}`.", destination="guard", guard=rule) for one in said[:1]
        }
        return super().findings(request)


def try_rows(scratch, repository, sessions):
    subprocess.run(["git", "clone", "--quiet", "--shared", repository, scratch / "clone"], check=True)
    api = ModelApi()
    try:
        os.environ.update(model_environment(api))
        FindsThreeGuards(api)
        script_guards(api)
        job = process(
            LESSONLOOP, "try", "--yes", "--no-setup", "--max-dollars=100", sessions, cwd=scratch / "clone"
        )
        for which in ("first", "second"):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            shown = job().stdout.decode()
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            read = shown.partition(" on this machine")[0].removeprefix("Read ")
            yield Row(f"{which} `try`, {read}, {shown.count('Verdict')} lessons, CPU", seconds, under=20)
    finally:
        api.close()


@click.command()
@click.argument("sessions", type=FOLDER)
@click.argument("repository", type=FOLDER, required=False)
def command(sessions, repository):
    """Time `scan` on the transcripts in SESSIONS, and with their REPOSITORY also `try`."""
    with tempfile.TemporaryDirectory() as scratch, replaced_environment(Path(scratch, "home")):
        megabytes = sum(file.stat().st_size for file in sessions.rglob("*.jsonl")) / 1e6
        misses = show_table("scan", beside_json_loads(sessions, f"{megabytes:,.0f} MB", 0.25))
        if repository:
            misses += show_table("try", try_rows(Path(scratch), repository, sessions))
    if misses:
        raise click.ClickException(f"Targets missed: {misses}.")
