import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.evidence import read_transcript
from lessonloop.evidence.detours import is_same_check
from lessonloop.evidence.moment import Call
from tests.support.transcript import Transcript

ERROR = "error: the schema is stale"


def bash(command):
    return Call("Bash", {"command": command})


def remedies(failed, *then, error=ERROR):
    session = Transcript().fails(failed, error)
    for command in then:
        session.runs(command)
    detours = [moment for moment in read_transcript(session.save()).moments if moment.kind == "detour"]
    return [call.gist for one in detours for call in ([one.instead] if one.instead else one.fix)]


@pytest.mark.parametrize(
    ("later", "is_same"),
    [
        ("cd api && go test ./... 2>&1 | tail -20", True),
        ("go test -v ./... > out.log", True),
        ("go test ./... | grep -E 'ok|FAIL'", True),
        ("go test ./... | grep -v 'no test files'", True),
        ("go vet ./... && go test ./...", True),
        ("go test ./... | grep ok", False),
        ("go test ./... | grep -v FAIL", False),
        ("go test ./... | wc -l", False),
        ("go test ./... || true", False),
        ("go test ./... >/dev/null 2>&1; echo done", False),
        ("go test ./api/...", False),
        ("go test ./... -run TestOne", False),
        ("git stash && go test ./...; git stash pop", False),
        ("rm api/cart_test.go && go test ./...", False),
    ],
)
def test_a_check_is_the_same_unless_it_is_narrower_or_could_hide_the_failure(later, is_same):
    assert is_same_check(bash("go test ./..."), bash(later)) == is_same


def test_a_filter_that_showed_the_failure_would_show_it_again():
    assert is_same_check(bash("make lint | grep cart.go"), bash("cd . && make lint 2>&1 | grep cart.go"))


@pytest.mark.parametrize(
    ("failed", "then"),
    [
        ("./harness.sh verify", ["./harness.sh cleanup"]),
        ("export A=1 && sh harness.sh verify", ["export A=1 && sh harness.sh cleanup"]),
        ("make lint", ["make lint 2>&1 | grep -v schema"]),
        ("harness schema", ["harness cleanup"]),
        ("harness verify", ["harness verify --only cart"]),
        ("harness --all", ["harness --help"]),
        ("cargo build", ["cargo build -p cart"]),
        ("git rebase -i main", ["git rebase --continue"]),
        ("ls schema", ["ls docs"]),
        ("make lint", ["make lint || true"]),
        ("make fmt && make lint", ["make fmt"]),
        ("pytest", ["pytest tests/test_cart.py"]),
        ("pytest tests", ["pytest tests --deselect tests/test_cart.py"]),
        ("pytest tests", ["pytest tests -k 'not cart'"]),
        ("mypy --strict", ["mypy"]),
        ("pytest", ["rm tests/test_schema.py", "pytest"]),
        ("pytest", ["sed -i 's/def test_schema/def skip/' tests/test_cart.py", "pytest"]),
        ("pytest", ["git stash", "pytest"]),
        ("git commit -m x", ["HUSKY=0 git commit -m x"]),
        ("gh pr checks 7", ["gh pr diff 7"]),
        ("./build", ["git commit -am schema", "mkdir notes", "npm test", "./build"]),
    ],
)
def test_what_dodges_a_failure_or_does_something_else_is_no_remedy(failed, then):
    assert remedies(failed, *then) == []


def test_a_fix_leaves_out_what_only_happened_to_run_in_between():
    between = ["mkdir notes", "docker compose up -d", "gh pr comment 7 -b hi", "make schema", "make lint"]
    assert remedies("./build", *between, "./build") == ["docker compose up -d", "make schema"]


@pytest.mark.parametrize(
    ("failed", "error", "worked"),
    [
        ("gh pr diff 7 --stat", "unknown flag: --stat", "gh pr diff 7 --name-only"),
        ("mise run fmt", "error: the config is not trusted", "mise trust && mise run fmt"),
        ("grep -r x --include=*.go", "zsh:1: no matches found: --include=*.go", "grep -r x --include='*.go'"),
        ("git checkout main && git pull", "fatal: 'main' is already used", "git checkout -b x origin/main"),
    ],
)
def test_a_call_that_mends_what_the_error_names_is_a_remedy(failed, error, worked):
    assert remedies(failed, worked, error=error) == [worked]


@given(st.lists(st.sampled_from([*"|&;()'\"\n=*", "", " ", "git", "-C", "make", "uv run", "a/bin/", "grep"])))
def test_any_line_is_the_same_check_as_itself(parts):
    assert is_same_check(bash(" ".join(parts)), bash(" ".join(parts)))
