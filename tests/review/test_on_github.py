import os

import pytest

from lessonloop.ledger import FORMAT, Ledger, Theme, write_ledger
from lessonloop.lessons.draft import Draft, fingerprint_of_files
from lessonloop.lessons.sync import sync_changes
from lessonloop.reviews import read_reviews
from tests.support.fakes import Fakes
from tests.support.github_state import Run
from tests.support.lesson_requests import guard, open_request, requests_of, states
from tests.support.terminal import LESSONLOOP, Terminal, editor, needs_terminal

KEYS = "[q]uit ?"


@pytest.fixture
def pull(project, github_api):
    """The bot's pull request, with the reviewer logged in."""
    open_request(project, "no-pip", guard("pip"))
    os.environ.update(github_api.environment("reviewer"))
    return github_api.pull(1)


def finish_gate(github_api, conclusion):
    github_api.approve_run(1)
    github_api.finish_run(1, conclusion, [("no-pip: does-not-help (replay)", "It blocks nothing.")])


def recorded(project):
    reviews = read_reviews(requests_of(project).remote)
    return sorted((each.lesson, each.change, each.decision, each.edited) for each in reviews)


@needs_terminal
def test_a_week_in_a_real_terminal(project, github_api, tmp_path):
    for program in ("pip", "conda", "npm", "yarn"):
        open_request(project, f"no-{program}", guard(program))
    project.write({"README.md": "Uncommitted\n"})
    os.environ.update(github_api.environment("reviewer"), EDITOR=editor(tmp_path, ("Use uv", "Run uv add")))
    with Terminal(LESSONLOOP, "review", cwd=project.root) as terminal:
        for words in (
            "1 of 4",
            "+Use uv instead.",
            "+replay:",
            "3 sessions, 2 people",
            "starts when you accept",
            "used",
        ):
            terminal.wait_for(words)
        terminal.press("a", at=KEYS)
        terminal.press("e", at=KEYS)
        terminal.wait_for("+Run uv add instead.")
        terminal.press("a", at=KEYS)
        terminal.press("r", at=KEYS)
        terminal.wait_for("Why?")
        terminal.type("We do use npm.\r")
        terminal.press("s", at=KEYS)
        assert terminal.finish() == 0
        assert terminal.style_of("+Use uv instead.").fg == "green"
        assert "2 accepted, 1 rejected, 1 skipped" in terminal.text
    assert not any(pull.merged_at for pull in github_api.pulls)
    github_api.finish_run(2)
    github_api.finish_run(1)
    assert [state[1:] for state in states(project)] == [
        ("merged", ""),
        ("merged", ""),
        ("rejected", "We do use npm."),
        ("open", ""),
    ]
    assert "Run uv add" in github_api.remote.git("show", "main:.claude/lessonloop/guards/no-conda.json")
    assert project.git("status", "--porcelain") == "M README.md"
    assert recorded(project) == [
        ("no-conda", "add", "accepted", True),
        ("no-npm", "add", "rejected", False),
        ("no-pip", "add", "accepted", False),
        ("no-yarn", "add", "skipped", False),
    ]


@pytest.mark.parametrize("forks_only", [False, True])
def test_accepting_starts_the_runs_approves_that_commit_and_waits_for_green(
    project, github_api, pull, forks_only
):
    github_api.settings.approves_runs_of_forks_only = forks_only
    github_api.settings.required_approvals = 1
    github_api.runs.append(
        Run(pull.head, pull.branch, "completed", "action_required", ".github/workflows/ci.yml")
    )
    project.run("review", stdin="a\n")
    assert [run.status for run in github_api.runs] == ["queued", "queued"]
    assert [review[:3] for review in pull.reviews] == [("reviewer", "APPROVED", pull.head)]
    assert "[a]ccept" not in project.run("review").output
    github_api.finish_run(1, "failure")
    assert (pull.auto_merge, pull.merged_at) == (True, None)
    github_api.finish_run(1)
    assert pull.merged_at


