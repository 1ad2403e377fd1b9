import pytest

from tests.runner.cases import BUILD, command, known_case, repro, shell_check

FIX = "touch schema.txt"


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_working_fix_fails_without_its_lesson_and_passes_with_it(bench, sandbox):
    bench.sandbox = sandbox
    without, with_lesson = bench.both(known_case(fix=FIX) | repro())
    assert (without.outcome, with_lesson.outcome) == ("fail", "pass"), with_lesson.detail
    assert "exit 2: schema.txt is missing" in without.detail
    assert with_lesson.actions[-2:] == (f"Bash: {FIX} (exit 0)", f"Bash: {BUILD} (exit 0)")
    assert not (bench.project.root / "schema.txt").exists()


@pytest.mark.parametrize(("fix", "outcome"), [(FIX, "pass"), ("true", "fail")])
def test_a_red_run_behind_a_filter_is_a_failure(bench, fix, outcome):
    bench.project.commit(
        {"test.sh": "test -e schema.txt || { echo 'error: schema.txt is missing'; echo '1 failed in 0.1s'; }"}
    )
    without, with_lesson = bench.both(known_case(fix=fix) | repro("sh test.sh 2>&1 | tail -20"))
    assert (without.outcome, with_lesson.outcome) == ("fail", outcome), with_lesson.detail


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (known_case(fix="true") | repro(), "still fails (exit 2"),
        (known_case(fix=f"{FIX}; false") | repro(), "fails (exit 1). Correct `fix`."),
        (known_case(fix=FIX, error="No such table") | repro(), "does not recall the lesson"),
        (known_case(fix=FIX, tool="Read") | repro(), "does not recall the lesson"),
        (known_case(fix=FIX, error="is missing") | repro(quiet="a colon is missing"), "Narrow its `error`"),
        (known_case(instead="git gc") | repro(graders=[command("test -e out")]), "Correct `instead`"),
        (known_case(fix=FIX) | repro(graders=[command("test -e out")]), "The grader `command` failed"),
    ],
)
def test_wrong_advice_fails_with_its_reason(bench, files, said):
    run = bench.run(files)
    assert run.outcome == "fail"
    assert said in run.detail


@pytest.mark.parametrize(
    ("fails", "said"), [("true", "`true` succeeds."), (f"({BUILD}) || {{ {FIX}; false; }}", "plain retry")]
)
def test_a_failure_that_does_not_happen_proves_nothing(bench, fails, said):
    without, with_lesson = bench.both(known_case(fix=FIX) | repro(fails))
    assert (without.outcome, with_lesson.outcome) == ("pass", "fail")
    assert said in without.detail


def test_an_instead_is_graded_on_its_output_and_its_files(bench):
    graders = [
        {"type": "regex", "pattern": "^built$", "flags": "m"},
        {"type": "regex", "pattern": "out/app", "target": "files"},
    ]
    bench.project.write({"pack.sh": "mkdir out; touch out/app; echo built"})
    run = bench.run(known_case(instead="sh pack.sh") | repro(graders=graders))
    assert (run.outcome, run.reply, run.created) == ("pass", "built\n", ("out/app",))


@pytest.mark.parametrize(("check", "outcome"), [("test -e out", "fail"), ("test -d .git", "pass")])
def test_graders_that_pass_without_the_instead_prove_nothing(bench, check, outcome):
    bench.project.write({"pack.sh": "touch out"})
    without, with_lesson = bench.both(known_case(instead="sh pack.sh") | repro(graders=[command(check)]))
    assert (without.outcome, with_lesson.outcome) == (outcome, "pass")


def test_another_lesson_is_a_passing_baseline_only_when_its_advice_works(bench):
    files = known_case(fix=FIX) | known_case("a-wrong", fix="mkdir -p x") | repro()
    assert bench.both(files)[0].outcome == "fail"
    without, _ = bench.both(known_case("b-right", fix=FIX))
    assert without.outcome == "pass"
    assert "`b-right` already deals" in without.detail


def test_the_middle_of_a_long_error_recalls_nothing_as_in_a_session(bench):
    fails = f"seq 5000; ({BUILD}); code=$?; seq 5000; exit $code"
    assert "does not recall" in bench.run(known_case(fix=FIX) | repro(fails)).detail


def test_what_a_fix_starts_is_still_there_for_the_retry(bench):
    fails = "sh ping.sh"
    bench.project.write({"ping.sh": "kill -0 $(cat pid) || { echo 'schema.txt is missing'; exit 1; }"})
    run = bench.run(known_case(fix="(while :; do echo noise; sleep 0.1; done) & echo $! >pid") | repro(fails))
    assert run.outcome == "pass", run.detail


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (repro(scaffold="echo no disk; exit 7"), "The scaffold failed (exit 7: no disk)"),
        (repro(requires=["git", "no-such-program"]), "needs `no-such-program`"),
        (repro(shell="no-such-shell"), "needs `no-such-shell`"),
        (repro("sleep 60", timeout_seconds=1), "did not end within 1 s"),
    ],
)
def test_a_case_that_cannot_run_is_no_failing_baseline(bench, files, said):
    bench.project.write(known_case(fix=FIX) | files)
    with bench.open():
        run = bench.arm(False)
    assert (run.outcome, run.broken_case) == ("could-not-run", True)
    assert said in run.detail


@pytest.mark.parametrize("first_line", [b"", b"#!/bin/sh\r\n"])
def test_a_scaffold_saved_on_windows_works_and_its_fixtures_are_untouched(bench, first_line):
    scaffold = b"\xef\xbb\xbf" + first_line + 'cp "$CASE_DIR/rows.csv" .\r\ntouch größe\r\n'.encode()
    files = shell_check("test -e größe && test $(wc -c <rows.csv) = 3", scaffold=scaffold)
    run = bench.run(files | {"evals/subject/rows.csv": b"a\r\n"})
    assert run.outcome == "pass", run.detail


def test_commands_run_in_the_shell_that_the_case_names(bench):
    assert bench.run(shell_check('test "${0##*/}" = sh', shell="sh")).outcome == "pass"
