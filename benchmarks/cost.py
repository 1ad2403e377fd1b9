"""What a gate costs: the real client in the sandbox, and a stand-in that counts tokens by size."""

import contextlib
import json
import os
import shutil
import subprocess

from benchmarks._measure import LESSONLOOP, Row
from tests.gate.lessons import CONFIG
from tests.support.environment import model_environment
from tests.support.meter import Meter, billed
from tests.support.model_api import ModelApi, Use, bash
from tests.support.project import Project

HALF_OF_THE_FIRST_RELEASE = 3.32 / 2
LESSON = "standards/order.md"
RELATED = ("invoice", "refund", "receipt", "discount", "payout")
SOURCES = {
    f"src/part_{part}.py": "".join(
        f"total_{part}_{line:03} = add(total_{part}_{line - 1:03}, item)  # step {line:03}\n"
        for line in range(1, 180)
    )
    for part in range(9)
}

# In each the agent does the same: it checks, or skips the check, halfway, and writes its result at the end.
GRADERS = {
    "a file decides, at the last turn": {"type": "command", "run": "grep -q cents order.py"},
    "a forbidden call decides a failure halfway": {
        "type": "tool_used",
        "tool": "Bash",
        "input_match": "skip-check",
        "min": 0,
        "max": 0,
    },
    "the order of two calls decides every run halfway": {
        "type": "tool_order",
        "before": {"tool": "Bash", "input_match": "run-check"},
        "after": {"tool": "Bash", "input_match": "go-on"},
    },
}
AT_THE_END = next(iter(GRADERS.values()))


def rows(scratch):
    if not shutil.which("bwrap"):
        yield Row("every row", "needs bubblewrap")
        return
    for number, (when, grader) in enumerate(GRADERS.items()):
        with shop(scratch / f"related-{number}", "claude-sonnet-5-6", 20, grader, RELATED) as (project, api):
            first = push(project, api, f"a 20-turn proof and five related cases; {when}")
            first.at_most = HALF_OF_THE_FIRST_RELEASE
            yield first
            project.commit({LESSON: "---\nevidence: {sessions: 3}\n---\n" + project.read(LESSON)})
            yield push(project, api, "a second push, which changes only the lesson's evidence")
            project.commit({"README.md": "# The shop\n"})
            yield push(project, api, "a third push, which changes another file")
    for model, turns in (("sonnet-5-6", 20), ("opus-5-6", 10), ("opus-5-6", 20), ("sonnet-5-5", 10)):
        with shop(scratch / f"{model}-{turns}", f"claude-{model}", turns, AT_THE_END) as (project, api):
            yield push(project, api, f"a {turns}-turn proof alone, on {model}")


def push(project, api, what):
    """One gate, and what it booked beside what the stand-in's answers cost."""
    api.requests.clear()
    command = [LESSONLOOP, "gate", "--base", "main", "--json"]
    report = json.loads(subprocess.run(command, cwd=project.root, capture_output=True).stdout)
    verdicts = ", ".join(sorted({lesson["verdict"] for lesson in report["lessons"]}))
    if any(finding["code"] == "related-not-run" for finding in report["findings"]):
        verdicts += ", with related cases left out"
    turns = sum(not request.schema for request in api.requests)
    return Row(
        f"{what}: {verdicts}, {turns} turns", report["dollars"], "$", billed(api.requests), "list price"
    )


@contextlib.contextmanager
def shop(root, model, turns, grader, related=()):
    """A branch that adds one standard to a repository that has the `related` ones."""
    project = Project.create(root, SOURCES | {CONFIG: json.dumps({"models": {"agent": model}})})
    with contextlib.closing(ModelApi()) as api:
        api.usage = Meter()
        os.environ.update(model_environment(api), CI="true")  # or each gate would be a rehearsal
        for name in related:
            add_lesson(project, api, name, turns, grader)
        project.git("switch", "--create", "money")
        add_lesson(project, api, "order", turns, grader)
        yield project, api


def add_lesson(project, api, name, turns, grader):
    advice, prompt = f"Hold the money of each {name} in integer cents.", f"Add a total to the {name}."
    case = {"execution": {"prompt": prompt, "max_turns": 25}, "graders": [grader]}
    project.write({f"standards/{name}.md": advice, f"evals/{name}/case.yaml": json.dumps(case)})
    subprocess.run([LESSONLOOP, "sync"], cwd=project.root, capture_output=True, check=True)
    project.commit()

    def by_the_lesson(right, wrong):
        return lambda request: bash(right if advice in request.text else wrong)

    steps = []
    for path in SOURCES:
        steps += Use("Read", {"file_path": f"/box/project/{path}"}), bash(f"wc -l {path}")
    steps = steps[: turns - 2]
    halfway = turns // 4 * 2 - 1  # in place of a `wc`
    steps[halfway] = by_the_lesson("true run-check; true go-on", "true skip-check; true go-on")
    api.script(prompt, *steps, by_the_lesson("echo cents >order.py", "echo float >order.py"), "Done.")
