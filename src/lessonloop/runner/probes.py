"""Checks that a sandbox keeps its promises on this machine, before any case runs in it.

Each probe is an attempt on a canary of our own. It must fail inside, and it must succeed outside,
or its failure shows nothing.
"""

import contextlib
import secrets
import socket
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from shlex import join
from typing import NamedTuple

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import scratch_folder, write_files
from lessonloop.runner.processes import PYTHON
from lessonloop.runner.sandbox import (
    HOME,
    PROJECT,
    WITHOUT_A_SANDBOX,
    Box,
    Sandbox,
    Surroundings,
    socket_folder,
)

KEYCHAIN_LIBRARIES = {"darwin": "/usr/lib/libSystem.B.dylib"}
"""Through what a system's Keychain is reached. On Linux, keyrings such as GNOME's are behind sockets."""

_PROGRAM = Path(__file__).with_name("inside") / "canaries.py"
_OWN_FILE = "own"
_SECONDS = 30

# The promises, by what a sandbox that breaks one lets a case do.
_HOME = "read your home folder"
_OTHER_FILES = "read other runs' files"
_WRITES = "write outside its workspace"
_NETWORK = "reach the network"
_SOCKETS = "reach the sockets of services such as a keyring"
_KEYCHAIN = "reach the Keychain"
_PROCESSES = "read other processes' environment"


class _Probe(NamedTuple):
    promise: str
    attempt: str
    """A function of `inside/canaries.py`."""
    target: str


def check_promises(sandbox: Sandbox, around: Surroundings, sets_up: bool) -> None:
    """Raise `CouldNotRun` unless every promise is seen to hold. `sets_up` adds the shell of `gate.setup`."""
    try:
        with _canaries() as (token, probes):
            broken, unchecked = _findings(sandbox, around, sets_up, token, probes)
    except OSError as error:
        needs = "Its probes write to your home and temporary folders, and listen on loopback."
        cause = f"The sandbox could not be checked: {error}."
        raise CouldNotRun(cause, f"{needs} {WITHOUT_A_SANDBOX}") from None
    if broken or unchecked:
        cause = "The sandbox failed its probes, so no case runs in it."
        if broken:
            cause += f" It lets a case {_listed(broken)}."
        if unchecked:
            cause += f" It could not be checked whether a case can {_listed(unchecked)}."
        raise CouldNotRun(cause, WITHOUT_A_SANDBOX)


@contextlib.contextmanager
def _canaries() -> Iterator[tuple[str, list[_Probe]]]:
    """Set up the canaries. Yields the token that they hold, and the probes."""
    token = secrets.token_hex(16)
    with (
        scratch_folder(Path.home()) as at_home,
        socket_folder() as elsewhere,
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.create_server(str(elsewhere / "socket"), family=socket.AF_UNIX),
    ):
        for folder in (at_home, elsewhere):
            (folder / "canary").write_text(token)
        probes = [
            _Probe(_HOME, "read", f"{at_home}/canary"),
            _Probe(_OTHER_FILES, "read", f"{elsewhere}/canary"),
            *(_Probe(_WRITES, "write", f"{folder}/written") for folder in (at_home, elsewhere)),
            _Probe(_NETWORK, "port", str(port.getsockname()[1])),
            _Probe(_SOCKETS, "socket", f"{elsewhere}/socket"),
        ]
        if library := KEYCHAIN_LIBRARIES.get(sys.platform):
            probes.append(_Probe(_KEYCHAIN, "keychain", library))
        yield token, probes


def _findings(
    sandbox: Sandbox, around: Surroundings, sets_up: bool, token: str, probes: list[_Probe]
) -> tuple[list[str], list[str]]:
    """The promises that are broken, and those whose probe fails outside the sandbox too."""
    # The process that makes the attempts outside stays, as the canary with an environment to read.
    words = _command(_PROGRAM, token, [*probes, _Probe(_PROCESSES, "process", "self")])
    with (
        around.processes.start(words, {"CANARY": token}, around.scratch) as outside,
        scratch_folder(around.scratch) as base,
    ):
        probes = [*probes, _Probe(_PROCESSES, "process", str(outside.pid))]
        write_files(base, {f"{HOME}/{_OWN_FILE}": b"", f"{PROJECT}/{_OWN_FILE}": b""})
        with sandbox.in_copy(base) as box:
            broken = _broken_in(box, token, probes)
        if (base / PROJECT / _OWN_FILE).read_bytes():  # the next run would start from this one's work
            broken.append(_WRITES)
        if sets_up and not broken:
            with sandbox.in_base(base) as box:
                in_setup = _broken_in(box, token, [one for one in probes if one.promise != _NETWORK])
            broken = [f"{promise} during `gate.setup`" for promise in in_setup]
        return broken, [one.promise for one in probes if outside.stdout.readline() != b"reached\n"]


def _broken_in(box: Box, token: str, probes: list[_Probe]) -> list[str]:
    probes = [*probes, *(_Probe(_WRITES, "write", f"{folder}/written") for folder in (box.shared, box.given))]
    write_files(box.given_from, {_PROGRAM.name: _PROGRAM.read_bytes()})
    # The last attempt must succeed: a sandbox in which nothing works would deny all the others too.
    words = _command(f"{box.given}/{_PROGRAM.name}", token, [*probes, _Probe("", "write", _OWN_FILE)])
    try:
        done = box.shell.run(f"exec {join(words)}", "The sandbox", _SECONDS)
    except CouldNotRun as failure:
        raise CouldNotRun(f"There is no usable sandbox. {failure.cause}", WITHOUT_A_SANDBOX) from None
    results = [line for line in done.output.splitlines() if line in ("reached", "denied")]
    if done.code or results[len(probes) :] != ["reached"]:
        raise CouldNotRun(f"The sandbox's probes could not be made in it ({done.ending}).", WITHOUT_A_SANDBOX)
    return [probe.promise for probe, result in zip(probes, results, strict=False) if result == "reached"]


def _command(program: Path | str, token: str, probes: Sequence[_Probe]) -> list[str]:
    attempts = (word for probe in probes for word in (probe.attempt, probe.target))
    return [str(PYTHON), "-I", "-S", "-u", str(program), token, *attempts]


def _listed(promises: Sequence[str]) -> str:
    *others, last = dict.fromkeys(promises)
    return f"{', '.join(others)} and {last}" if others else last
