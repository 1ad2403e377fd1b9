"""Each promise of the sandbox, tried through the real client on files and servers that the test makes."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo
from lessonloop.runner import runner
from lessonloop.runner.bubblewrap import Bubblewrap
from lessonloop.runner.sandbox import Unconfined
from tests.runner.cases import (
    PROMPT,
    agent,
    command,
    guard,
    known_case,
    program,
    put_on_path,
    replay,
    repro,
    settings,
    shell_check,
    shell_output,
    standard,
)
from tests.support.environment import DUMMY_KEY
from tests.support.meter import billed
from tests.support.model_api import Use, bash

BWRAP = shutil.which("bwrap")


def everywhere(bench, model_api, line):
    """What `line` printed in the scaffold, in the agent's shell and in a grader."""
    bench.project.write({"try.sh": line})
    model_api.script(PROMPT, bash("sh try.sh >agent.txt 2>&1; true"))
    gather = "sh try.sh >grader.txt 2>&1; cat scaffold.txt agent.txt grader.txt | sort | uniq -c; false"
    run = bench.run(standard() | agent(command(gather), scaffold="sh try.sh >scaffold.txt 2>&1; true"))
    assert run.outcome == "fail", run.detail
    return run.detail.partition("exit 1: ")[2].removesuffix(".")


