"""A guard that requires a step, through the registered hooks. Commands that change files really run."""

import json
import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.lessons.lesson import parse_lesson
from lessonloop.lessons.rules import would_block
from tests.support.hooks import LINT_FIRST, NO_PIP, Hooks, call, payload

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")

COMMIT = "git commit -m 'Add a price'"
LESSON = parse_lesson("lint-first", "guard", "", LINT_FIRST.encode())


class Session:
    def __init__(self, project):
        files = {"hooks/guards/lint-first.md": LINT_FIRST, "app.py": "a = 1\n", ".gitignore": "out/\n"}
        self.hooks, self.project = Hooks(project, files), project
        project.write({"app.py": "a = 2\n"})

    def batch(self, *calls, **fields):
        """Each call is a tool, its input and its result."""
        for tool, given_input, _ in calls:
            self.hooks.fire("guard", payload("PreToolUse", tool_name=tool, tool_input=given_input))
        done = [dict(zip(("tool_name", "tool_input", "tool_response"), one, strict=True)) for one in calls]
        self.hooks.fire(
            "recall", payload("PostToolBatch", tool_calls=done, cwd=str(self.project.root), **fields)
        )

    def shell(self, line):
        subprocess.run(line, shell=True, cwd=self.project.root, check=True, capture_output=True)
        self.batch(ran(line))

    def denial(self, line=COMMIT, **fields):
        about = {"tool_name": "Bash", "tool_input": {"command": line}, "cwd": str(self.project.root)}
        return self.hooks.denial(payload("PreToolUse", **about | fields))


def ran(line="make lint", result="(Bash completed with no output)", **more):
    return "Bash", {"command": line, **more}, result


def edited(path="app.py", result="The file has been updated."):
    return "Edit", {"file_path": str(path)}, result


@pytest.fixture
def session(project):
    return Session(project)


def is_denied(line, root):
    return would_block(LESSON, "Bash", {"command": line}, root)


def test_uncommitted_work_is_denied_until_the_step_has_run_and_again_after_an_edit(session):
    denial = session.denial()
    assert all(words in denial for words in ("Run `make lint` first.", "make this call again"))
    assert session.denial()
    assert not session.denial("git status")
    session.batch(ran())
    assert not session.denial()
    assert not session.denial("make lint; git add -A; git commit")
    assert session.denial("echo x >> app.py; git commit -a")
    assert session.denial(session_id="two")
    session.batch(edited(), agent_id="helper")
    assert session.denial()
    session.batch(ran(), agent_id="helper")
    assert not session.denial()
    assert session.project.git("status", "--porcelain") == "M app.py"


@pytest.mark.parametrize(
    "line",
    [
        "make lint && git commit",
        "cd api && make fmt && CI=1 make lint 2>&1 && git add -A && git commit -m x && git push",
        "make lint &&\n  go test ./... && git commit -m \"$(cat <<'EOF'\nFix; it\nEOF\n)\" | tail -3",
        "sed -i s/a/b/ app.py; make lint > lint.log && git commit || echo no",
        "(cd api && make lint) && echo done > /tmp/note && git commit",
        "set -o pipefail; make lint | tail && git commit",
        "bash -c 'make lint' && git commit -m a && git commit -m b",
    ],
)
def test_a_line_in_which_the_call_depends_on_the_step_is_allowed(line, tmp_path):
    assert not is_denied(line, tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "make lint; git commit",
        "make lint\ngit commit",
        "make lint || true && git commit",
        "(make lint || true) && git commit",
        "make lint || git commit",
        "make lint & git commit",
        "make lint | tail && git commit",
        "! make lint && git commit",
        "true || make lint && git commit",
        "git commit && make lint",
        "make lint && git commit -m a; git commit -m b",
        "make lint && echo $(git commit); ls",
        "echo make lint && git commit",
        "make lint --help && git commit",
        "make lint && sed -i s/a/b/ app.py && git commit",
        "make lint && echo x | tee -a app.py && git commit",
        "make lint && cp /tmp/new.py app.py && git commit",
        "make lint && python3 rewrite.py && git commit",
        "make lint && ruff check --fix && git commit",
        "make lint && git stash pop && git commit",
    ],
)
def test_any_other_line_is_denied(line, tmp_path):
    assert is_denied(line, tmp_path)


