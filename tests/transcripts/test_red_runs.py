"""Red runs that exit 0, and their diagnoses.

`tool_outputs.jsonl` holds what real tools printed on tiny projects, with long stack traces shortened.
"""

import json
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.evidence import failures
from lessonloop.evidence.failures import diagnostics, is_noise, is_routine, signature, telling_line
from lessonloop.evidence.moment import Call

RUNS = [json.loads(row) for row in Path(__file__).with_name("tool_outputs.jsonl").read_bytes().splitlines()]
RED = [run for run in RUNS if run["exit"]]
GREEN = [run for run in RUNS if not run["exit"]]
SHELL = Call("Bash", {"command": "make check"})


def name(run):
    return f"{run['project']} {run['command']}"


def output_of(label):
    return next(run["output"] for run in RUNS if name(run).startswith(label))


def is_seen(line, output):
    raw = json.dumps(output, ensure_ascii=False).encode()
    return failures.may_hide_failure(raw) and failures.hidden_failure(line, output)


def tail(output, lines):
    return "\n".join(output.splitlines()[-lines:])


@pytest.mark.parametrize("run", RED, ids=name)
def test_a_red_run_is_seen_however_its_status_was_lost(run):
    command, output = run["command"], run["output"]
    assert is_seen(f"{command} || true", output)
    assert is_seen(f"{command} > out.log 2>&1; cat out.log", output)
    assert is_seen(f"cd api && CI=1 timeout 60 {command} 2>&1 | tail -20", tail(output, 20))


@pytest.mark.parametrize("run", GREEN, ids=name)
def test_a_green_run_is_no_failure(run):
    for lines in (3, 20, 1000):
        assert not is_seen(f"{run['command']} 2>&1 | tail -{lines}", tail(run["output"], lines))


@pytest.mark.parametrize(
    "line",
    [
        "cat ci.log",
        "cd logs && /usr/bin/grep -h -A9 FAIL *.log | sort | head",
        "git -C api show HEAD:out.txt",
        "gh run view 12 --log-failed 2>&1 | cut -f3- | tail -50",
        "gh api repos/a/b/issues/1 | python3 -c 'import sys; print(sys.stdin.read())'",
        "for f in *.log; do echo $f; tail -20 $f; done",
        "bash -c 'tail -50 ci.log'",
        "docker logs ci 2>&1 | tail",
        "cat ci.log && make build",
        "make build && cat ci.log | head",
    ],
)
def test_showing_an_old_failure_is_no_failure(line):
    assert [name(run) for run in RED if is_seen(line, run["output"])] == []


def test_a_run_that_really_exited_0_is_red_only_if_it_ends_red():
    red, green = output_of("py-red pytest"), output_of("py-green pytest")
    assert is_seen("./check.sh", green + red)
    assert not is_seen("./check.sh", red + green)
    assert not is_seen("./serve.sh", "Error: no cache, so building one")


def test_a_programs_own_complaint_counts_where_its_status_was_lost():
    assert is_seen("git push 2>&1 | tail -5", "fatal: The current branch a has no upstream branch.")
    assert is_seen("./check.sh 2>&1 | tail", "bash: ./check.sh: Permission denied")
    assert is_seen("go build 2>&1 | head", "package a\n\timports a from b.go: import cycle not allowed")
    assert is_seen("ls; echo ===; ls docs", "a.py\n(eval):1: == not found")


@pytest.mark.parametrize(
    ("run", "rule"),
    [
        ("go-red golangci-lint", "errcheck"),
        ("go-red make lint", "errcheck"),
        ("go-red mise run all", "errcheck"),
        ("py-red flake8", "f401"),
        ("py-red ruff check", "i001"),
        ("py-red ruff format", "formatting"),
        ("py-red pylint", "w0611"),
        ("py-red mypy", "assignment"),
        ("py-red pyright", "reportassignmenttype"),
        ("py-red ty", "invalid-assignment"),
        ("js-red eslint", "no-unused-vars"),
        ("js-red turbo run lint", "no-unused-vars"),
        ("js-red pnpm -r --stream lint", "no-unused-vars"),
        ("js-red tsc --pretty", "ts2322"),
        ("js-red biome", "lint/correctness/nounusedvariables"),
        ("rs-red cargo clippy -- -D", "unused_variables"),
        ("rs-compile cargo build", "e0308"),
        ("jvm-red ktlint", "standard:function-start-of-body-spacing"),
    ],
)
def test_a_findings_signature_is_its_rule(run, rule):
    assert signature(SHELL, output_of(run)) == f"Bash: rule {rule}"
    assert is_routine(SHELL, output_of(run))
    assert not is_noise(SHELL, output_of(run))