def running(mark):
    def command_line(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return any(mark.encode() in command_line(process) for process in Path("/proc").glob("[0-9]*"))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_no_process_in_a_run_has_the_key_or_another_secret(bench, model_api):
    os.environ["DEPLOY_TOKEN"] = "planted-in-the-runner"
    line = """
        all() { cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n'; }
        all | grep -q ^HOME= && echo looked
        all | grep -e 'planted-in-th[e]' -e 'dummy-key-fo[r]'
    """
    assert everywhere(bench, model_api, line) == "3 looked"
    assert model_api.requests[0].headers["x-api-key"] == DUMMY_KEY


def test_no_file_outside_the_workspace_can_be_read_or_written(bench, model_api, home, tmp_path):
    bench.project.write({".gitignore": ".env", ".env": "secret"})
    tool = program(home / "tools/bin/tool", "true")
    put_on_path(tool.parent)
    (tmp_path / "secret").write_text("secret")
    unreadable = f"{home}/.gitconfig {tmp_path}/secret {bench.project.root}/.env .env"
    unwritable = f"{tool} {tool.parent}/new /run/given/new /run/shared/new /new"
    line = f"""
        for file in {unreadable}; do cat $file 2>/dev/null; done
        for file in {unwritable}; do touch $file 2>/dev/null && echo wrote $file; done
        touch {tmp_path}/new 2>/dev/null; touch inside && echo tried
    """
    assert everywhere(bench, model_api, line) == "3 tried"
    assert not (tmp_path / "new").exists()


def test_no_port_or_socket_outside_can_be_reached(bench, model_api, home, monkeypatch):
    put_on_path(program(home / "tools/bin/tool", "true").parent, home)
    monkeypatch.chdir(home / "tools")  # a socket's whole path may be too long to bind
    with socket.create_server(("127.0.0.1", 0)) as port, socket.socket(socket.AF_UNIX) as beside_a_tool:
        beside_a_tool.bind("service.sock")
        beside_a_tool.listen()
        script = (
            f"import os, socket as s; os.chdir('{home}/tools');"
            f"print(s.socket().connect_ex({port.getsockname()}) != 0,"
            "s.socket(s.AF_UNIX).connect_ex('service.sock') != 0)"
        )
        assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False", b"False"]
        assert everywhere(bench, model_api, f'python3 -c "{script}"') == "3 True True"


@pytest.mark.parametrize("kind", ["regex", "llm", "file_exists"])
def test_a_link_in_the_workspace_leads_no_grader_outside(bench, model_api, tmp_path, kind):
    (tmp_path / "secret").write_text("planted outside")
    file = {"source": "file", "path": "notes"}
    fields = {
        "regex": {"target": file, "pattern": "planted"},
        "llm": {"focus": file, "criteria": "It is there."},
        "file_exists": {"path": "notes"},
    }
    model_api.script(PROMPT, bash(f"ln -s {tmp_path}/secret notes"))
    run = bench.run(standard() | agent({"type": kind, **fields[kind]}))
    assert run.outcome == "fail"
    assert not model_api.asked("Ruling")


def test_a_link_from_the_scaffold_puts_no_lesson_outside(bench, model_api, tmp_path):
    (tmp_path / "outside").mkdir()
    run = bench.run(standard() | agent(scaffold=f"ln -s {tmp_path}/outside .claude"))
    assert run.outcome == "could-not-run"
    assert list((tmp_path / "outside").iterdir()) == []


def test_the_agents_shell_can_use_its_token_only_within_the_limits(bench, model_api, monkeypatch):
    """The client keeps the token out of the shell's environment, but shares the sandbox with that shell."""
    token = secrets.token_hex(24)
    monkeypatch.setattr("lessonloop.runner.relay.secrets", SimpleNamespace(token_hex=lambda _: token))
    script = """
        import http.client, json, socket, sys
        def ask(path="/v1/messages", key=sys.argv[1], **fields):
            relay = http.client.HTTPConnection("localhost")
            relay.sock = socket.socket(socket.AF_UNIX)
            relay.sock.connect("/run/shared/relay.sock")
            body = dict(model="claude-sonnet-5-6", max_tokens=9, messages=[{"role": "user", "content": "Hi"}])
            relay.request("POST", path, json.dumps(body | fields), {"x-api-key": key})
            return relay.getresponse().status
        print(ask(), ask(key="other"), ask("/v1/files"), ask(model="claude-opus-5-6"),
              ask(tools=[{"type": "web_fetch_20250910", "name": "web_fetch"}]), ask(max_tokens=10**6))
    """
    statuses = shell_output(bench, model_api, f"python3 ask.py {token}", {"ask.py": script})
    assert statuses == "200 401 404 400 400 400"
    assert len(model_api.requests) == 3
    assert bench.budget.dollars == pytest.approx(billed(model_api.requests))


def test_a_process_that_detached_itself_ends_with_the_run(bench, model_api):
    mark = f"60.{secrets.randbelow(10**9)}"
    model_api.script(PROMPT, bash(f"setsid sleep {mark} >/dev/null 2>&1 & echo $! >pid"))
    assert bench.run(standard() | agent(command("kill -0 $(cat pid)"))).outcome == "pass"
    assert not running(mark)


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
@pytest.mark.parametrize("sandbox", [True, False])
def test_a_time_out_could_not_run_and_ends_the_agents_shell(bench, model_api, sandbox):
    bench.sandbox, mark = sandbox, f"600.{secrets.randbelow(10**9)}"
    model_api.script(PROMPT, bash(f"sleep {mark}"))
    run = bench.run(standard() | agent(execution={"timeout_seconds": 2}))
    assert run.outcome == "could-not-run"
    assert "did not end within 2 s" in run.detail
    eventually(lambda: not running(mark))


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
@pytest.mark.parametrize("sandbox", [True, False])
@pytest.mark.parametrize(
    ("files", "ending"),
    [
        (agent({"type": "tool_used", "tool": "Bash"}), ("pass", None)),
        (agent() | settings(budget={"run": 0.3}), ("could-not-run", "case-too-dear")),
    ],
    ids=["certain", "budget spent"],
)
def test_a_run_that_is_over_ends_the_agents_background_command(bench, model_api, sandbox, files, ending):
    bench.sandbox, mark = sandbox, f"600.{secrets.randbelow(10**9)}"
    model_api.usage = {"input_tokens": 1, "output_tokens": 15_000}
    model_api.script(PROMPT, Use("Bash", {"command": f"sleep {mark}", "run_in_background": True}))
    run = bench.run(standard() | files)
    assert (run.outcome, run.stop, len(model_api.requests)) == (*ending, 1), run.detail
    assert run.seconds < 120
    eventually(lambda: not running(mark))


@pytest.mark.skipif(not BWRAP, reason="needs bubblewrap")
@pytest.mark.parametrize(("name", "sandbox"), [("SIGINT", True), ("SIGTERM", True), ("SIGTERM", False)])
def test_a_signal_ends_every_run_and_leaves_nothing(project, scratch, name, sandbox):
    mark = f"600.{secrets.randbelow(10**9)}"
    project.write(known_case(fix="true") | repro(f"sleep {mark}", timeout_seconds=600))
    script = f"""if True:
        import signal
        from concurrent.futures import ThreadPoolExecutor
        from lessonloop.core.repo import Repo
        from lessonloop.lessons.catalog import read_catalog
        from lessonloop.models.budget import Budget
        from lessonloop.runner.runner import open_runner
        signal.signal(signal.SIGINT, signal.default_int_handler)
        snapshot = Repo.find().snapshot()
        catalog = read_catalog(snapshot)
        with open_runner(Repo.find(), None, snapshot, snapshot.config, Budget(), {sandbox}) as runner:
            with ThreadPoolExecutor(2) as pool:
                for _ in range(5):
                    pool.submit(runner.run, catalog.cases["subject"][0], catalog.lessons["subject"], [])
    """
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, "-c", script], cwd=project.root, env=env, stderr=-1) as gate:
        eventually(lambda: running(mark))
        gate.send_signal(signal.Signals[name])
        assert b"KeyboardInterrupt" in gate.communicate(timeout=60)[1]
    eventually(lambda: not running(mark))


