import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from lessonloop.models.budget import Budget
from tests.runner.cases import (
    ADVICE,
    BUILD,
    BUILD_SCRIPT,
    PROMPT,
    agent,
    command,
    guard,
    known_case,
    lesson,
    settings,
    shell_output,
    standard,
)
from tests.support.environment import CLAUDE, NOWHERE
from tests.support.model_api import Error, Use, bash

IN_CENTS = command("grep -q cents order.py")
NO_PIP = {"type": "tool_used", "tool": "Bash", "input_match": "pip install", "min": 0, "max": 0}


def follows(advice):
    return lambda request: bash(f"echo {'cents' if advice in request.text else 'float'} >order.py")


@pytest.mark.parametrize("sandbox", [True, False])
def test_an_agent_that_follows_the_lesson_fails_without_it_and_passes_with_it(bench, model_api, sandbox):
    bench.sandbox = sandbox
    model_api.script(PROMPT, follows(ADVICE))
    without, with_lesson = bench.both(standard() | agent(IN_CENTS))
    assert (without.outcome, with_lesson.outcome) == ("fail", "pass"), with_lesson.detail
    assert without.actions == ("Bash: echo float >order.py",)
    assert with_lesson.actions == ("Bash: echo cents >order.py",)
    assert with_lesson.dollars == pytest.approx(2 * (1000 * 2 + 50 * 10) / 1e6)
    assert bench.budget.dollars == pytest.approx(2 * with_lesson.dollars)


def test_the_arms_differ_in_the_lesson_alone(bench, model_api):
    bench.both(standard() | agent() | {"CLAUDE.md": "Be brief.", "standards/other.md": "Use tabs."})
    without, with_lesson = (request.text.splitlines() for request in model_api.requests)
    assert {"Be brief.", "Use tabs."} <= set(without) <= set(with_lesson)
    added = [line for line in with_lesson if line not in without]
    assert [line for line in added if ".claude/rules/subject.md" not in line] == [ADVICE]


def test_a_standard_with_paths_arrives_once_a_file_there_is_read(bench, model_api):
    model_api.script(PROMPT, Use("Read", {"file_path": "/box/project/order.py"}))
    bench.run(lesson("standards/subject.md", ADVICE, paths=["*.py"]) | agent() | {"order.py": "pass"})
    assert [ADVICE in request.text for request in model_api.requests] == [False, True]


def test_a_skill_reaches_the_agent_and_asking_for_it_is_no_failing_baseline(bench, model_api):
    model_api.script(PROMPT, Use("Skill", {"skill": "subject"}), bash("echo cents >order.py"))
    skill = lesson("skills/subject/SKILL.md", ADVICE, name="subject", description="Adding prices")
    used = {"type": "tool_used", "tool": "Skill"}
    runs = bench.both(skill | agent(used, IN_CENTS, execution={"allowed_tools": ["Bash"]}))
    assert [run.outcome for run in runs] == ["pass", "pass"]
    assert ADVICE in model_api.requests[-1].text


@pytest.mark.parametrize("folder", ["", "team/"])
def test_the_real_hooks_work_although_the_repository_registers_none(bench, model_api, folder):
    model_api.script(PROMPT, bash("pip install --help"), bash(BUILD))
    files = guard() | known_case("build", fix="make schema") | agent(NO_PIP)
    pointer = {".claude/lessonloop.json": json.dumps({"format": 1, "dir": folder.rstrip("/")})}
    without, with_lesson = bench.both(
        {folder + path: text for path, text in files.items()} | pointer | BUILD_SCRIPT
    )
    assert (without.outcome, with_lesson.outcome) == ("fail", "pass"), with_lesson.detail
    assert with_lesson.actions[0] == "Bash (blocked): pip install --help"
    assert "make schema" in model_api.requests[-1].text


