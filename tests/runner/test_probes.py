"""`lessonloop run` with sandboxes that leak on purpose. The probes' canaries are all that is reached."""

import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from lessonloop.runner import probes
from lessonloop.runner.sandbox import socket_folder
from tests.runner.cases import known_case, program, put_on_path, repro, settings

BWRAP = shutil.which("bwrap")
pytestmark = pytest.mark.skipif(not BWRAP, reason="needs bubblewrap")

PROMISES = {
    "home": "read your home folder",
    "files": "read other runs' files",
    "writes": "write outside its workspace",
    "network": "reach the network",
    "sockets": "reach the sockets",
    "keychain": "reach the Keychain",
    "processes": "read other processes' environment",
}

# Stands in for macOS's library: a service is found unless the sandbox says otherwise.
LIBRARY = """
    #include <stdlib.h>
    unsigned bootstrap_port = 7;
    int bootstrap_look_up(unsigned own, const char *name, unsigned *found) {
        return own != 7 || getenv("SERVICES_DENIED") ? 1100 : 0;
    }
"""


@pytest.fixture(autouse=True)
def lesson(project, scratch):
    project.write(known_case(fix="touch schema.txt") | repro())


@pytest.fixture
def bwrap(tmp_path):
    """Puts a `bwrap` on PATH that runs the real one, after a Python expression has changed its `words`."""

    def change(expression):
        script = f"import os, sys\nwords = sys.argv[1:]\nos.execv({BWRAP!r}, ['bwrap', *({expression})])"
        file = program(tmp_path / "leaky/bwrap", "")
        file.write_text(f"#!{os.path.realpath(sys.executable)} -IS\n{script}")
        put_on_path(file.parent)

    return change


def adding(*options):
    """The options go before `--remount-ro / --chdir FOLDER /bin/sh`."""
    return f"words[:-5] + {list(map(str, options))} + words[-5:]"


def refusal(project):
    said = " ".join(project.run("run", "subject", exits=3).output.split())
    assert "--no-sandbox" in said
    return said


def named(said):
    return {name for name, words in PROMISES.items() if words in said}


def test_the_real_sandbox_passes_and_no_canary_stays(project, home):
    project.write(settings(gate={"setup": "true"}))
    project.run("run", "subject")
    assert list(home.glob("lessonloop-*")) == []


@pytest.mark.parametrize(
    ("leak", "broken"),
    [
        (lambda home: adding("--ro-bind", home, home), {"home"}),
        (lambda home: adding("--bind", home, home), {"home", "writes"}),
        (lambda home: adding("--share-net"), {"network"}),
        (lambda home: "words[:-8] + ['--bind'] + words[-7:]", {"writes"}),
    ],
    ids=["home read", "home written", "network", "given folder"],
)
def test_a_leak_is_named_and_no_case_runs(project, home, bwrap, leak, broken):
    bwrap(leak(home))
    assert named(refusal(project)) == broken


def test_a_visible_temporary_folder_leaks_files_and_sockets(project, bwrap, monkeypatch):
    with socket_folder() as temporary:  # short enough for the canary's socket
        monkeypatch.setattr(tempfile, "tempdir", str(temporary))
        bwrap(adding("--ro-bind", temporary, temporary))
        assert named(refusal(project)) == {"files", "sockets"}


def test_a_run_that_could_change_the_next_ones_files_is_refused(project, bwrap):
    bwrap("[{'--overlay-src': '--bind'}.get(word, word) for word in words if word != '--tmp-overlay']")
    assert named(refusal(project)) == {"writes"}


def test_a_leak_in_the_shell_of_setup_alone_is_found_before_setup_runs(project, home, bwrap):
    bwrap(f"{adding('--bind', home, home)} if '--share-net' in words else words")
    project.write(settings(gate={"setup": f"touch {home}/set-up"}))
    assert "read your home folder during `gate.setup`" in refusal(project)
    assert not (home / "set-up").exists()


def test_doctor_names_the_leak(project, bwrap):
    bwrap(adding("--share-net"))
    assert "It lets a case reach the network." in project.run("doctor", exits=1).stdout


def test_a_sandbox_in_which_the_probes_cannot_run_is_no_pass(project, bwrap):
    bwrap(adding("--ro-bind", "/bin/true", os.path.realpath(sys.executable)))
    assert "probes could not be made" in refusal(project)


def test_a_canary_that_cannot_be_set_up_is_no_pass(project, tmp_path):
    os.environ["HOME"] = str(tmp_path / "missing")
    assert "could not be checked" in refusal(project)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_keychain_probe_can_fail_pass_or_be_impossible(project, tmp_path, bwrap, monkeypatch):
    def build(source):
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-o", library, "-"], input=source.encode(), check=True
        )

    library = tmp_path / "leaky" / "system.so"
    monkeypatch.setitem(probes.KEYCHAIN_LIBRARIES, sys.platform, str(library))
    bwrap("words")
    assert "probes could not be made" in refusal(project)
    build(LIBRARY)
    assert "It lets a case reach the Keychain." in refusal(project)
    bwrap(adding("--setenv", "SERVICES_DENIED", "1"))
    project.run("run", "subject")
    build(LIBRARY.replace("= 7;", "= 0;"))
    assert "could not be checked whether a case can reach the Keychain" in refusal(project)
