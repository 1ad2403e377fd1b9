"""A case that names a commit."""

import json
import os

import pytest

from lessonloop.lessons.case import parse_case
from lessonloop.runner import bases
from tests.runner.cases import ADVICE, PROMPT, agent, command, known_case, repro, settings, standard
from tests.support.model_api import Use

POINTER = ".claude/lessonloop.json"


def at(commit, check, lesson_id="subject"):
    """A known case that passes only when `check` succeeds on that commit."""
    spec = {"context": {"commit": commit}, "graders": [command("test -e made")]}
    files = known_case(lesson_id, f"no-{lesson_id}: No such", instead=f"{check} && touch made")
    return files | repro(f"cat no-{lesson_id}", lesson_id=lesson_id, **spec)


def on(commit, check, **spec):
    return standard() | agent(command(check), context={"commit": commit}, **spec)


@pytest.mark.parametrize("sandbox", [True, False])
def test_the_run_has_that_days_code_with_todays_instructions_and_lessons(bench, model_api, sandbox):
    project, bench.sandbox = bench.project, sandbox
    instructions = ["web/CLAUDE.md", ".claude/rules/own.md", ".claude/skills/own/steps.txt", "docs/style.md"]
    project.write({POINTER: json.dumps({"format": 1, "dir": "old"}), "old/standards/a.md": "stale lesson"})
    project.run("sync")
    gone = ["api/CLAUDE.md", "AGENTS.md", "docs/rules.md", "old/evals/a/scaffold.sh", ".claude/rules/x.md"]
    then = project.commit(
        dict.fromkeys([*instructions, *gone], "stale")
        | {"CLAUDE.md": "stale @docs/rules.md @README.md", "web/app.js": "then", "skills/code.py": "then"}
        | {"package.json": "then"}
    )
    project.write(dict.fromkeys([*gone, POINTER, "old/standards/a.md", "skills/code.py"]))
    project.run("sync")
    project.commit(
        {path: f"Fresh {path}" for path in instructions}
        | {"CLAUDE.md": "@docs/style.md @package.json", "web/app.js": "later", "new.js": "later"}
        | {"package.json": "later", ".claude/settings.json": '{"permissions": {"deny": ["Bash(touch *)"]}}'},
        "later",
    )
    check = (
        "! git cat-file --batch-all-objects --batch | grep -aE 'later|stale' && ! grep -rE 'later|stale' ."
        " && grep then web/app.js && test -e skills/code.py -a -e README.md && ls .claude/skills/own/*"
        ' && test ! -e denied -a -z "$(git status --short)"'
    )
    model_api.script(
        PROMPT, Use("Read", {"file_path": "web/app.js"}), Use("Bash", {"command": "touch denied"})
    )
    run = bench.run(on(then[:8], check))
    assert run.outcome == "pass", run.detail
    seen = model_api.requests[-1].text
    assert all(text in seen for text in (ADVICE, "Fresh web/", "Fresh docs/", "Fresh .claude/rules"))
    assert "stale lesson" not in seen


def test_before_init_only_real_lessons_are_left_out(bench, model_api):
    lessons = {"standards/a.md": "Old.", "evals/a/case.yaml": "", "standards/subject.md": "Old."}
    then = bench.project.commit(lessons | {"evals/run.py": "", "skills/cook/SKILL.md": ""})
    bench.project.commit(dict.fromkeys([*lessons, "evals/run.py", "skills/cook/SKILL.md"]))
    run = bench.run(
        on(then, 'test "$(git ls-files | xargs)" = "README.md evals/run.py skills/cook/SKILL.md"')
    )
    assert run.outcome == "pass", run.detail


@pytest.mark.parametrize("sandbox", [True, False])
def test_setup_runs_once_for_each_commit_and_its_failure_there_costs_one_case(bench, sandbox, capsys):
    project, bench.sandbox = bench.project, sandbox
    broken = project.git("rev-parse", "HEAD")
    first, second = project.commit({"version": "1"}), project.commit({"version": "2"})
    project.commit({"version": "3"} | settings(gate={"setup": "cp version ~/installed"}))
    cases = {"a": (broken, 0), "b": (first, 1), "c": (second, 2), "d": (first[:7], 1), "e": ("", 3)}
    for name, (commit, version) in cases.items():
        project.write(at(commit, f"grep {version} ~/installed", name))
    with bench.open():
        failed, again, *others = (bench.arm(True, name) for name in "aabcde")
    assert failed.stop == again.stop == "broken-case"
    assert f"commit {broken[:12]}, and not on today's code" in failed.detail
    assert [(run.outcome, run.detail) for run in others] == [("pass", "")] * 4
    assert capsys.readouterr().err.count("Running `gate.setup`") == 4