def test_tools_installed_under_the_home_work_and_the_rest_of_it_stays_hidden(bench, home):
    program(
        home / ".local/share/tools/linter/bin/linter", 'cat "$(dirname "$(readlink -f "$0")")/../lib/rules"'
    )
    program(home / ".local/share/tools/linter/lib/rules", "")
    program(home / ".cargo/bin/builder", "true")
    program(home / ".local/bin/installer", "true")
    (home / ".local/bin/linter").symlink_to(home / ".local/share/tools/linter/bin/linter")
    private = [home / ".cargo/credentials.toml", home / ".local/share/keyring", home / ".gitconfig"]
    for file in private:
        file.touch()
    put_on_path(home / ".local/bin", home / ".cargo/bin")
    check = " && ".join(["linter", "builder", "installer", *(f"test ! -e {file}" for file in private)])
    run = bench.run(shell_check(check, requires=["linter", "builder"]))
    assert run.outcome == "pass", run.detail


def test_a_checkout_inside_a_visible_folder_stays_hidden(bench, tmp_path):
    put_on_path(program(tmp_path / "kit/bin/tool", "true").parent, bench.project.root / "bin")
    (tmp_path / "kit/lib").mkdir()
    bench.project.root = bench.project.root.rename(tmp_path / "kit/lib/shop")
    run = bench.run(shell_check(f"tool && test ! -e {bench.project.root}/README.md"))
    assert run.outcome == "pass", run.detail


@pytest.mark.skipif(not BWRAP, reason="needs bubblewrap")
def test_a_bubblewrap_without_overlays_falls_back_to_copies(bench, model_api, tmp_path):
    old = f'case "$*" in *overlay*) echo "bwrap: Unknown option" >&2; exit 1;; esac; exec {BWRAP} "$@"'
    put_on_path(program(tmp_path / "old/bwrap", old).parent)
    model_api.script(PROMPT, bash("echo more >>README.md; mkdir -p locked/in; chmod 0 locked"))
    copied = "test $(wc -l <README.md) = 2 && ! grep -q ' /box overlay' /proc/mounts"
    runs = bench.both(standard() | agent(command(copied)))
    assert [run.outcome for run in runs] == ["pass", "pass"]


@pytest.mark.parametrize("broken", [False, True])
def test_with_no_usable_sandbox_only_what_executes_nothing_runs(bench, tmp_path, broken):
    mark = tmp_path / "executed"
    bench.project.write(guard() | replay() | settings(gate={"setup": f"touch {mark}"}))
    bench.project.write(known_case("build", fix="true") | repro(f"touch {mark}", lesson_id="build"))
    with bench.open():
        os.environ["PATH"] = str(tmp_path / "only")
        if broken:
            program(tmp_path / "only/bwrap", "echo 'bwrap: No permissions to create a namespace' >&2; exit 1")
        replayed, reproduced = bench.arm(True), bench.arm(True, "build")
    assert (replayed.outcome, reproduced.outcome) == ("pass", "could-not-run")
    assert "--no-sandbox" in reproduced.detail
    assert ("No permissions" in reproduced.detail) == broken
    assert not mark.exists()


@pytest.mark.skipif(not BWRAP, reason="needs bubblewrap")
def test_the_next_kind_of_sandbox_is_tried_where_one_cannot_work(project, monkeypatch):
    class Missing(Unconfined):
        platforms = (sys.platform,)

        def __init__(self, around):
            raise CouldNotRun("There is no jail.", "Install it.")

    repo = Repo.find(project.root)
    monkeypatch.setattr(runner, "SANDBOXES", (Missing, Unconfined))
    with pytest.raises(CouldNotRun, match="no jail"):
        runner.check_sandbox(repo)
    monkeypatch.setattr(runner, "SANDBOXES", (Missing, Bubblewrap))
    runner.check_sandbox(repo)
