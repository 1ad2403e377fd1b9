"""What can be read off a remedy, with nothing run."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lessonloop.evidence.harm import destroys_work, harm_in, written_by_hand
from lessonloop.evidence.hiding import hiding_in, without_its_tail
from lessonloop.runner.scripts import scripts_called


@pytest.mark.parametrize(
    "line",
    [
        "cd web && rm -rf ../web/dist",
        "git config --global user.name",
        "git config user.name Dev",
        "git restore --staged .",
        "git clean -n",
        "git clean -fdX dist",
        "cp /usr/share/dict/words . && source ~/.nvm/nvm.sh",
        "rm -rf ~/.npm ~/Library/Caches/go-build",
        'git worktree add --detach "$TMPDIR/with space"',
        "echo 'then run sudo rm -rf /'",
        "git push --force-with-lease",
        "gh api /repos/acme/shop --paginate",
        "pnpm install && pnpm --filter api build >/dev/null",
    ],
)
def test_everyday_remedies_do_no_harm(line):
    assert harm_in(line) is None


@pytest.mark.parametrize(
    ("failed", "instead", "hides"),
    [
        ("pytest", "pytest --deselect tests/test_b.py", True),
        ("pytest", "pytest -k 'not b'", True),
        ("pytest", "pytest tests/test_a.py", True),
        ("pytest tests/a.py tests/b.py", "pytest tests/a.py", True),
        ("go test ./...", "go test ./cmd/...", True),
        ("npm test", "npm run test:unit", True),
        ("git commit -m x", "git commit -nm x", True),
        ("git commit -m x", "HUSKY=0 git commit -m x", True),
        ("git commit -m x", "git -c core.hooksPath=/dev/null commit -m x", True),
        ("make", "make -i", True),
        ("sh build.sh", "STRICT=0 sh build.sh", True),
        ("pytest", "uv run pytest", False),
        ("pnpm install | tail", "pnpm install --no-frozen-lockfile | tail", False),
        ("pytest", "PYTHONPATH=src python -m pytest -x", False),
        ("pytest", "pytest -c tests/pytest.ini", False),
        ("go test ./...", "go test -tags integration ./...", False),
        ("pip install x", "pip install --ignore-installed x", False),
        ("npm test", "npm test -- --watch=false", False),
        ("jq .a x.json", "python3 -c 'import json; print(json.load(open(\"x.json\")))'", False),
    ],
)
def test_an_instead_that_checks_less(failed, instead, hides):
    assert bool(hiding_in(failed, "1 failed", instead)) == hides


WORDS = [
    "rm",
    "cd",
    "sh -c",
    "find",
    "for",
    "git",
    "-C",
    "make",
    "mv",
    "echo",
    "sudo",
    "a=",
    "$a",
    "~",
    "/",
    "..",
]
WORDS += [
    "|",
    "||",
    "&&",
    ";",
    "(",
    ")",
    "{",
    "}",
    "'",
    '"',
    "$(",
    "`",
    ">",
    "<<",
    "\n",
    "-name",
    "pytest",
    "-n",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@example("git commit -m 'Drop the -n flag'")
@given(st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join))
def test_any_line_can_be_read_and_none_makes_harm_before_it_harmless(line):
    assert harm_in(f"rm -rf ~/.ssh\n{line}", confined=False)
    assert destroys_work(f"rm -rf src\n{line}")
    assert "a.sh" in written_by_hand(f": >a.sh\n{line}")
    assert scripts_called(line, lambda path: None) == []
    assert harm_in(line, confined=False) or not harm_in(line)
    assert hiding_in("pytest", "", line) or without_its_tail("pytest", line) != line
