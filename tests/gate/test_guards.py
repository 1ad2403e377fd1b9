"""What the gate makes of a guard's or a known case's patterns, and of a guard that requires a step."""

import json

import pytest

from tests.gate.lessons import edit, gate, guard
from tests.support.hooks import LINT_FIRST

EDIT = {"tool": "Edit", "input": {"file_path": "src/app.py"}}


def bash(command, **more):
    return {"tool": "Bash", "input": {"command": command}, **more}


LINT = bash("make lint")


def commit(*after):
    return bash("git commit -m x", after=after)


def lint_first(blocks, allows):
    case = json.dumps({"replay": {"blocks": blocks, "allows": allows}})
    return {"hooks/guards/lint-first.md": LINT_FIRST, "evals/lint-first/case.yaml": case}


def denying(pattern, *blocks):
    return guard("subject", f"---\ntool: Bash\nmatch: {{command: '{pattern}'}}\n---\nNo.\n", blocks=blocks)


def test_sequences_prove_a_guard_that_requires_a_step(shop):
    blocks = [
        commit(),
        commit(LINT, EDIT),
        commit(EDIT, LINT | {"fails": True}),
        commit(LINT, bash("sed -i s/a/b/ app.py")),
        bash("make lint; git commit"),
    ]
    allows = [commit(EDIT, LINT, bash("git add -A")), bash("make lint && git commit", after=[EDIT])]
    edit(shop, lint_first(blocks, allows))
    assert gate(shop).verdicts == {"lint-first": "proven"}


@pytest.mark.parametrize(
    ("blocks", "allows", "said"),
    [
        ([commit(EDIT)], [commit(EDIT, LINT)], "an edit undoes the step"),
        ([commit(LINT | {"fails": True}, EDIT)], [commit(EDIT, LINT)], "an edit undoes the step"),
        ([commit(LINT, EDIT)], [commit(LINT)], "lifts the denial"),
        ([commit(LINT, EDIT)], [bash("ls", after=[EDIT, LINT])], "lifts the denial"),
        ([commit(LINT, EDIT)], [commit(EDIT, bash("make lint || true"))], "(after Edit: src/app.py, then"),
    ],
)
def test_a_case_must_show_both_sides_of_the_step(shop, blocks, allows, said):
    edit(shop, lint_first(blocks, allows))
    assert said in json.dumps(gate(shop, exits=1).lesson)


@pytest.mark.parametrize(
    ("pattern", "blocked"),
    [
        (r"^docker\s+.*\s+--privileged", "docker run --privileged x"),
        (r"^git\s+push\s+.*--force.*\s+main", "git push --force origin main"),
    ],
)
def test_a_pattern_with_several_repeats_is_proven(shop, pattern, blocked):
    edit(shop, denying(pattern, blocked))
    assert gate(shop).verdicts == {"subject": "proven"}


def test_a_pattern_that_can_hang_is_refused(shop):
    edit(shop, denying(r"(\S+ *)*x", "pip install x"))
    assert "can hang" in json.dumps(gate(shop, exits=1).lesson)
