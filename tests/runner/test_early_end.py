"""A run ends once its result is certain, and that result is the one of the whole run."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.lessons.case import CallPattern, Regex, ToolOrder, ToolUsed
from lessonloop.runner.grading import Grading
from lessonloop.runner.journal import Journal
from lessonloop.runner.trace import Trace, TracedCall
from tests.gate.lessons import CONFIG, edit, gate
from tests.runner.cases import ADVICE, PROMPT, agent, command, guard, standard
from tests.support.model_api import Use, bash

NO_PIP = {"type": "tool_used", "tool": "Bash", "input_match": "pip install", "min": 0, "max": 0}
UV = {"type": "tool_used", "tool": "Bash", "input_match": "uv add"}
SERVER = Use("Bash", {"command": "sleep 600", "run_in_background": True})
PIP_CALL, UV_CALL, OTHER = bash("pip install --help"), bash("true uv add"), bash("true")


def test_the_gate_stops_the_agent_and_run_shows_all(project, model_api):
    project.commit({CONFIG: "models: {backend: none}"})
    edit(project, standard() | agent(NO_PIP))
    model_api.script(PROMPT, lambda ask: "No." if ADVICE in ask.text else bash("true pip install"), OTHER)
    assert gate(project, "--no-sandbox").verdicts == {"subject": "proven"}
    assert len(model_api.requests) == 6
    assert "Agent: Done." in project.run("run", "subject", "--without", "--no-sandbox", exits=1).stdout


@pytest.mark.parametrize(
    ("files", "turns", "outcome", "paid"),
    [
        (standard() | agent(UV), [[SERVER, UV_CALL]], "pass", 1),
        (standard() | agent(UV, command("false")), [UV_CALL], "fail", 2),
        (standard() | agent(UV, NO_PIP), [UV_CALL, bash("true pip install")], "fail", 2),
        (guard() | agent(NO_PIP), [PIP_CALL], "pass", 2),
        (
            standard() | agent({"type": "tool_used", "tool": "Read"}),
            [Use("Read", {"file_path": "/box/project/standards/subject.md"})],
            "fail",
            2,
        ),
        (
            standard() | agent({"type": "regex", "target": "trace", "pattern": "whole cents"}),
            [bash("cat standards/*")],
            "fail",
            2,
        ),
    ],
    ids=["passed", "file", "undone", "denied", "reads the lesson", "prints the lesson"],
)
def test_only_what_graders_would_see_at_the_end_decides(bench, model_api, files, turns, outcome, paid):
    model_api.script(PROMPT, *turns)
    run = bench.run(files)
    assert (run.outcome, len(model_api.requests)) == (outcome, paid), run.detail


def test_a_subagents_call_counts_in_its_place(bench, model_api):
    task = {"description": "Add", "prompt": "Add it.", "run_in_background": False}
    model_api.script(PROMPT, Use("Agent", task), bash("true commit"), OTHER)
    model_api.script("Add it.", UV_CALL)
    before, after = ({"tool": "Bash", "input_match": words} for words in ("uv add", "commit"))
    order = {"type": "tool_order", "before": before, "after": after}
    run = bench.run(standard() | agent(order, execution={"allowed_tools": ["Agent", "Bash"]}))
    assert (run.outcome, len(model_api.requests)) == ("pass", 4), run.detail


WORDS = st.sampled_from(["lint", "test", "lint && test", "test; lint", "echo lint", "git commit -m test"])
CALLS = st.builds(
    TracedCall, st.just("Bash"), st.fixed_dictionaries({"command": WORDS}), WORDS, st.booleans()
)
PATTERNS = st.sampled_from(
    [
        "lint",
        r"lint\b",
        "lint.*test",
        r"test\W*$",
        r"lint\W*\Z",
        "lint(?!.*test)",
        "lint[^t]*+(?<=})",
        "^.{90}",
    ]
)
GRADERS = st.one_of(
    st.builds(
        ToolUsed, st.just("Bash"), st.just("lint"), min=st.integers(0, 1), max=st.none() | st.integers(1, 2)
    ),
    st.builds(ToolOrder, *(st.just(CallPattern("Bash", word)) for word in ("lint", "test"))),
    st.builds(
        Regex,
        PATTERNS,
        st.sampled_from(["trace", "trace", "last_message"]),
        st.just("s"),
        st.sampled_from(["contains", "not_contains", "count:0", "count:2"]),
    ),
)


@given(st.lists(CALLS | WORDS, min_size=2, max_size=6), st.lists(GRADERS, min_size=8, max_size=8))
def test_a_certain_result_holds_whatever_follows(steps, graders):
    matcher = SimpleNamespace(counts=lambda pattern, texts: [len(pattern.findall(text)) for text in texts])
    gradings = [
        Grading(SimpleNamespace(journal=Journal()), Trace(steps[:end]), (), matcher)
        for end in range(1, len(steps) + 1)
    ]
    for grader in graders:
        passes = gradings[-1].first_failure([grader]) is None
        assert {grading.certain_result(grader) for grading in gradings} <= {None, passes}
