"""Starts the demo's lessonloop commands, each as a copy of one process that has loaded the program.

Loading it, with the rules that find secrets, takes most of a short command's time.
"""

import contextlib
import functools
import importlib
import json
import os
import runpy
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from lessonloop.core.errors import CouldNotRun

LESSONLOOP = (sys.executable, "-m", "lessonloop")

_STEPS = ("extract.run", "share", "propose.weekly", "gate.gate", "gate.output")
_CAN_FORK = sys.platform == "linux"  # Windows cannot, and the system libraries of macOS do not bear it

Ending = Callable[[], subprocess.CompletedProcess[str]]
"""Waits for a command that has been started."""


@dataclass(frozen=True)
class Starter:
    questions: IO[str]
    answers: IO[str]

    def start(self, args: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Ending:
        """Like starting `LESSONLOOP` with no input, once all is loaded. Each folder runs one at a time."""
        self._send([args, str(cwd), env])
        return functools.partial(self._wait, args, cwd)

    def _wait(self, args: Sequence[str], cwd: Path) -> subprocess.CompletedProcess[str]:
        self._send(str(cwd))
        if not (answer := self.answers.readline()):
            raise CouldNotRun("lessonloop could not be started.", "Install it again.")
        return subprocess.CompletedProcess([*LESSONLOOP, *args], *json.loads(answer))

    def _send(self, question: object) -> None:
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(question), file=self.questions, flush=True)


@contextlib.contextmanager
def open_starter(cwd: Path, env: Mapping[str, str]) -> Iterator[Starter]:
    command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin
        assert process.stdout
        yield Starter(process.stdin, process.stdout)


def _serve() -> None:
    _load()
    running: dict[str, tuple[Callable[[], int], IO[bytes], IO[bytes]]] = {}
    for question in map(json.loads, sys.stdin):
        if isinstance(question, str):
            wait, out, err = running.pop(question)
            print(json.dumps([wait(), _text_of(out), _text_of(err)]), flush=True)
        else:
            args, cwd, env = question
            out, err = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
            running[cwd] = _start(args, cwd, env, out, err), out, err
    for wait, _, _ in running.values():  # the demo has stopped early
        wait()


def _load() -> None:
    from lessonloop.redaction.secrets import vendor_tokens

    # The first time on a machine, this compiles the rules, which takes longer than all the rest of the demo.
    rules = threading.Thread(target=lambda: list(vendor_tokens("any text")), daemon=True)
    rules.start()
    for step in _STEPS if _CAN_FORK else ():
        importlib.import_module(f"lessonloop.{step}")
    rules.join()


def _start(
    args: list[str], cwd: str, env: dict[str, str], out: IO[bytes], err: IO[bytes]
) -> Callable[[], int]:
    if not _CAN_FORK:
        command = [*LESSONLOOP, *args]
        return subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        ).wait
    if child := os.fork():
        return lambda: os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for number, source in enumerate((os.open(os.devnull, os.O_RDONLY), out.fileno(), err.fileno())):
        os.dup2(source, number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir, sys.argv[1:] = None, args
    runpy.run_module("lessonloop", run_name="__main__")
    sys.exit()


def _text_of(file: IO[bytes]) -> str:
    with file:
        file.seek(0)
        return file.read().decode(errors="replace").replace("\r\n", "\n")


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):  # the demo itself tells of it
        _serve()