def test_a_setup_that_fails_today_as_well_is_no_fault_of_the_case(bench):
    run = bench.run(at(bench.project.git("rev-parse", "HEAD"), "true") | settings(gate={"setup": "false"}))
    assert run.stop == "unavailable"


def test_a_commit_that_the_clone_lacks(bench, tmp_path):
    project = bench.project
    then = project.git("rev-parse", "HEAD")
    project.git("branch", "abc1234")
    run = bench.run(at("abc1234", "true"))
    assert (run.stop, "does not have the case's commit abc1234" in run.detail) == ("broken-case", True)
    project.commit(at(then, "true"))
    project.git("clone", "--depth=1", project.root.as_uri(), tmp_path / "shallow")
    project.root = tmp_path / "shallow"
    assert "git fetch --unshallow" in bench.run().detail


def test_a_partial_clone_fetches_that_days_files_and_gives_away_no_history(bench, tmp_path):
    project = bench.project
    then = project.git("rev-parse", "HEAD")
    check = "grep Shop README.md && test $(git cat-file --batch-all-objects --batch-check | wc -l) -le 5"
    project.commit(at(then, check) | {"README.md": "Changed"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "--filter=blob:none", project.root.as_uri(), tmp_path / "partial")
    project.root = tmp_path / "partial"
    assert (run := bench.run()).outcome == "pass", run.detail


def test_many_commits_do_not_fill_the_disk(bench, scratch, monkeypatch):
    monkeypatch.setattr(bases, "KEPT_BYTES", 1)
    names = [f"n{number}" for number in range(bases.KEPT_BASES + 3)]
    for name in names:
        bench.project.write(at(bench.project.commit({"version": name}), f"grep {name} version", name))
    with bench.open():
        assert {bench.arm(True, name).outcome for name in [*names, names[0]]} == {"pass"}
        assert len(list(scratch.glob("*/base-*"))) == bases.KEPT_BASES + 1


@pytest.mark.parametrize("typed", ["1234567", "0123456", "1234e56", "0e00000", "0b10101"])
def test_a_hash_that_looks_like_a_number_is_read_as_typed(typed):
    text = f"context: {{commit: {typed}}}\nrepro: {{fails: x, quiet: [y]}}"
    assert parse_case("a", "", "case.yaml", text.encode(), {}).spec.context.commit == typed


def test_the_gate_proves_a_lesson_on_a_commit_whose_code_is_gone(project, scratch):
    then = project.commit({"build.sh": "cat schema.txt\n", "gen.sh": "touch schema.txt\n"})
    project.commit({"build.sh": None, "gen.sh": None})
    project.write(known_case(error="schema.txt: No such file", fix="sh gen.sh"))
    project.write(repro("sh build.sh", context={"commit": then}))
    project.run("sync")
    assert "proven" in project.run("gate", "--base", "HEAD", "--no-sandbox").output
    assert not os.path.exists(project.root / "schema.txt")


def test_the_audit_tries_a_lesson_on_its_commit_and_goes_on_past_a_case_whose_setup_fails(
    project, scratch, tmp_path
):
    broken = project.git("rev-parse", "HEAD")
    then = project.commit({"version": "", "build.sh": "cat schema.txt\n", "gen.sh": "touch schema.txt\n"})
    project.write(known_case(error="schema.txt: No such file", fix="sh gen.sh") | at(broken, "true", "a"))
    project.write(repro("sh build.sh", context={"commit": then}) | settings(gate={"setup": "cat version"}))
    project.run("sync")
    project.commit({"build.sh": None, "gen.sh": None})
    project.publish(tmp_path / "origin.git")
    shown = project.run("audit", "--no-sandbox", exits=3).output
    assert "not on today's code" in shown
    assert "subject" in shown.partition("Still needed")[2]
