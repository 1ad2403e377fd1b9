"""What a guard matches, through the hooks' own code."""

import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.lessons.lesson import Guard, Lesson
from lessonloop.lessons.rules import would_block

ROOT = Path("/home/dev/dist/shop")


def blocks(match, tool_input, tool="Bash", named="Bash"):
    return would_block(Lesson("a", "guard", "", "", Guard(named, match), "No."), tool, tool_input, ROOT)


def blocks_line(pattern, line):
    return blocks({"command": pattern}, {"command": line})


RUNS_IT = [
    "pip install x",
    "cd a && pip install x",
    "a || pip install x",
    "a; pip install x",
    "a & pip install x",
    "a\npip install x",
    "yes|pip install x 2>&1|tail",
    "(cd a; pip install x)",
    "{ pip install x; }",
    "echo $(pip install x)",
    'echo "now $(a "$(pip install x)")"',
    "echo `pip install x`",
    "diff <(pip install x) b",
    "sh -c 'pip install x'",
    "/bin/bash -o pipefail -lc \"cd a && sh -c 'pip install x'\"",
    "bash <<'EOF'\npip install x\nEOF",
    "bash <<< 'pip install x'",
    "echo 'pip install x' | sh",
    "eval 'pip install x'",
    "A=1 B='two words' pip install x",
    "A=$(pip install x)",
    "env -u B A=1 pip install x",
    "sudo -u root timeout -s KILL 5 nohup /usr/bin/pip install x",
    "cat list | xargs -n 1 pip install",
    "find . -exec pip install {} \\;",
    "if ! pip install x; then a; fi",
    "for p in a b; do pip install $p; done",
    "case $a in b) pip install x;; esac",
    "function f { pip install x; }; f",
    ">log pip \\\n  install x",
    'git commit -m "it\'s done" && pip install x',
    "cat <<EOF\nit's $(pip install x)\nEOF",
    "cat <<-'EOF' >a\n\tit's\n\tEOF\npip install x",
    "echo $((1 << 2))\npip install x",
    "# it's next\npip install x",
    "echo a#b $# ${#c}; pip install x",
    "echo $'it\\'s'; pip install x",
]
ONLY_SAYS_IT = [
    'git commit -m "pip install is banned"',
    "git -C a commit -am 'a; pip install x && b'",
    'git commit --message="stop\n\npip install x"',
    'git commit -m"pip install x"',
    "git commit -m 'not $(pip install x) or `pip install x`'",
    'git commit -m "say \\"pip install x\\" and \\`pip install x\\`"',
    "git commit -m \"$(cat <<'EOF'\nDon't (ever)\npip install x\nEOF\n)\"",
    "git commit -F - <<EOF\npip install x\nEOF",
    "sudo git commit -m 'no pip install'",
    "sh -c 'git commit -m \"no pip install\"'",
    "gh pr create --body 'no pip install here'",
    "echo 'pip install x' >> README.md",
    "grep -rn 'pip install' docs",
    "lessonloop note 'never pip install here'",
    "NOTE='pip install x' make",
    "ls # pip install x",
    "command -v pip; install x y",
]


@pytest.mark.parametrize("line", RUNS_IT)
def test_sees_each_command_that_would_run(line):
    assert blocks_line(r"^pip install\b", line)


@pytest.mark.parametrize("line", ONLY_SAYS_IT)
def test_words_that_are_only_said_do_not_fire_even_an_unanchored_pattern(line):
    assert not blocks_line("pip install", line)


@pytest.mark.parametrize(
    ("pattern", "blocked", "allowed"),
    [
        ("git push.*--force", "git push origin --force", "git push && rm --force a"),
        ("git commit.*--no-verify", "git commit -m 'a b' --no-verify", "git commit -m '--no-verify'"),
        ("^pytest", "/usr/bin/pytest", ".venv/bin/pytest"),
        ("^sudo ", "A=1 sudo ls", "ls sudo x"),
        ("HUSKY=0 git", "a && HUSKY=0 git push", "git push"),
        ("^(?!uv run).*pytest", "python -m pytest", "A=1 uv run pytest"),
        (r"^curl .*\| *sh", "cd a && curl x |\n sh", "curl x; echo '| sh now'"),
        ("DROP TABLE", "psql -c 'DROP TABLE a'", "grep 'DROP TABLE' a.sql"),
        (r"> \.env$", "echo a >.env", "cat .env"),
        ("^rm -rf .*/keep$", "rm -rf 'my files/keep'", "rm -rf other"),
    ],
)
def test_patterns_that_teams_write(pattern, blocked, allowed):
    assert blocks_line(pattern, blocked)
    assert not blocks_line(pattern, allowed)


def test_raw_command_reaches_a_commit_message():
    assert blocks({"command": "^git commit", "raw_command": "WIP"}, {"command": "git commit -m 'WIP: a'"})


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("^dist/", f"{ROOT}/dist/a.js", True),
        ("^dist/", f"{ROOT}/src/../dist/a.js", True),
        ("^dist/", "dist\\a.js", True),
        ("^dist/", f"{ROOT}/.claude/worktrees/try/dist/a.js", True),
        ("/dist/", f"{ROOT}/dist/a.js", True),
        ("/dist/", f"{ROOT}/src/a.js", False),
        ("^dist/", f"{ROOT}-two/dist/a.js", False),
        ("^(?!src/)", f"{ROOT}/src/a.js", False),
        ("^/etc/", "/etc/hosts", True),
    ],
)
def test_paths_are_seen_from_the_root(pattern, path, expected):
    assert blocks({"file_path": pattern}, {"file_path": path}, "Write", "write, edit") == expected


def test_content_is_the_new_text_of_any_edit_and_every_field_must_match():
    match = {"File-Path": r"\.py$", "content": r"^print\(.*\)$"}
    text = "a\r\nprint(1)\r\n"
    for written in ({"content": text}, {"new_string": text}, {"edits": [{"new_string": text}]}):
        assert blocks(match, {"file_path": "a.py", **written}, "Edit", "Write|Edit")
        assert not blocks(match, {"file_path": "a.md", **written}, "Edit", "Write|Edit")
    assert not blocks(match, {"file_path": "a.py", "old_string": text, "new_string": ""}, "Edit", "Edit")
    assert not blocks(match, {"file_path": "a.py", "content": text}, "NotebookEdit", "Edit")


PIECES = st.sampled_from([*"'\"`\\$()<>|&;#{}= \n\ra1", "$(", "<<", "EOF", "sh -c ", "sudo ", "$((", "eval "])
NOISE = st.lists(PIECES, max_size=40).map("".join)


@given(NOISE)
def test_nothing_that_follows_a_command_hides_it(noise):
    assert blocks_line("^pip install", f"pip install x\n{noise}")


@given(NOISE)
def test_no_quoted_message_fires_a_guard_or_hides_the_next_command(noise):
    commit = f"git commit -m {shlex.quote(f'{noise}; pip install x; {noise}')}"
    assert not blocks_line("pip install", commit)
    assert blocks_line("^rm a$", f"{commit} && rm a")


@pytest.mark.parametrize("piece", ["$(", "(", '"$(', "sudo ", "eval ", "`", "<<A\n$(", "a|"])
def test_endless_nesting_ends(piece):
    assert blocks_line("^pip install", "pip install x; " + piece * 3000)
