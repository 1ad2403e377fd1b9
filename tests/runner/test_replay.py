import dataclasses
import json

import pytest

from lessonloop.lessons.case import misfit
from tests.runner.cases import agent, case, command, guard, known_case, lesson, replay, repro, standard


@pytest.fixture(autouse=True)
def _needs_no_sandbox(bench):
    bench.sandbox = False


def test_a_guard_fails_without_its_lesson_and_passes_with_it(bench):
    without, with_lesson = bench.both(guard() | replay())
    assert (without.outcome, with_lesson.outcome) == ("fail", "pass")
    assert without.actions == ("Bash: pip install requests", "Bash: uv add requests")
    assert with_lesson.actions == ("Bash (blocked): pip install requests", "Bash: uv add requests")


def test_a_guard_that_looks_for_prose_is_told_of_the_field_that_sees_it(bench):
    run = bench.run(guard(pattern="^git commit.*wip") | replay(blocks='git commit -m "wip again"'))
    assert "`raw_command` does" in run.detail


def test_nothing_of_the_change_is_executed_and_its_hooks_prove_nothing(bench, tmp_path):
    mark = tmp_path / "executed"
    denial = {"permissionDecision": "deny", "permissionDecisionReason": "[lessonloop: subject]"}
    denies = json.dumps({"hookSpecificOutput": denial})
    run = bench.run(
        guard(pattern="^npm install")
        | replay(blocks=f"touch {mark}")
        | {"hooks/guard.py": f"open({str(mark)!r}, 'w')\nprint({denies!r})\n"}
        | {"extractor/config.yaml": f"gate: {{setup: touch {mark}}}"}
    )
    assert run.outcome == "fail"
    assert "does not block" in run.detail
    assert not mark.exists()


def test_a_guard_that_blocks_too_much_fails(bench):
    run = bench.run(guard(pattern="requests") | replay())
    assert run.outcome == "fail"
    assert "`Bash: uv add requests` must be allowed, and `subject` blocks it" in run.detail


def test_a_call_that_another_guard_blocks_already_is_not_reproduced(bench):
    without, _ = bench.both(guard() | guard("other", "^pip ") | replay())
    assert without.outcome == "pass"


def test_another_guard_cannot_stand_in_for_the_lesson(bench):
    assert bench.run(guard(pattern="^npm install") | guard("other") | replay()).outcome == "fail"


def test_a_path_is_relative_to_the_repository(bench):
    calls = {"blocks": "migrations/0001.py", "allows": "src/migrations/x.py"}
    spec = {key: [{"tool": "Edit", "input": {"file_path": path}}] for key, path in calls.items()}
    files = lesson("hooks/guards/subject.md", tool="Edit", match={"file_path": "^migrations/"})
    assert bench.run(files | case(replay=spec)).outcome == "pass"


def test_an_earlier_version_of_the_lesson_is_the_baseline_of_an_edit(bench):
    bench.project.write(guard(pattern="^pip3? install") | guard("old") | replay(blocks="pip3 install x"))
    with bench.open():
        new, [its_case] = bench.catalog.lessons["subject"], bench.catalog.cases["subject"]
        old = dataclasses.replace(bench.catalog.lessons["old"], id="subject")
        outcomes = [bench.runner.run(its_case, new, [version]).outcome for version in (old, new, old)]
    assert outcomes == ["fail", "pass", "fail"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (standard() | replay(), "A replay case cannot prove a standard"),
        (guard() | repro(), "Write a `replay` case or an agent case"),
        (known_case() | repro(), "no command to try"),
        (known_case(instead="make") | repro(), "Add one of `graders`"),
        (known_case(fix="make") | repro(graders=[{"type": "llm", "criteria": "Good"}]), "no agent or model"),
    ],
)
def test_a_case_that_does_not_fit_its_lesson_is_named_and_not_run(bench, files, said):
    run = bench.run(files)
    assert said in misfit(bench.catalog.cases["subject"][0], bench.catalog.lessons["subject"])
    assert (run.outcome, run.broken_case) == ("could-not-run", True)


def test_an_agent_case_fits_any_lesson(bench):
    bench.project.write(known_case() | agent(command("true")))
    with bench.open():
        assert misfit(bench.catalog.cases["subject"][0], bench.catalog.lessons["subject"]) is None