@pytest.mark.parametrize(
    "run",
    [run for run in RED if run["project"].endswith("-exc") and "gradle" not in run["command"]],
    ids=name,
)
def test_a_red_tests_signature_is_its_diagnosis(run):
    assert "cannot auto-sign commit" in signature(SHELL, run["output"])
    assert telling_line(run["output"]) in failures.plain_error(run["output"])
    assert not is_noise(SHELL, run["output"])


def go_test(test, message):
    passed = "=== RUN   TestOk\n    ok_test.go:3: got error: not found\n--- PASS: TestOk (0.00s)\n"
    failed = f"=== RUN   {test}\n    a_test.go:9: {message}\n--- FAIL: {test} (0.01s)\n"
    return f"{passed}{failed}FAIL\nFAIL\tshop/api\t0.1s\n[test] ERROR task failed"


def test_one_cause_has_one_signature_whichever_test_wraps_it():
    one, other = go_test("TestA", "seed: cannot sign the commit"), go_test("TestB", "cannot sign the commit")
    assert signature(SHELL, one) == signature(SHELL, other) == "Bash: cannot sign the commit"


def test_bare_comparisons_in_other_tests_do_not_merge():
    assert len({signature(SHELL, go_test(test, "got 1, want 2")) for test in ("TestA", "TestB")}) == 2
    calls = [Call("Bash", {"command": f"python {script}"}) for script in ("a.py", "b.py")]
    assert len({signature(call, "AssertionError: 2 != 3") for call in calls}) == 2


def test_diagnostics_name_each_cause_once():
    rules = ["errcheck", "errcheck", "wrapcheck", "dupl", "unused", "noctx", "nilerr"]
    lines = [f"api/f{n}.go:{n}:2: something is wrong ({rule})" for n, rule in enumerate(rules)]
    report = "".join(f"[lint:go] {line}\n[lint:go] \treturn err\n" for line in lines)
    assert diagnostics(f"{report}[lint:go] ERROR task failed") == [lines[0], *lines[2:6]]


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("mise run lint | tail -1", "[lint] ERROR task failed"),
        ("go test ./... | tail -3", "FAIL\nFAIL\tshop/api\t0.2s\nFAIL"),
        ("bun test", "Exit code 1\n---\n# shop/api\n 3 pass\n 0 fail"),
        ("cat a.txt; grep b a.txt", "Exit code 1\nsome text"),
        ("gh pr list", "Exit code 1\nHTTP 502: Bad Gateway"),
        ("gh pr list", "Exit code 1\nAPI rate limit exceeded for user ID 1."),
        ("git fetch", "Exit code 128\nfatal: unable to access 'x': Could not resolve host: example.com"),
        ("npm i", "Exit code 1\nnpm error code ENOTFOUND\nnpm error network getaddrinfo ENOTFOUND a.example"),
        ("ls", "<tool_use_error>Sibling tool call errored</tool_use_error>"),
    ],
)
def test_noise(command, error):
    assert is_noise(Call("Bash", {"command": command}), error)


def test_a_refused_edit_is_about_its_file():
    error = "<tool_use_error>String to replace not found in file.\nString: a</tool_use_error>"
    paths = ["/one/src/a.py", "/two/src/a.py", "/one/b.py", "/one/a/index.ts", "/one/b/index.ts"]
    calls = [Call("Edit", {"file_path": path}) for path in paths]
    first, *others = [signature(call, error) for call in calls]
    assert first == others[0]
    assert len(set(others)) == 4
    assert is_routine(calls[0], error)
    assert not is_noise(calls[0], error)


def test_the_quick_look_loses_no_failure():
    lines = {line for run in RUNS for line in run["output"].splitlines()}
    assert [line for line in lines if failures.hidden_failure("a | b", line) != is_seen("a | b", line)] == []


@given(st.lists(st.sampled_from([line for run in RUNS for line in run["output"].splitlines()]), max_size=12))
def test_any_mix_of_lines_is_read(lines):
    output = "\n".join(lines)
    assert diagnostics(output)[:1] in ([], [telling_line(output)])
    assert is_routine(SHELL, output) or not is_noise(SHELL, output)


@pytest.mark.parametrize("unit", ["a", "a > ", "a::", "1 a, ", " ", "\n", "_", "a.go:1:1: (", "\x1b]"])
def test_no_output_is_slow_to_read(unit):
    started = time.process_time()
    failures.hidden_failure("check | tail", unit * 30_000)
    signature(SHELL, "FAIL\n" + unit * 30_000)
    assert time.process_time() - started < 2
