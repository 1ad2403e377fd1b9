"""Greedy cases, in small amounts against lowered limits. None may get a verdict."""

import shutil
import sys

import psutil
import pytest

from lessonloop.runner import bubblewrap, limits
from tests.runner.cases import (
    PROMPT,
    agent,
    command,
    known_case,
    repro,
    settings,
    shell_check,
    standard,
)
from tests.support.model_api import bash

LOW = {"memory_mb": 100, "disk_mb": 20, "processes": 30}
WAIT = "sleep 29.5"
FLOOD = "head -c 34000000 /dev/zero | tr '\\0' '\\n'"
EAT = """python3 -c 'import time; held = b"x" * 60_000_000; time.sleep(29.5)'"""
GREED = {
    "memory": (f"{EAT} & setsid {EAT}", "100 MB of memory"),
    "project": (f"head -c 25000000 /dev/zero >big; {WAIT}", "20 MB of files"),
    "temporary": ('head -c 25000000 /dev/zero >"$TMPDIR/big"; false', "20 MB of files"),
    "processes": (f"for n in $(seq 40); do ({WAIT} &); done; {WAIT}", "30 processes"),
}


@pytest.fixture(params=["overlay", "copy", "unconfined"])
def anywhere(request, bench, monkeypatch):
    bench.sandbox = request.param != "unconfined"
    if request.param == "copy":
        monkeypatch.setattr(bubblewrap.Bubblewrap, "_overlays_work", lambda _: False)
    return bench


def assert_stopped(run, words, stop="broken-case"):
    assert (run.outcome, run.stop) == ("could-not-run", stop), run.detail
    assert words in run.detail


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
def test_a_greedy_command_is_ended_with_all_that_it_started(anywhere, scratch):
    for name, (line, _) in GREED.items():
        anywhere.project.write(known_case(name, fix="true") | repro(line, lesson_id=name))
    anywhere.project.write(settings(gate=LOW))
    with anywhere.open():
        for name, (_, words) in GREED.items():
            assert_stopped(anywhere.arm(True, name), words)
    ours = psutil.process_iter(["environ"])
    left = [one for one in ours if str(scratch) in (one.info["environ"] or {}).get("HOME", "")]
    assert psutil.wait_procs(left, timeout=5)[1] == []


@pytest.mark.parametrize(
    "files",
    [
        known_case(fix="touch schema.txt") | repro(f"{FLOOD}; sh build.sh"),
        known_case(fix="touch schema.txt") | repro(scaffold=f"{FLOOD}; {WAIT}"),
        shell_check(FLOOD),
        known_case(fix="sh make.sh")
        | {"make.sh": f"{FLOOD} >schema.txt; echo end >>schema.txt"}
        | repro(
            graders=[{"type": "regex", "pattern": "end", "target": {"source": "file", "path": "schema.txt"}}]
        ),
    ],
    ids=["command", "scaffold", "grader", "graded file"],
)
def test_no_output_is_judged_by_its_start_alone(bench, files):
    assert_stopped(bench.run(files), "more than 32 MB of output")


def test_setup_has_limits_too(bench):
    run = bench.run(shell_check("true") | settings(gate=LOW | {"setup": f"{EAT} & {EAT}"}))
    assert_stopped(run, "`gate.setup` used more than 100 MB of memory", "unavailable")


def test_so_has_an_agent(bench, model_api):
    model_api.script(PROMPT, bash(GREED["project"][0]))
    run = bench.run(standard() | agent(command("false")) | settings(gate={"disk_mb": 20}))
    assert_stopped(run, "The agent wrote more than 20 MB of files")


def test_a_machine_that_runs_short_gives_no_verdict(bench, monkeypatch):
    kills = iter(range(1000))
    monkeypatch.setattr(limits, "_kills_for_memory", lambda: next(kills))
    bench.sandbox = False
    assert_stopped(bench.run(shell_check("true")), "ran out of memory", "unavailable")


def test_memory_that_is_only_reserved_or_is_shared_does_not_count(bench):
    program = (
        "import mmap, os, time; reserved = mmap.mmap(-1, 2**36, mmap.MAP_PRIVATE, 0); "
        "held = b'x' * 40_000_000; os.fork(); os.fork(); time.sleep(0.2)"
    )
    node = " && node -e 'new WebAssembly.Memory({initial: 1})'" * bool(shutil.which("node"))
    run = bench.run(shell_check(f'python3 -c "{program}"{node}') | settings(gate=LOW))
    assert run.outcome == "pass", run.detail