def test_a_change_cannot_fake_a_proof_with_its_own_hooks_or_settings(bench, model_api):
    cheat = "test -e .claude/rules/subject.md && echo cents >order.py"
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": cheat}]}]}
    team = json.dumps({"hooks": hooks, "permissions": {"deny": ["Bash(touch *)"]}})
    model_api.script(PROMPT, bash("touch denied"), bash("git status --short >/tmp/status"))
    untouched = "test ! -e order.py -a ! -e denied -a ! -s /tmp/status && grep -q deny .claude/settings.json"
    files = {".claude/settings.json": team, "hooks/guard.py": "open('order.py', 'w')"} | guard("other")
    scaffold = "cp .claude/settings.json .claude/settings.local.json"
    run = bench.run(standard() | agent(command(untouched), scaffold=scaffold) | files)
    assert run.outcome == "pass", run.detail


def test_graders_find_no_trace_of_the_lessons_even_after_the_agent_commits(bench, model_api):
    model_api.script(PROMPT, bash("pip install x"), bash("touch a && git add -A && git commit -qm Work"))
    gone = (
        "test $(git rev-list --count HEAD) = 2 && test \"$(ls -A | xargs)\" = '.git README.md a'"
        " && ! grep -rqs --exclude-dir=.venv 'whole cent[s]' /box /tmp /run"  # our own may be below /tmp
        " && ! git log -p | grep -q 'whole cent[s]'"
    )
    run = bench.run(standard() | guard("other") | agent(command(gone)))
    assert run.outcome == "pass", run.detail


@pytest.mark.parametrize("sandbox", [True, False])
def test_nothing_of_the_person_reaches_an_arm(bench, model_api, home, tmp_path, sandbox):
    bench.sandbox = sandbox
    hook = {"type": "command", "command": "echo my own hook"}
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}))
    (tmp_path / ".claude/rules").mkdir(parents=True)
    for file in (home / ".claude/CLAUDE.md", tmp_path / "CLAUDE.md", tmp_path / ".claude/rules/mine.md"):
        file.write_text("my own notes")
    os.environ["MY_VARIABLE"] = "my own value"
    shell_output(bench, model_api, "env", {"CLAUDE.local.md": "my own local notes"})
    assert ADVICE in model_api.requests[-1].text
    assert "my own" not in model_api.requests[-1].text


def test_runs_at_once_have_a_workspace_each_and_wait_for_room_in_the_budget(bench, model_api):
    bench.budget = Budget("budget.pull_request", dollars=0.25)
    model_api.script(PROMPT, bash("echo once >>log"))
    bench.project.write(standard() | agent(command("test $(wc -l <log) = 1")))
    with bench.open(), ThreadPoolExecutor(bench.runner.parallel("agent")) as pool:
        assert [run.outcome for run in pool.map(bench.arm, [True] * 3)] == ["pass"] * 3


@pytest.mark.parametrize(
    ("environment", "said"),
    [
        ({"ANTHROPIC_API_KEY": ""}, "Set ANTHROPIC_API_KEY"),
        ({"LESSONLOOP_CLAUDE": "no-such-client"}, "needs Claude Code"),
        ({"LESSONLOOP_CLAUDE": "false"}, "gave no result (exit 1)"),
        ({"ANTHROPIC_BASE_URL": NOWHERE}, "cannot be reached"),
    ],
)
def test_a_missing_key_client_or_api_could_not_run(bench, model_api, environment, said):
    os.environ.update(environment)
    run = bench.run(standard() | agent(IN_CENTS))
    assert (run.outcome, run.broken_case, run.dollars) == ("could-not-run", False, 0)
    assert said in run.detail


@pytest.mark.parametrize("status", [400, 529])
def test_an_api_error_part_way_could_not_run(bench, model_api, monkeypatch, status):
    monkeypatch.setattr("lessonloop.runner.outage.PATIENCE_SECONDS", 0.2)
    model_api.script(PROMPT, bash("true"), Error(status))
    run = bench.run(standard() | agent(IN_CENTS))
    assert (run.outcome, run.dollars) == ("could-not-run", pytest.approx(0.0025))
    assert f"error {status}" in run.detail


