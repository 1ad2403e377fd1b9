import os
import subprocess

import pytest

from lessonloop.core.layout import Layout
from lessonloop.lessons.registration import hook_files
from tests.support.lesson_requests import guard, open_request, states
from tests.support.terminal import LESSONLOOP, Terminal, editor, needs_terminal

LESSON = "hooks/guards/no-pip.md"


@pytest.fixture(autouse=True)
def with_hooks(project):
    project.commit(hook_files(Layout()))


def review(project, keys, exits=0):
    return project.run("review", "--no-sandbox", stdin=keys, exits=exits).output


@needs_terminal
def test_alone_what_passes_is_merged_beside_uncommitted_work(project):
    for program, blocks in (("pip", None), ("npm", "wrong"), ("yarn", None)):
        open_request(project, f"no-{program}", guard(program, blocks))
    project.write({"README.md": "Unstaged\n", "staged.txt": "Staged\n", "new.txt": "Untracked\n"})
    project.git("add", "staged.txt")
    before = project.git("status", "--porcelain")
    with Terminal(LESSONLOOP, "review", "--no-sandbox", cwd=project.root) as terminal:
        for _ in range(3):
            terminal.press("a", at="[q]uit ?")
        assert terminal.finish() == 1, terminal.text
    assert [state for _, state, _ in states(project)] == ["merged", "open", "merged"]
    assert sorted(os.listdir(project.root / "hooks/guards")) == ["no-pip.md", "no-yarn.md"]
    assert project.git("status", "--porcelain") == before
    assert "no-npm: does-not-help (replay)" in review(project, "s\n")


def test_a_refused_case_is_mended_and_then_merges(project, tmp_path):
    open_request(project, "no-pip", guard("pip", blocks="wrong"))
    review(project, "a\n", exits=1)
    os.environ["EDITOR"] = editor(tmp_path, ("wrong", "pip"))
    review(project, "c\na\n")
    assert "pip x" in project.read("evals/no-pip/case.yaml")


def test_a_gate_that_could_not_run_merges_nothing_and_refuses_nothing(project):
    case = "execution: {prompt: Add a price.}\ngraders: [{name: x, type: file_exists, path: x}]\n"
    open_request(project, "cents", {"standards/cents.md": "Use cents.\n", "evals/cents/case.yaml": case})
    review(project, "a\n", exits=3)
    assert "has not run on this commit" in review(project, "")


@pytest.mark.parametrize("ignored", [False, True])
def test_a_file_in_the_way_is_never_overwritten(project, ignored):
    open_request(project, "no-pip", guard("pip"))
    project.write({LESSON: "Mine\n", ".git/info/exclude": "*.md\n" * ignored})
    assert "was left as it is" in review(project, "a\n", exits=1)
    assert (project.read(LESSON), states(project)) == ("Mine\n", [("no-pip", "open", "")])


def test_a_file_that_changed_on_both_sides_is_not_merged(project):
    open_request(project, "no-pip", guard("pip"))
    main = project.commit({LESSON: "Theirs\n"})
    assert "has changed one of its files" in review(project, "a\n", exits=1)
    assert project.git("rev-parse", "main") == main


@pytest.mark.parametrize("branch", ["feature", "lessonloop/no-pip"])
def test_from_another_branch_it_merges_into_the_default_one(project, tmp_path, branch):
    open_request(project, "no-pip", guard("pip"))
    project.git("switch", *(["-c"] if branch == "feature" else []), branch)
    os.environ["EDITOR"] = editor(tmp_path, ("uv instead", "uv add"))
    review(project, "e\na\n")
    assert "uv add" in project.git("show", f"main:{LESSON}")
    assert project.git("status", "--porcelain", "--branch") == f"## {branch}"
    assert states(project) == [("no-pip", "merged", "")]


@pytest.mark.skipif(os.name == "nt", reason="kills with a POSIX signal")
@pytest.mark.parametrize("hook", ["pre-receive", "post-receive"])
def test_on_a_plain_remote_a_kill_around_the_merge_doubles_nothing(project, tmp_path, hook):
    remote = project.publish(tmp_path / "remote.git")
    open_request(project, "no-pip", guard("pip"))
    local = project.git("rev-parse", "main")
    kill = f'grep -q heads/main || exit 0\nkill -9 "$(cat {tmp_path}/pid)"\nexit 1\n'
    remote.write({f"hooks/{hook}": f"#!/bin/sh\n{kill}"})
    (remote.root / "hooks" / hook).chmod(0o755)
    command = ["sh", "-c", f'echo $$ > {tmp_path}/pid; exec "$0" review --no-sandbox', LESSONLOOP]
    assert subprocess.run(command, cwd=project.root, input=b"a\n", capture_output=True).returncode == -9
    remote.write({f"hooks/{hook}": None})
    review(project, "a\n")
    assert remote.git("log", "--merges", "--format=%s", "main") == "Merge lessonloop/no-pip"
    assert (states(project), project.git("rev-parse", "main")) == ([("no-pip", "merged", "")], local)


def test_an_edit_to_a_rejected_lesson_outlives_its_second_proposal(project, tmp_path):
    open_request(project, "no-pip", guard("pip"))
    os.environ["EDITOR"] = editor(tmp_path, ("Use uv", "Run uv add"))
    review(project, "e\ns\n")
    review(project, "r\nNot yet.\n")
    edit = project.git("rev-parse", "lessonloop/no-pip")
    assert open_request(project, "no-pip", guard("pip")).head != edit
    assert "refs/lessonloop/edits/" in project.git("for-each-ref", "--contains", edit)
    ref = project.git("for-each-ref", "--format=%(refname)", "refs/lessonloop/edits")
    project.git("update-ref", "-d", ref)
    review(project, "q\n")
    assert project.git("rev-parse", ref) == edit
