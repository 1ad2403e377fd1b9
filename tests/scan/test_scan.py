import json
import shutil
from collections import Counter

import pytest

from lessonloop import scan
from tests.support.environment import SHARED
from tests.support.project import lessonloop
from tests.support.transcript import Transcript


@pytest.fixture(autouse=True)
def outside_any_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def moments(*paths):
    return [json.loads(line) for line in lessonloop("scan", "--jsonl", *paths).stdout_bytes.splitlines()]


def stumble(task="Run the tests."):
    return Transcript().user(task).fails("pytest", "sh: 1: pytest: not found").runs("uv run pytest")


def test_the_summary_shows_what_repeats_what_worked_and_what_was_said():
    stumble().save()
    stumble().declines("git push -f", "never force \x1b[2J").save()
    shown = lessonloop("scan").stdout
    assert "came back in another session\n  pytest: not found\n    seen     2 times in 2 sessions" in shown
    assert "worked   uv run pytest" in shown
    assert "never force \\x1b[2J\n    after    git push -f" in shown


def test_an_incident_counts_once_across_forks_copies_and_replayed_histories(tmp_path):
    session = stumble()
    shutil.copy(session.save(tmp_path / "a.jsonl"), tmp_path / "copy.jsonl")
    session.fork().user("Go on.").save(tmp_path / "fork.jsonl")
    session.rows += [{**row, "uuid": f"new-{row['uuid']}"} for row in session.rows]
    session.save(tmp_path / "resumed.jsonl")
    assert Counter(moment["kind"] for moment in moments(tmp_path)) == {"human": 2, "failure": 1, "detour": 1}


def test_many_files_are_read_by_several_processes_with_the_same_result(monkeypatch):
    for number in range(6):
        stumble(f"Run test {number}.").save()
    alone = moments()
    monkeypatch.setattr(scan, "BATCH_BYTES", 1)
    assert moments() == alone
    assert len(alone) == 18


def test_no_transcripts_and_a_changed_format_are_both_reported(tmp_path):
    assert "no transcripts in" in lessonloop("scan", exits=3).stderr
    (tmp_path / "new.jsonl").write_text('{"type": "turn", "said": "use uv"}\n')
    assert "format changed" in lessonloop("scan", tmp_path, exits=3).stderr


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the public transcripts")
def test_real_sessions_give_turns_failures_and_detours_with_no_markup():
    found = moments(SHARED / "transcripts")
    said = [moment["text"] for moment in found if moment["kind"] == "human"]
    assert len(said) == 135
    assert not [text for text in said if text.startswith(("<", "["))]
    assert "Bash: pytest: command not found" in {m["signature"] for m in found if m["kind"] == "detour"}


def test_inside_a_repository_it_reads_that_one_unless_asked_for_all(project):
    Transcript().user("Elsewhere.").save()
    assert "scan --all" in project.run("scan", exits=3).stderr
    Transcript(project.root).user("Here.").save()
    assert project.run("scan").stdout.startswith("1 session in this repository")
    assert project.run("scan", "--all").stdout.startswith("2 sessions in all repositories")
    assert lessonloop("scan").stdout.startswith("2 sessions in all repositories")
    assert "not both" in project.run("scan", "--all", ".", exits=2).stderr


def red(session, name):
    output = (
        f"FAILED tests/test_{name}.py::test_{name} - KeyError: '{name}'\n=== 1 failed, 2 passed in 0.1s ==="
    )
    return session.runs("pytest | tail -3", output).last_call_id


def test_a_red_run_is_listed_and_is_routine_until_its_cause_comes_back_in_another_session():
    first, second = Transcript().user("Test."), Transcript().user("Test again.")
    once, twice = [red(first, "price"), red(first, "price")], [red(first, "stock"), red(second, "stock")]
    outages = [
        each.fails(
            "git push", "fatal: unable to access 'https://a.test/': Could not resolve host: a.test"
        ).last_call_id
        for each in (first, second)
    ]
    first.save(), second.save()
    routine = {m["call_id"]: m.get("routine", False) for m in moments() if m["kind"] == "failure"}
    assert routine == dict.fromkeys(once + outages, True) | dict.fromkeys(twice, False)
    shown = lessonloop("scan").stdout
    assert "stock" in shown
    assert "price" not in shown
    assert "resolve host" not in shown


def test_the_costliest_failure_comes_before_the_most_frequent():
    for _ in range(3):
        stumble().save()
    for _ in range(2):
        session = Transcript().user("Build.").fails("make all", "error: the schema is stale")
        for number in range(6):
            session.runs(f"cat part{number}.txt", "words " * 2000)
        session.runs("make schema").runs("make all").save()
    shown = lessonloop("scan").stdout
    assert shown.index("schema is stale") < shown.index("    cost ") < shown.index("pytest: not found")


def test_a_long_finding_is_shown_with_its_rule_and_without_its_place():
    for line in (7, 9):
        finding = f"cmd/main.go:{line}:2: missing cases in switch: {'state.Action, ' * 12}(exhaustive)"
        Transcript().user("Lint.").fails("golangci-lint run", finding).save()
    [shown] = [line for line in lessonloop("scan").stdout.splitlines() if "missing cases" in line]
    assert shown.startswith("  missing cases in switch")
    assert shown.endswith("(exhaustive)")


def test_a_stop_that_only_lets_the_agent_go_on_is_left_out():
    session = Transcript().user("Tidy up.")
    for words in ("Continue", "sorry, go on", "yes", "use uv", "continue, but never touch the lock file"):
        session.declines("pip install x", words)
    session.save()
    shown = lessonloop("scan").stdout
    said = {line.strip() for line in shown.splitlines() if line.startswith("  ") and "after" not in line}
    assert said == {"use uv", "continue, but never touch the lock file"}
    assert "`lessonloop try`" in shown.splitlines()[-1]