@pytest.mark.parametrize("conclusion", ["failure", "skipped"])
def test_a_red_gate_is_shown_and_cannot_be_accepted(project, github_api, pull, conclusion):
    finish_gate(github_api, conclusion)
    output = project.run("review", stdin="a\ns\n").output
    assert "does-not-help (replay): It blocks nothing." in output
    assert (pull.reviews, pull.auto_merge, pull.merged_at) == ([], False, None)


@pytest.mark.parametrize(("required", "conclusion"), [((), "success"), (("tests",), "failure"), ((), None)])
def test_with_no_required_gate_only_a_later_green_one_merges(project, github_api, pull, required, conclusion):
    github_api.settings.required_checks = required
    if conclusion is None:
        github_api.runs.clear()
    assert "not a required check" in project.run("review", stdin="a\n").output
    assert (pull.auto_merge, pull.merged_at) == (False, None)
    github_api.settings.required_checks = ()
    if conclusion:
        github_api.finish_run(1, conclusion)
    project.run("review")
    assert bool(pull.merged_at) == (conclusion == "success")


def test_an_acceptance_does_not_carry_over_to_a_later_commit(project, github_api, pull):
    github_api.settings.allow_auto_merge = False
    assert "Auto-merge was refused" in project.run("review", stdin="a\n").output
    github_api.edit_in_browser(pull.branch, {"notes.txt": "Slipped in\n"})
    github_api.finish_run(1)
    assert "+Slipped in" in project.run("review").output
    assert not pull.merged_at


def test_a_green_request_merges_at_once_even_the_reviewers_own(project, github_api, pull):
    pull.author = "reviewer"
    finish_gate(github_api, "success")
    assert "Merged." in project.run("review", stdin="a\n").output
    assert pull.merged_at


@needs_terminal
def test_a_commit_pushed_while_reading_is_not_accepted(project, github_api, pull):
    with Terminal(LESSONLOOP, "review", cwd=project.root) as terminal:
        terminal.wait_for("The gate")
        github_api.edit_in_browser(pull.branch, {"evals/no-pip/scaffold.sh": "unread\n"})
        terminal.press("a", at=KEYS)
        assert terminal.finish() == 3
        assert "Someone else changed lessonloop/no-pip" in terminal.text
    assert (pull.reviews, pull.auto_merge) == ([], False)


def test_a_request_that_could_dodge_its_gate_is_not_accepted(project, github_api, pull):
    pull.base = "unprotected"
    open_request(project, "no-npm", guard("npm") | {".github/workflows/lessonloop-gate.yml": "jobs: {}\n"})
    output = project.run("review", stdin="a\ns\na\ns\n").output
    assert "not aimed at the default branch" in output
    assert "rewrite its own gate" in output
    assert not [each for each in github_api.pulls if each.reviews or each.auto_merge]


def test_nothing_in_a_branch_can_hide_from_the_diff(project, github_api, pull):
    generated = ".claude/lessonloop/guards/no-pip.json"
    project.write({".git/info/attributes": "* -diff\n"})
    github_api.edit_in_browser(
        pull.branch, {generated: "tampered\n", "evals/no-pip/run.sh": "hid\x1b[1Aden\n"}
    )
    output = project.run("review").output
    for words in ("+tampered", "out of step", r"+hid\x1b[1Aden"):
        assert words in output


def test_a_bad_edit_goes_back_to_the_editor_and_a_good_one_turns_auto_merge_off(
    project, github_api, pull, tmp_path
):
    token = Fakes(seed=1).github_token()
    project.run("review", stdin="a\n")
    github_api.finish_run(1, "failure")
    edits = [("uv instead", token), (token, "uv add"), ("tool:", "tol:"), ("pip x", "pip install x")]
    os.environ["EDITOR"] = editor(tmp_path, *edits)
    output = project.run("review", stdin="e\ne\ne\nu\nc\nq\n").output
    assert "holds a secret" in output
    assert "Did you mean `tool`?" in output
    (request,) = requests_of(project).waiting()
    history = project.git("log", "--patch", f"main..{request.head}")
    assert ["+Use uv add." in history, "pip install x" in history, token in history] == [True, True, False]
    assert not sync_changes(project.repo.snapshot(request.head))
    assert (pull.auto_merge, len(github_api.runs)) == (False, 2)