@given(
    st.lists(st.sampled_from(["make lint", "git commit", "sh -c", "cd", ">", *"&|;()'\"`\n !", "&&", "$("]))
)
def test_any_text_gets_an_answer_and_none_commits_without_the_step(parts):
    line = " ".join(parts)
    assert is_denied(f"git commit; {line}", "/shop")


@pytest.mark.parametrize(
    ("calls", "counts"),
    [
        ([ran("make fmt && make lint 2>&1 && make test", "anything")], True),
        ([ran("make lint 2>&1 | tail -5", "0 issues.")], True),
        ([ran("make lint | head", "All checks passed!")], True),
        ([edited(), ran()], True),
        ([ran(), edited(result="<tool_use_error>No such text</tool_use_error>")], True),
        ([ran(), edited("/elsewhere/plan.md")], True),
        ([ran(), edited()], False),
        ([ran(), ran("python3 rewrite.py")], False),
        ([ran("make lint && python3 rewrite.py")], False),
        ([ran(result="Exit code 2\nAll checks passed!")], False),
        ([ran(result="PreToolUse:Bash hook error: no")], False),
        ([ran(result="The user doesn't want to proceed with this tool use.")], False),
        ([ran(result="Command did not complete within its 1s timeout")], False),
        ([ran(run_in_background=True)], False),
        ([ran("make lint || true")], False),
        ([ran("make lint | tail", "app.py:1:1: F401 unused\nFound 1 error.")], False),
        ([ran("make lint | tail", "a tab in app.py")], False),
        ([ran("make lint | head -1", "gofmt: ok")], False),
        ([ran("make lint | grep app.py")], False),
        ([ran("make lint >/dev/null 2>&1; echo done", "done")], False),
    ],
)
def test_only_a_step_that_is_known_to_have_succeeded_counts(session, calls, counts):
    session.batch(*calls)
    assert bool(session.denial()) != counts


@pytest.mark.parametrize(
    ("line", "is_edit"),
    [
        ("python3 -c \"open('app.py', 'w').write('a = 3')\"", True),
        ("python3 -c \"open('new é.py', 'w')\"", True),
        ("git checkout -q app.py", True),
        ("rm app.py", True),
        ("git add -A", False),
        ("git commit -qam first", False),
        ("git stash -q; git stash pop -q", False),
        ("cd .. && echo x > note", False),
        ("python3 -c \"import os; os.mkdir('out'); open('out/a', 'w')\"", False),
    ],
)
def test_the_shell_edits_only_if_a_file_changes_and_the_steps_own_changes_are_none(session, line, is_edit):
    session.project.write({"app.py": "a = 2  # as the step formatted it\n", "made.py": ""})
    session.batch(ran())
    session.shell(line)
    assert bool(session.denial()) == is_edit


def test_without_the_recording_hook_the_call_goes_ahead_once_the_step_was_started(session):
    assert session.denial()
    assert not session.denial("make lint")
    assert not session.denial()


def test_a_step_that_fails_in_the_first_batch_is_not_taken_for_a_missing_hook(session):
    assert not session.denial("make lint")
    session.hooks.fire("recall", payload("PostToolUseFailure", tool_name="Bash", error="Exit code 2"))
    assert session.denial()


def test_where_no_state_can_be_kept_the_call_goes_ahead(session):
    assert session.denial()
    assert not session.denial(session_id="")
    shutil.rmtree(session.project.root / "hooks/__pycache__/seen")
    session.project.write({"hooks/__pycache__/seen": "a file"})
    assert not session.denial()


def test_only_such_a_rule_has_the_newer_format(project):
    hooks = Hooks(project, {"hooks/guards/a.md": LINT_FIRST, "hooks/guards/b.md": NO_PIP})
    assert [json.loads(project.read(f".claude/lessonloop/guards/{n}.json"))["format"] for n in "ab"] == [2, 1]
    assert hooks.denial(call("make lint && pip install x && git commit")).count("[lessonloop: ") == 2
