import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.core.text import head
from lessonloop.evidence import read_transcript
from lessonloop.evidence.failures import is_routine, signature
from lessonloop.evidence.moment import Call
from tests.support.transcript import Transcript

MISSING = "ModuleNotFoundError: No module named 'schema'"


def found(transcript, kind):
    return [moment for moment in read_transcript(transcript.save()).moments if moment.kind == kind]


@pytest.mark.parametrize(
    ("tool", "error"),
    [
        ("Edit", "<tool_use_error>File has not been read yet. Read it first.</tool_use_error>"),
        ("Edit", "<tool_use_error>String to replace not found in file.\nString: command not found"),
        ("Read", "File does not exist."),
        ("Bash", "Exit code 1"),
        ("Bash", "Exit code 2\nls: cannot access 'docs': No such file or directory"),
        ("Bash", "Exit code 1\nE   AssertionError: 2 != 3\n1 failed, 4 passed in 0.2s"),
        ("Bash", "Exit code 2\nsrc/a.ts(3,1): error TS2322: Type 'string' is not a number."),
        ("Bash", "This command requires approval"),
        ("Bash", "PreToolUse:Bash hook error: use uv"),
    ],
)
def test_routine_slips_are_noise(tool, error):
    assert is_routine(Call(tool, {}), error)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            "Exit code 127\n/bin/bash: line 1: pytest: command not found",
            "(eval):3: command not found: pytest",
        ),
        ("error: /tmp/run-1/out-12.json is missing", r"error: 'D:\a b\out-7.json' is missing"),
        ("sh: 1: tsx: not found", "zsh: command not found: tsx"),
        ("(eval):1: no matches found: *.tsx", "zsh: no matches found: app/[id]/page.tsx"),
        (
            f'Traceback (most recent call last):\n  File "/a/b.py", line 3\n{MISSING}',
            f"E   {MISSING}\n1 failed",
        ),
        (
            "fatal: 'main' is already used by worktree at '/a/b c'",
            r"fatal: 'main' is already used by worktree at 'D:\x'",
        ),
        (
            "error: job 3f9a2c1d timed out after 30s",
            "\x1b[31merror\x1b[0m: job 00b1e77aa timed out after 4.5s",
        ),
        ("error: lock held by 1234 on db.sql", "warning: old\nerror: lock held by 9 on ./var/x.sql"),
    ],
)
def test_a_signature_survives_paths_ids_numbers_and_shells(one, other):
    assert not is_routine(Call("Bash", {}), one)
    assert not is_routine(Call("Bash", {}), other)
    assert signature(Call("Bash", {}), one) == signature(Call("Bash", {}), other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (MISSING, MISSING.replace("schema", "yaml")),
        ("generated.txt is missing", "config/db.yaml is missing"),
        ("FileNotFoundError: No such file: '/a/.env'", "FileNotFoundError: No such file: '/a/dev.db'"),
        ("bash: python: command not found", "bash: python3: command not found"),
        ("stale stubs\nmake: *** [build] Error 1", "no database\nmake: *** [build] Error 1"),
    ],
)
def test_other_failures_have_other_signatures(one, other):
    assert signature(Call("Bash", {}), one) != signature(Call("Bash", {}), other)


@given(st.text())
def test_any_error_has_a_short_one_line_signature(error):
    assert len(signature(Call("Bash", {}), error).splitlines()) == 1
    assert len(signature(Call("Bash", {}), error)) <= 160


@given(st.lists(st.from_regex(r"[!-~]{1,30}", fullmatch=True)), st.integers(1, 80))
def test_a_cut_leaves_no_half_word(words, limit):
    kept = head(" ".join(words), limit).removesuffix("…").split()
    assert kept == words[: len(kept)]


def test_failures_that_exit_with_0_are_found():
    session = Transcript().runs("pytest | tail -3", "/bin/bash: line 1: pytest: command not found")
    session.runs("cat old.log", "/bin/bash: line 1: make: command not found")
    session.runs("make serve", "Command running in background with ID: b1")
    session.user(
        f"<task-notification><tool-use-id>{session.last_call_id}</tool-use-id><status>failed</status>"
        '<summary>Background command "serve" failed with exit code 3</summary></task-notification>'
    )
    assert [failure.call.gist for failure in found(session, "failure")] == ["pytest | tail -3", "make serve"]


def test_a_search_that_the_shell_refused_is_a_failure_and_a_log_of_one_is_not():
    refused, search = "(eval):1: no matches found: --include=*.go", r'grep -rn "a\|b" --include=*.go | head'
    session = Transcript().runs(search, refused).runs("cat old.log", refused)
    assert [failure.call.gist for failure in found(session, "failure")] == [search]


def test_what_ran_before_the_same_call_worked_is_its_fix():
    session = Transcript().fails("python3 tools/build.py", MISSING).runs("ls tools")
    session.runs("python3 tools/generate.py").runs("python3 tools/build.py 2>&1 | tail -5")
    [detour] = found(session, "detour")
    assert [call.gist for call in detour.fix] == ["python3 tools/generate.py"]
    assert detour.instead is None


@pytest.mark.parametrize(
    ("failed", "worked"),
    [
        ("pip install requests", "uv add requests"),
        ("pytest", "uv run pytest"),
        ("pytest -x", ".venv/bin/pytest"),
    ],
)
def test_a_changed_call_that_works_stands_in(failed, worked):
    [detour] = found(Transcript().fails(failed, "bash: x: command not found").runs(worked), "detour")
    assert (detour.instead.gist, detour.calls_between) == (worked, 0)


@pytest.mark.parametrize(
    "then",
    [
        lambda session: session.runs("npm run build"),
        lambda session: session.runs("npm run lint"),
        lambda session: session.runs("grep build package.json"),
        lambda session: session.call("Edit", {"file_path": "a.js"}).runs("npm run build -- --quiet"),
    ],
    ids=["a plain retry", "other work", "a look", "an edit"],
)
def test_ordinary_work_is_no_detour(then):
    assert found(then(Transcript().fails("npm run build", MISSING)), "detour") == []