def test_retiring_and_escalating_are_named(project, github_api, pull):
    open_request(project, "no-npm", {"standards/no-npm.md": "Never npm.\n"})
    github_api.merge(1)
    github_api.merge(2)
    open_request(project, "retire-no-pip", dict.fromkeys(guard("pip")))
    open_request(project, "no-npm", {"standards/no-npm.md": None, **guard("npm")})
    output = project.run("review", stdin="a\na\n").output
    for words in ("RETIRES a guard", "-Use uv instead.", "ESCALATES a lesson, to a guard", "-Never npm."):
        assert words in output
    assert recorded(project) == [
        ("no-npm", "escalate", "accepted", False),
        ("no-pip", "retire", "accepted", False),
    ]


def leave_failed_drafts(project, *programs):
    """The last is the heaviest."""
    ledger = Ledger(FORMAT, run="first")
    for sessions, program in enumerate(programs, 2):
        name, files = f"no-{program}", guard(program, blocks="wrong")
        over = fingerprint_of_files(project.repo.snapshot(), files)
        draft = Draft(id=name, action="add", lesson=name, weight=sessions, files=files, written_over=over)
        ledger.themes[name] = Theme(name, name, "guard", sessions=sessions)
        ledger.themes[name].fail("The guard blocked nothing.", draft)
    write_ledger(requests_of(project).remote, ledger)


def test_the_heaviest_failed_drafts_can_be_finished_or_rejected(project, github_api, tmp_path):
    leave_failed_drafts(project, "yarn", "npm", "pip")
    os.environ.update(github_api.environment("reviewer"), EDITOR=editor(tmp_path, ("wrong", "pip")))
    output = project.run("review", stdin="c\na\nr\nNot ours.\n").output
    assert "The guard blocked nothing." in output
    assert "yarn" not in output
    github_api.finish_run(1)
    assert states(project) == [("no-pip", "merged", ""), ("no-npm", "rejected", "Not ours.")]
    assert "pip x" in github_api.remote.git("show", "main:evals/no-pip/case.yaml")
    assert "no-yarn" in project.run("review").output


def test_a_draft_that_a_reviewer_mended_is_not_withdrawn_when_the_gate_refuses_it(
    project, github_api, tmp_path
):
    leave_failed_drafts(project, "pip")
    os.environ["EDITOR"] = editor(tmp_path, ("wrong", "still-wrong"))
    with github_api.acting_as("reviewer"):
        project.run("review", stdin="c\na\n")
    finish_gate(github_api, "failure")
    project.run("propose")
    assert states(project) == [("no-pip", "open", "")]


def test_a_failed_draft_waits_for_a_free_place(project, github_api):
    project.commit({"extractor/config.yaml": "propose: {max_open: 1}"})
    project.git("push")
    leave_failed_drafts(project, "npm", "pip")
    with github_api.acting_as("reviewer"):
        assert "wait for a free place" in project.run("review", stdin="a\na\n").output
    assert states(project) == [("no-pip", "open", "")]


def test_a_failed_draft_waits_for_a_request_that_changes_its_lesson(project, github_api):
    leave_failed_drafts(project, "pip")
    open_request(project, "by-hand", guard("pip"))
    assert "A failed draft" not in project.run("review", stdin="s\n").output


def test_a_closing_comment_mentions_nobody_and_its_reason_is_read_back_whole(project, github_api, pull):
    project.run("review", stdin="r\nAs @claude said in #12.\n")
    [(_, comment)] = pull.comments
    assert ("@claude" in comment, "#12" in comment) == (False, False)
    assert states(project) == [("no-pip", "rejected", "As @claude said in #12.")]
