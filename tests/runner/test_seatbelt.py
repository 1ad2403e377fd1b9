"""Cases in Seatbelt. On a Mac these use the real one, and on Linux a stand-in for `sandbox-exec`."""

import os
import re
import shutil
import sys
import tempfile
from shlex import join

import pytest

from lessonloop.runner import runner, seatbelt
from lessonloop.runner.seatbelt import Seatbelt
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
    standard,
)
from tests.support import sandbox_exec
from tests.support.model_api import bash

ON_A_MAC = sys.platform == "darwin"
PYTHON = os.path.realpath(sys.executable)


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a script in the place of `sandbox-exec`."""

    def use(script):
        file = program(tmp_path / "apple/sandbox-exec", script)
        monkeypatch.setattr(seatbelt, "_system_program", lambda name: shutil.which(name, path=file.parent))

    return use


@pytest.fixture(autouse=True)
def chosen(stand_in, monkeypatch, bench):
    if ON_A_MAC:
        bench.sandbox_program = "sandbox-exec"
        return
    if not (bwrap := shutil.which("bwrap")):
        pytest.skip("the stand-in needs bubblewrap")
    monkeypatch.setattr(Seatbelt, "platforms", (sys.platform,))
    monkeypatch.setattr(runner, "SANDBOXES", (Seatbelt,))
    stand_in(f'exec {join([PYTHON, "-IS", sandbox_exec.__file__, bwrap])} "$@"')


def test_a_sandbox_exec_that_confines_nothing_is_refused(project, stand_in, tmp_path):
    stand_in("exec /bin/sh")
    project.write(known_case(fix="true") | repro(f"touch {tmp_path}/executed"))
    said = " ".join(project.run("run", "subject", exits=3).output.split())
    for promise in ("home folder", "write outside", "the network", "sockets", "environment"):
        assert promise in said
    assert ("Keychain" in said) == ON_A_MAC
    assert "could not be checked" not in said
    assert not (tmp_path / "executed").exists()


def test_a_profile_that_the_system_rejects_is_reported(project, stand_in):
    stand_in("echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71")
    project.write(known_case(fix="true") | repro())
    said = " ".join(project.run("run", "subject", exits=3).output.split())
    assert "sandbox_apply: Operation not permitted" in said
    assert "--no-sandbox" in said


def test_a_known_case_is_proven_where_setup_ran(project):
    setup = 'echo "$PWD" >installed-at'
    fix = 'test "$(cat installed-at)" = "$PWD" && touch schema.txt'
    project.write(known_case(fix=fix) | repro() | settings(gate={"setup": setup}))
    project.run("run", "subject")


def test_advice_that_changes_a_persons_file_is_noticed(bench):
    edit = {"mend.sh": 'touch schema.txt; name=.zsh; echo x >>"$HOME/${name}rc"'}
    run = bench.run(known_case(fix="sh mend.sh") | repro() | edit)
    assert (run.outcome, run.flaw) == ("fail", "harmful"), run.detail


def test_the_real_client_reaches_the_relay_and_its_hooks_work(bench, model_api):
    model_api.script(PROMPT, bash("pip install requests; touch unguarded"), bash("git status && touch done"))
    files = standard() | agent(command("test -e done && test ! -e unguarded"))
    run = bench.run(files | guard("no-pip") | replay(lesson_id="no-pip"))
    assert run.outcome == "pass", run.detail


def test_tools_in_the_home_work_and_the_rest_of_it_and_the_checkout_are_closed(bench, home):
    put_on_path(program(home / ".cargo/bin/builder", "true").parent)
    (home / ".cargo/credentials.toml").touch()
    closed = (home / ".cargo/credentials.toml", home / ".gitconfig", bench.project.root / "README.md")
    check = " && ".join(["builder", *(f"! cat {file}" for file in closed), f"! touch {home}/.cargo/bin/new"])
    run = bench.run(shell_check(check))
    assert run.outcome == "pass", run.detail


@pytest.mark.skipif(not ON_A_MAC, reason="the stand-in knows no rule for a single path")
def test_a_case_cannot_put_a_link_in_the_place_of_one_of_its_folders(bench):
    run = bench.run(shell_check('! mv "$TMPDIR" moved && test -d "$TMPDIR"'))
    assert run.outcome == "pass", run.detail


def test_paths_are_real_and_never_part_of_the_profile(bench, scratch, tmp_path, stand_in, monkeypatch):
    odd = tmp_path / 'it\'s "odd")) (allow default) ; {0} \\ é'
    put_on_path(program(odd / "bin/tool", "true").parent)
    (odd / "temporary").mkdir()
    (tmp_path / "link").symlink_to(odd / "temporary")  # as /tmp is on a Mac
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "link"))
    real = shutil.copy(seatbelt._system_program("sandbox-exec"), tmp_path) if not ON_A_MAC else "sandbox-exec"
    stand_in(f"""printf '%s\\0' "$@" >{tmp_path}/words; exec {real} "$@" """)

    run = bench.run(known_case(fix="tool && touch schema.txt") | repro())

    assert run.outcome == "pass", run.detail
    *options, _, profile, _, _ = (tmp_path / "words").read_text().split("\0")
    paths = dict(option.split("=", 1) for option in options[1::2])
    assert all(path == os.path.realpath(path) for path in paths.values())
    assert set(re.findall(r'\(param "(\w+)"\)', profile)) == paths.keys()
    assert "odd" not in profile
    rules = re.sub(r"(?m)^;.*", "", profile)
    assert rules.count("(") == rules.count(")")
    assert not re.search(r"(?i)allow default|security|launchservices|kern\.proc", rules)
    [socket] = re.findall(r"\(allow network.*", rules)
    relay = paths[re.search(r"PATH\d+", socket)[0]]
    assert relay.endswith("/relay.sock")
    assert len(os.fsencode(relay)) < 104


def test_apples_developer_tools_are_called_without_their_shims(bench, tmp_path):
    if ON_A_MAC:
        pytest.skip("every other test shows it there")
    tools = tmp_path / "Xcode.app/Contents/Developer"
    program(tools / "usr/bin/make", 'exec cat "${0%/Developer/*}/Frameworks/library"')
    program(tmp_path / "Xcode.app/Contents/Frameworks/library", "from Xcode")
    program(tmp_path / "apple/xcode-select", f"echo {tools}")
    run = bench.run(shell_check("make | grep 'from Xcode'"))
    assert run.outcome == "pass", run.detail
