import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lessonloop.core.errors import NewerFormat
from lessonloop.evidence import spool
from lessonloop.lessons.registration import EVENTS
from lessonloop.store.health import broken_rules
from tests.support.hooks import call, failure, payload

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")


def test_records_failures_and_session_ends_and_nothing_else(hooks):
    enrolment = hooks.enrol()
    for stdin in (failure("設定", cwd="D:\\Work"), call("ls"), payload("SessionEnd", reason="clear")):
        assert hooks.fire("capture", stdin, LC_ALL="C") == {}
    failed, ended = spool.waiting(enrolment)
    assert (failed.error, failed.cwd, failed.tool_input) == ("設定", "D:\\Work", {"command": "make"})
    assert (ended.session_id, ended.reason) == ("one", "clear")
    assert [path for path in (enrolment.folder / "spool").iterdir() if path.stat().st_mode & 0o077] == []


def test_keeps_nothing_without_enrolment(hooks, home, tmp_path):
    hooks.fire("capture", failure())
    assert not (home / "state").exists()
    enrolment = hooks.enrol()
    hooks.fire("capture", failure(), folder=hooks.project.clone(tmp_path / "another").root)
    enrolment.end()
    hooks.fire("capture", failure())
    assert list(spool.waiting(enrolment)) == []


def test_64_at_once_lose_nothing_while_the_spool_is_being_emptied(hooks):
    enrolment = hooks.enrol()
    running = [hooks.start("capture") for _ in range(64)]
    for number, process in enumerate(running):
        process.stdin.write(failure(f"{number} " + "x" * 9000))
        process.stdin.close()
    seen = []
    for process in running:
        with process:
            process.wait()
        events = list(spool.waiting(enrolment))
        seen += [int(event.error.split()[0]) for event in events]
        spool.acknowledge(enrolment, [event.id for event in events])
    assert sorted(seen) == list(range(64))


def test_a_full_spool_counts_what_it_drops_until_it_is_read(hooks):
    enrolment = hooks.enrol()
    hooks.fire("capture", failure("kept"))
    os.truncate(enrolment.folder / "spool" / "used", 16 * 1024)
    for _ in range(3):
        hooks.fire("capture", failure("lost"))
    kept, dropped = spool.waiting(enrolment)
    assert (kept.error, dropped.count) == ("kept", 3)
    assert list(spool.waiting(enrolment)) == [kept, dropped]
    spool.acknowledge(enrolment, [kept.id, dropped.id])
    hooks.fire("capture", failure("later"))
    assert [event.error for event in spool.waiting(enrolment)] == ["later"]


def test_a_huge_failure_is_shortened_between_words(hooks):
    enrolment = hooks.enrol()
    hooks.fire("capture", failure("first " + "unbroken " * 1_000_000 + "last"))
    [event] = spool.waiting(enrolment)
    assert set(event.error.split()) == {"first", "unbroken", "…", "last"}
    assert len(event.error) < 5000


def test_bad_bytes_cost_only_themselves_and_the_unreadable_is_counted(hooks):
    enrolment = hooks.enrol()
    hooks.fire("capture", failure("A B").replace(b"A B", b"\xff and \\ud83d"))
    hooks.fire("capture", failure()[:-20])
    mended, dropped = spool.waiting(enrolment)
    assert (mended.error, dropped.count) == ("\ufffd and \ufffd", 1)


def test_a_newer_format_is_neither_written_to_nor_read(hooks):
    enrolment = hooks.enrol()
    hooks.fire("capture", failure())
    [event] = spool.waiting(enrolment)
    folder = enrolment.folder / "spool"
    (folder / event.id).rename((folder / event.id).with_suffix(".2"))
    (enrolment.folder / "format").write_text("2")
    before = os.listdir(folder)
    hooks.fire("capture", failure())
    assert os.listdir(folder) == before
    with pytest.raises(NewerFormat):
        list(spool.waiting(enrolment))


ODD_INPUT = {
    "empty": b"",
    "binary": bytes(range(256)) * 10,
    "list": b'["tool_input", "tool_name", "bash pip install", "error", "schema is stale"]',
    "deep": b'{"tool_name":"Bash","tool_input":"pip install","error":' + b"[" * 100_000,
    "types": json.dumps({"tool_name": ["Bash"], "tool_input": "pip install", "error": 1}).encode(),
    "huge": call(tool="Write", content="word " * 2_000_000),
}


@pytest.mark.parametrize("kind", ODD_INPUT)
def test_no_input_disturbs_any_hook(hooks, kind):
    enrolment = hooks.enrol()
    for name in EVENTS:
        assert hooks.fire(name, ODD_INPUT[kind]) == {}
    assert broken_rules(enrolment) == {}


@pytest.mark.parametrize("fault", ["missing", "blocked"])
def test_guards_and_recall_outlive_the_state_folder(hooks, fault):
    enrolment = hooks.enrol()
    if fault == "missing":
        shutil.rmtree(enrolment.folder)
    else:  # files where folders belong refuse writes even to root
        for place in (enrolment.folder / "spool", enrolment.folder / "hooks"):
            place.touch()
        hooks.project.write({"hooks/__pycache__": b""})
    assert hooks.fire("capture", failure()) == {}
    assert hooks.denial(call("pip install x"))
    assert hooks.recalled(failure())
    assert enrolment.folder.exists() == (fault == "blocked")


def test_a_write_that_runs_out_of_room_leaves_no_half_event_and_is_counted(hooks):
    enrolment = hooks.enrol()
    limited = ["/bin/sh", "-c", 'ulimit -f 4; exec "$0" -B hooks/capture.py', sys.executable]
    done = subprocess.run(limited, cwd=hooks.project.root, input=failure("x" * 9000), capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert os.listdir(enrolment.folder / "spool") == ["dropped"]
    assert [event.count for event in spool.waiting(enrolment)] == [1]


def test_the_oldest_supported_python_runs_every_hook(hooks, tmp_path):
    beside = Path(sys.base_prefix).parent.glob("*3.9*/bin/python3.9")  # where uv and pyenv keep theirs
    oldest = shutil.which("python3.9") or next(beside, None)
    if not oldest:
        pytest.skip("needs python3.9")
    (tmp_path / "python3").symlink_to(oldest)
    enrolment = hooks.enrol()
    assert hooks.denial(call("sh -c 'pip install x'"), PATH=str(tmp_path))
    assert hooks.recalled(failure(), PATH=str(tmp_path))
    hooks.fire("capture", failure("x " * 200_000), PATH=str(tmp_path))
    hooks.fire("notice", payload("SessionStart"), PATH=str(tmp_path))
    assert len(list(spool.waiting(enrolment))) == 3
    assert broken_rules(enrolment) == {}
