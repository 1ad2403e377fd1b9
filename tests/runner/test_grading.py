import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.core.errors import BadFile
from lessonloop.lessons.case import parse_case
from lessonloop.runner.trace import TraceReader
from tests.runner.cases import ADVICE, PROMPT, agent, guard, known_case, repro, standard
from tests.support.model_api import Error, Use, bash

ORDER = {"source": "file", "path": "src/order.py"}
JUDGED = {"type": "llm", "criteria": "Prices are integers.", "focus": "trace"}
WORK = "mkdir src; printf 'price: int\\r\\ntax: int\\r\\n' >src/order.py; echo Added a price"


def test_graders_of_files_and_text(bench):
    expected = [
        ({"type": "regex", "pattern": "added", "flags": "i"}, "pass"),
        ({"type": "regex", "pattern": "added"}, "fail"),
        ({"type": "regex", "pattern": "int$", "flags": "m", "target": ORDER, "match": "count:2"}, "pass"),
        ({"type": "regex", "pattern": "int", "target": ORDER, "match": "count:1"}, "fail"),
        ({"type": "regex", "pattern": r"(?<kind>int)\ntax: \k<kind>", "target": ORDER}, "pass"),
        ({"type": "regex", "pattern": "float", "target": ORDER, "match": "not_contains"}, "pass"),
        (
            {"type": "regex", "pattern": "x", "target": ORDER | {"path": "no"}, "match": "not_contains"},
            "fail",
        ),
        ({"type": "regex", "pattern": "README", "target": "files"}, "fail"),
        ({"type": "file_exists", "path": "README.md"}, "pass"),
        ({"type": "file_exists", "path": "src/order.py", "exists": False}, "fail"),
        ({"type": "file_exists", "path": "**/*.py"}, "pass"),
        ({"type": "file_exists", "path": "*.py"}, "fail"),
        ({"type": "file_exists", "path": "*.md", "exists": False}, "pass"),
        ({"type": "command", "run": 'sh "$CASE_DIR/check.sh"'}, "pass"),
    ]
    for n, (grader, _) in enumerate(expected):
        bench.project.write(
            known_case(f"n{n}", f"part{n}: No such", instead="bash work.sh") | {"work.sh": WORK}
        )
        bench.project.write(repro(f"cat part{n}", lesson_id=f"n{n}", graders=[grader]))
        bench.project.write({f"evals/n{n}/check.sh": b"test -e src/order.py\r\n"})
    with bench.open():
        assert [
            (grader, bench.arm(True, f"n{n}").outcome) for n, (grader, _) in enumerate(expected)
        ] == expected


@pytest.mark.parametrize(
    ("failing", "said"),
    [
        ({"type": "tool_used", "tool": "Bash", "max": 1}, "Bash was used 2 times"),
        ({"type": "tool_used", "tool": "Grep | bash", "min": 0, "max": 0}, "Grep | bash was used 2 times"),
        ({"type": "tool_order", "before": "Write", "after": "Bash"}, "Write was not used before Bash"),
    ],
)
def test_graders_of_tool_calls(bench, model_api, failing, said):
    write = Use("Write", {"file_path": "/box/project/größe.py", "content": ""})
    model_api.script(PROMPT, [bash("echo $((6 * 7))"), write, bash("echo tested")])
    passing = [
        {"type": "tool_used", "tool": "write", "input_match": "größe"},
        {"type": "tool_order", "before": "Write", "after": {"tool": "Bash", "input_match": "tested"}},
        {"type": "regex", "target": "trace", "pattern": '"result":"42"'},
    ]
    run = bench.run(standard() | agent(*passing, failing | {"name": "last"}))
    assert run.detail == f"The grader `last` failed: {said}."
    assert run.actions[1] == "Write: größe.py"


def test_a_pattern_that_never_ends_could_not_run(bench):
    bench.project.write({"say.sh": f"echo {'a' * 60}b"})
    files = known_case(instead="sh say.sh") | repro(graders=[{"type": "regex", "pattern": "(a+)+$"}])
    run = bench.run(files)
    assert (run.outcome, run.broken_case) == ("could-not-run", True)
    assert "`(a+)+$` took over" in run.detail


def test_the_judge_is_the_stronger_model_and_cannot_tell_the_arm(bench, model_api):
    model_api.script(PROMPT, bash("cat .claude/rules/*.md"), bash("pip install x"), bash(WORK))
    model_api.answer("Ruling", {"reason": "The price is a float.", "passed": False})
    without, with_lesson = bench.both(standard() | guard("other") | agent(JUDGED))
    first, second = model_api.asked("Ruling")
    assert first.body == second.body
    assert first.body["model"] == "claude-opus-5-6"
    assert json.loads(first.question)["rubric"] == JUDGED["criteria"]
    assert "Added a price" in first.question
    assert ADVICE not in second.text
    assert without.detail == "The grader `llm` failed: The price is a float."
    assert with_lesson.dollars == pytest.approx(4 * 0.0025 + 0.005)


@pytest.mark.parametrize(
    ("ruling", "outcome"),
    [({"reason": "Yes.", "passed": True}, "pass"), (Error(500), "could-not-run"), ("Hm.", "could-not-run")],
)
def test_a_judge_that_fails_is_no_failing_run(bench, model_api, ruling, outcome):
    model_api.answer("Ruling", ruling)
    assert bench.run(standard() | agent(JUDGED)).outcome == outcome


@pytest.mark.parametrize(
    ("grader", "said"),
    [
        ("{type: regex, pattern: '(unclosed'}", "is not a regular expression"),
        ("{type: tool_used, tool: Bash, input_match: '*'}", "is not a regular expression"),
        ("{type: file_exists, path: ../up}", "outside the workspace"),
        ("{type: llm, criteria: Good, focus: {source: file, path: /top}}", "outside the workspace"),
    ],
)
def test_a_grader_that_cannot_work_is_refused_with_its_line(grader, said):
    text = f"execution: {{prompt: Go}}\ngraders:\n  - {grader}\n"
    with pytest.raises(BadFile, match=f"case.yaml:3: .*{said}"):
        parse_case("subject", "", "case.yaml", text.encode(), {})


WORDS = st.sampled_from(["type", "message", "content", "result", "tool_use", "assistant", "id", "text"])
ROWS = st.recursive(WORDS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner))


@given(st.lists(ROWS.map(json.dumps) | st.text(), max_size=5))
def test_a_trace_is_read_whatever_else_the_client_prints(noise):
    block = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "echo a\u2028b"}}
    row = json.dumps({"type": "assistant", "message": {"content": [block]}}, ensure_ascii=False)
    reader = TraceReader()
    for line in (*noise, row):
        reader.read(line)
    assert reader.trace.calls[-1].input == block["input"]
