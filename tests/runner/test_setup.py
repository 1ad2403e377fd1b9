"""`gate.setup`: its cache, and what it gets to reach a registry."""

import os
import shutil
import socket
import time

import pytest
import time_machine

from lessonloop.runner import setup_cache, setup_inputs
from tests.runner.cases import settings, shell_check

FILES = {"deps.lock": "1", "src/app.txt": "0", "src/deep/more.txt": "more", "docs/guide.txt": "guide"}


@pytest.fixture
def run(project, scratch):
    """Runs `check` after `setup`. Returns whether the command itself ran, seen by its call to a registry."""
    if not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    project.write(FILES)
    with socket.create_server(("127.0.0.1", 0)) as registry:
        registry.setblocking(False)

        def run(setup, check, changes=None, *options, **gate):
            setup = f": >/dev/tcp/127.0.0.1/{registry.getsockname()[1]}; {setup}"
            project.write(shell_check(check) | settings(gate={"setup": setup, **gate}) | (changes or {}))
            project.run("run", "subject", *options)
            try:
                registry.accept()[0].close()
            except BlockingIOError:
                return False
            return True

        yield run


@pytest.fixture
def traced(tmp_path):
    file = tmp_path / "probe"
    file.write_text("x")
    os.utime(file, (1, 1))
    file.read_text()
    if file.stat().st_atime == 1:
        pytest.skip("this file system keeps no access times")


@pytest.mark.parametrize("options", [(), ("--no-sandbox",)], ids=["sandbox", "at another path"])
def test_the_whole_result_is_reused_for_other_code_until_an_input_changes(run, traced, options):
    setup = """
        mkdir -p deps ~/.local/bin; cp deps.lock deps/; ln -s "$PWD/deps" ~/link
        printf '#!/bin/sh\\ncat %s/deps/deps.lock' "$PWD" >~/.local/bin/tool; chmod +x ~/.local/bin/tool
        echo more >>README.md; rm -r docs; git config core.hooksPath .hooks"""
    check = """test "$(tool)$(cat ~/link/deps.lock src/app.txt)" = {} && test ! -e docs &&
        test "$(grep -c more README.md)$(git config core.hooksPath)$(git status --short)" = 1.hooks &&
        echo spoilt >deps/deps.lock"""
    assert run(setup, check.format("110"), None, *options)
    assert not run(setup, check.format("112"), {"src/app.txt": "2", "src/new.txt": ""}, *options)
    assert run(setup, check.format("552"), {"deps.lock": "5"}, *options)
    assert not run(setup, check.format("112"), {"deps.lock": "1"}, *options)
    assert run(setup + "; true", check.format("112"), None, *options)


@pytest.mark.parametrize(
    ("setup", "change"),
    [
        ("cat src/*/m* >out", {"src/deep/more.txt": "2"}),
        ("ls src/de* >out", {"src/deep/2": ""}),
        ("echo >out; ln src/d*/m* -f out", {"src/deep/more.txt": "2"}),
        ("echo >out; sh build.sh", {"docs/extra.txt": "2"}),
        ("git show HEAD:src/$(echo app).txt >out", {"src/app.txt": "2"}),
        pytest.param("dd status=none iflag=noatime of=out if=$(echo src/d*/m*)", {"src/deep/more.txt": "2"}),
    ],
    ids=["read", "listed", "linked", "looked for", "through git", "cloned"],
)
def test_a_result_is_never_stale_for_code_that_the_command_used(run, setup, change):
    script = {"build.sh": "if [ -e docs/extra.txt ]; then echo 2 >out; fi"}
    run(setup, "test -e out", script)
    assert run(setup, "grep 2 out", change)


def test_without_access_times_every_file_is_an_input(run, monkeypatch):
    monkeypatch.setattr(setup_inputs, "_PROBED", {"never read"})
    assert [run("true", "true", change) for change in ({}, {}, {"src/app.txt": "2"})] == [True, False, True]


def test_a_link_in_later_code_leads_no_result_out_of_the_workspace(run, project, tmp_path):
    setup = "mkdir -p src/d$(echo eps) && touch src/d$(echo eps)/made || true"
    run(setup, "test -e src/deps/made")
    (tmp_path / "outside").mkdir()
    (project.root / "src/deps").symlink_to(tmp_path / "outside")
    assert run(setup, "true")
    assert list((tmp_path / "outside").iterdir()) == []


def test_a_result_is_made_again_when_damaged_old_or_unwanted_and_few_are_kept(run, monkeypatch):
    def again(**gate):
        return run("touch made", "test -e made", **gate)

    assert (again(), again(), again(setup_cache=False)) == (True, False, True)
    next(setup_cache.cache_folder().rglob("made")).unlink()
    assert again()
    with time_machine.travel(time.time() + setup_cache.KEPT_SECONDS):
        assert again()
    monkeypatch.setattr(setup_cache, "KEPT_RESULTS", 1)
    run("true", "true")
    assert len(list(setup_cache.cache_folder().glob("result-*"))) == 1


def test_a_cache_that_cannot_be_written_stops_nothing(run, tmp_path):
    (tmp_path / "file").touch()
    os.environ["LESSONLOOP_SETUP_CACHE"] = str(tmp_path / "file" / "cache")
    assert run("touch made", "test -e made")


def test_it_gets_certificates_from_a_folder_that_it_cannot_see_and_no_key(run, home):
    def block(kind, text):
        return f"-----BEGIN {kind}-----\n{text}\n-----END {kind}-----\n"

    (home / "company.pem").write_text(block("CERTIFICATE", "public") + block("PRIVATE " + "KEY", "secret"))
    names = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "npm_config_cafile"]
    os.environ.update(dict.fromkeys(names, str(home / "company.pem")), SSL_CERT_DIR=str(home))
    os.environ.update(PIP_CERT=str(home / "missing"), ALL_PROXY="http://proxy.invalid")
    setup = f'cat ${" $".join(names)} "$SSL_CERT_DIR"/* >out; echo "${{PIP_CERT-none}} $ALL_PROXY" >>out'
    check = "test $(grep -c public out) = 4 && ! grep secret out && grep 'none http://proxy' out"
    run(setup, f'{check} && test -z "$SSL_CERT_FILE"')
