"""The same skills and cases under lessonloop and under `claude plugin eval`, with a scripted model."""

import contextlib
import json
import os
import subprocess
import sys

from benchmarks._measure import LESSONLOOP, Row, median_seconds, process
from lessonloop.core.layout import Layout
from lessonloop.core.text import slug
from lessonloop.lessons.registration import SETTINGS, hook_files, with_hooks
from tests.runner.cases import PROMPT, case, guard, known_case, lesson
from tests.support.environment import CLAUDE, model_environment
from tests.support.model_api import ModelApi, bash
from tests.support.project import Project

MODEL = "claude-sonnet-5-6"
DESCRIPTION = "Keeping prices in whole cents"
RIGHT, WRONG = bash("echo cents"), bash("echo float")
# None needs the shell to write: on the machine of our figures, their sandbox lets it write nowhere.
GRADERS = [
    {"name": "cents", "type": "tool_used", "tool": "Bash", "input_match": "cents"},
    {"name": "ended", "type": "regex", "pattern": "Done"},
    {"name": "tidy", "type": "file_exists", "path": "*.orig", "exists": False},
]
THEIRS = (CLAUDE, "plugin", "eval", ".", "--trust-plugin", "--no-publish", "--model", MODEL)
FEW, MANY = 2, 12


def rows(scratch):
    with contextlib.closing(ModelApi()) as api:
        os.environ.update(model_environment(api))
        yield from verdicts(scratch, api)
        api.script(PROMPT, RIGHT)
        yield from times(scratch)


def verdicts(scratch, api):
    agents = {
        "a skill that helps": lambda request: RIGHT if DESCRIPTION in request.text else WRONG,
        "a useless skill: the agent is right anyway": RIGHT,
        "a useless skill: the agent stays wrong": WRONG,
    }
    for name, turn in agents.items():
        project = plugin(scratch / slug(name), cases=1)  # the gate would only confirm an earlier proof
        api.script(PROMPT, turn)
        ours = subprocess.run(
            [LESSONLOOP, "gate", "--base", "main", "--json"], cwd=project.root, capture_output=True
        )
        [judged] = json.loads(ours.stdout)["lessons"]
        theirs = subprocess.run(their_command(scratch, "--json"), cwd=project.root, capture_output=True)
        [scored] = json.loads(theirs.stdout)["cases"]
        yield Row(
            name,
            f"exit {ours.returncode}, `{judged['verdict']}` in {judged['runs']} runs",
            against=f"`plugin eval`: exit {theirs.returncode}, delta {scored['aggregates']['delta']:g}",
        )


def times(scratch):
    """A run's time is what one more case adds to a whole process. Both tools run one case at a time."""
    bare = [plugin(scratch / f"bare-{cases}", cases) for cases in (FEW, MANY)]
    hooked = [plugin(scratch / f"hooked-{cases}", cases, hooks=True) for cases in (FEW, MANY)]
    ours = (sys.executable, "-m", "pytest", "-q", "evals")
    theirs = their_command(scratch, "--ablation", "none", "--runs", "1")
    jobs = [process(*ours, cwd=project.root) for project in (*bare, *hooked)]
    jobs += [process(*theirs, cwd=project.root) for project in bare]
    *totals, plain, plain_hooked = median_seconds(
        *jobs, plain_runs(bare[0]), plain_runs(hooked[0]), repeats=3
    )
    run, hooked_run, their_run = ((totals[at + 1] - totals[at]) / (MANY - FEW) for at in (0, 2, 4))
    yield Row("a run with one Bash call, sandboxed", run, "s", their_run, "`plugin eval`", max_ratio=0.5)
    yield Row("the same", run, "s", plain / MANY, "plain `claude -p`", max_ratio=1.25)
    yield Row("with both hooks", hooked_run, "s", plain_hooked / MANY, "plain, with them", max_ratio=1.25)
    yield Row(f"{MANY} runs, start-up included", totals[1], "s", totals[5], "`plugin eval`")


def plain_runs(project):
    one = process(
        CLAUDE, "-p", "--model", MODEL, "--allowedTools=Bash", stdin=PROMPT.encode(), cwd=project.root
    )
    return lambda: [one() for _ in range(MANY)]


def their_command(scratch, *options):
    return (*THEIRS, "--output-dir", scratch / "results", "--allow-tools", "Bash", *options)


def plugin(root, cases, hooks=False):
    """A repository that is also a plugin, with a new skill and its cases on a branch."""
    project = Project.create(root, {".claude-plugin/plugin.json": '{"name": "team", "version": "0.1.0"}'})
    project.git("switch", "--create", "change")
    project.write(lesson("skills/subject/SKILL.md", name="subject", description=DESCRIPTION))
    execution = {"prompt": PROMPT, "allowed_tools": ["Bash"]}
    for n in range(cases):
        folder = f"subject/case-{n}"
        project.write(
            case(folder, schema_version="1.1", name=f"case-{n}", execution=execution, graders=GRADERS)
        )
    if hooks:
        project.write(guard("pip") | known_case("build", fix="make") | hook_files(Layout()))
        project.write({SETTINGS: with_hooks(b"", Layout(), ("guard", "recall"))})
    project.run("sync")
    project.commit()
    return project
