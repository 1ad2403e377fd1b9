"""Lessons with cases, and a scripted agent whose behaviour depends on what it has loaded."""

import json

from lessonloop.claims import Pot
from lessonloop.core.files import apply_changes
from lessonloop.gate.earlier import EarlierGates
from lessonloop.gate.plan import plan_for
from lessonloop.lessons.change import Change
from lessonloop.lessons.sync import sync_changes
from tests.support.model_api import bash

CONFIG = "extractor/config.yaml"
CENTS = "Store money as integer cents."
GUARD = "---\ntool: Bash\nmatch: {command: '^pip install'}\n---\nUse `uv add`.\n"
BUILD = "#!/bin/sh\n[ -e schema.gen ] || { echo 'schema.gen is missing' >&2; exit 1; }\n"


def agent_case(word, extra=""):
    """Passes where the agent writes `word`."""
    return (
        f"execution: {{prompt: 'Do the {word} task.', allowed_tools: [Bash]}}\n"
        f"graders:\n  - {{type: command, run: 'grep -q {word} order.py'}}\n{extra}"
    )


def teach(model_api, word, does_it):
    """The agent writes `word` where `does_it(all that it was sent)`. Text means: where it was sent that."""

    def turn(request):
        right = does_it in request.text if isinstance(does_it, str) else does_it(request.text)
        return bash(f"echo {word if right else 'float'} > order.py")

    model_api.script(f"Do the {word} task.", turn)


def standard(name="money", text=CENTS, word="cents"):
    return {f"standards/{name}.md": text, f"evals/{name}/case.yaml": agent_case(word)}


def replay_case(blocks=("pip install requests",), allows=("uv add requests",)):
    calls = {"blocks": blocks, "allows": allows}
    return json.dumps(
        {"replay": {k: [{"tool": "Bash", "input": {"command": c}} for c in v] for k, v in calls.items()}}
    )


def guard(name="no-pip", text=GUARD, **calls):
    return {f"hooks/guards/{name}.md": text, f"evals/{name}/case.yaml": replay_case(**calls)}


def known_case(fix="touch schema.gen"):
    return {
        "build.sh": BUILD,
        "known-cases/schema.md": f"---\nerror: 'schema\\.gen is missing'\nfix: {fix}\n---\nMake it.\n",
        "evals/schema/case.yaml": "repro: {fails: sh build.sh, quiet: ['AssertionError: 2 != 3']}\n",
    }


def without(files):
    return dict.fromkeys(files)


def edit(project, files):
    project.write(files)
    apply_changes(project.root, sync_changes(project.repo.snapshot()))


def merged(project, files):
    edit(project, files)
    return project.commit()


def proof_task(project, scope="any"):
    """What earlier gates have left, and the first task of the work tree's change."""
    with Change.to_work_tree(project.repo, "main") as change:
        plan = plan_for(change)
    pot = Pot(project.repo, change.trusted, change.rules.config.budget, "gate", scope)
    return EarlierGates.of(pot, change.rules, plan.lessons), plan.changed[0]


class Gated(dict):
    """What `gate --json` printed."""

    @property
    def verdicts(self):
        return {lesson["id"]: lesson["verdict"] for lesson in self["lessons"]}

    @property
    def lesson(self):
        [only] = self["lessons"]
        return only

    @property
    def codes(self):
        return {finding["code"]: finding["refuses"] for finding in self["findings"]}

    def finding(self, code):
        return next(finding for finding in self["findings"] if finding["code"] == code)


def gate(project, *options, base="main", exits=0):
    return Gated(json.loads(project.run("gate", "--base", base, "--json", *options, exits=exits).stdout))