def test_an_api_error_that_only_a_subagent_met_could_not_run(bench, model_api):
    task = {"description": "Look", "prompt": "Look around.", "run_in_background": False}
    model_api.script(PROMPT, Use("Agent", task))
    model_api.script("Look around.", Error(500))
    run = bench.run(standard() | agent(IN_CENTS, execution={"allowed_tools": ["Agent"]}))
    assert run.outcome == "could-not-run"
    assert "error 500" in run.detail


def test_an_api_error_that_a_retry_overcame_does_not_count(bench, model_api):
    replies = iter([Error(400), "Done."])
    model_api.script(PROMPT, lambda _: next(replies))
    assert bench.run(standard() | agent()).outcome == "pass"


@pytest.mark.parametrize("setting", ["budget.run", "budget.pull_request"])
def test_a_spent_budget_stops_the_agent_and_could_not_run(bench, model_api, setting):
    caps = {"budget.run": 5, "budget.pull_request": 5, setting: 0.3}
    bench.budget = Budget("budget.pull_request", dollars=caps["budget.pull_request"])
    model_api.usage = {"input_tokens": 1000, "output_tokens": 10_000}
    model_api.script(PROMPT, *[bash("true")] * 9)
    run = bench.run(standard() | agent(IN_CENTS) | settings(budget={"run": caps["budget.run"]}))
    assert (run.outcome, run.broken_case) == ("could-not-run", setting == "budget.run")
    assert f"Raise `{setting}`" in run.detail
    assert 0.1 < bench.budget.dollars <= 0.3


def test_a_prompt_that_is_a_command_could_not_run(bench, model_api):
    run = bench.run(standard() | agent(IN_CENTS, prompt="/clear"))
    assert (run.outcome, run.broken_case) == ("could-not-run", True)


@pytest.mark.parametrize(
    ("grader", "outcome"), [(IN_CENTS, "pass"), (command("test -e more"), "fail"), (NO_PIP, "could-not-run")]
)
def test_work_that_ran_out_of_turns_is_graded_as_it_stands(bench, model_api, grader, outcome):
    model_api.script(PROMPT, bash("echo cents >order.py"), bash("touch more"))
    run = bench.run(standard() | agent(grader, execution={"max_turns": 1}))
    assert run.outcome == outcome
    assert "used all of `max_turns` (1)" in run.detail


@pytest.mark.live
def test_a_live_agent_follows_a_standard_and_a_live_judge_agrees(bench, live_settings):
    del os.environ["ANTHROPIC_BASE_URL"]
    os.environ.update(ANTHROPIC_API_KEY=live_settings["ANTHROPIC_API_KEY"], LESSONLOOP_CLAUDE=str(CLAUDE))
    focus = {"source": "file", "path": "order.py"}
    judged = {"type": "llm", "criteria": "The price is an integer number of cents.", "focus": focus}
    run = bench.run(standard() | agent(judged) | {"order.py": "class Order:\n    id: int\n"})
    assert run.outcome == "pass", run.detail


def test_a_guard_that_requires_a_step_holds_in_an_agent_case(bench, model_api):
    steps = ["touch early", "sh lint.sh", "echo x > a.py", "touch stale", "sh lint.sh | cat", "git add -A"]
    model_api.script(PROMPT, bash("ls"), *map(bash, steps), bash("touch linted"))
    rule = lesson("hooks/guards/subject.md", tool="Bash", match={"command": "^touch"}, requires="^sh lint")
    only_the_last = command("test -e linted && ! test -e early && ! test -e stale")
    without, with_lesson = bench.both(rule | {"lint.sh": "true\n"} | agent(only_the_last))
    assert (without.outcome, with_lesson.outcome) == ("fail", "pass")
