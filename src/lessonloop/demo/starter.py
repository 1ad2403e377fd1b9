"""Starts the demo's lessonloop commands, each as a copy of one process that has loaded the program.

Loading it, with the rules that find secrets, takes most of a short command's time.
"""

import contextlib
import gc
import importlib
import json
import os
import runpy
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from lessonloop.core.errors import CouldNotRun

LESSONLOOP = (sys.executable, "-m", "lessonloop")

_STEPS = ("extract.run", "share", "propose.weekly", "gate.gate", "gate.output")
_CAN_FORK = sys.platform == "linux"  # Windows cannot, and the system libraries of macOS do not bear it


@dataclass(frozen=True)
class Starter:
    questions: IO[str]
    answers: IO[str]

    def run(self, args: Sequence[str], cwd: Path, env: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
        """Like running `LESSONLOOP` with no input. The first call waits until all is loaded."""
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps([args, str(cwd), env]), file=self.questions, flush=True)
        if not (answer := self.answers.readline()):
            raise CouldNotRun("lessonloop could not be started.", "Install it again.")
        return subprocess.CompletedProcess([*LESSONLOOP, *args], *json.loads(answer))


@contextlib.contextmanager
def open_starter(cwd: Path, env: Mapping[str, str]) -> Iterator[Starter]:
    command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin
        assert process.stdout
        yield Starter(process.stdin, process.stdout)


def _serve() -> None:
    _load()
    for question in sys.stdin:
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            args, cwd, env = json.loads(question)
            code = _run(args, cwd, env, out, err)
            print(json.dumps([code, _text_of(out), _text_of(err)]), flush=True)


def _load() -> None:
    from lessonloop.redaction.secrets import vendor_tokens

    # The first time on a machine, this compiles the rules, which takes longer than all the rest of the demo.
    rules = threading.Thread(target=lambda: list(vendor_tokens("any text")), daemon=True)
    rules.start()
    for step in _STEPS if _CAN_FORK else ():
        importlib.import_module(f"lessonloop.{step}")
    rules.join()
    gc.freeze()  # or each copy would go through all that is loaded when it ends


def _run(args: list[str], cwd: str, env: dict[str, str], out: IO[bytes], err: IO[bytes]) -> int:
    if not _CAN_FORK:
        nothing = subprocess.DEVNULL
        return subprocess.call([*LESSONLOOP, *args], cwd=cwd, env=env, stdin=nothing, stdout=out, stderr=err)
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for number, source in enumerate((os.open(os.devnull, os.O_RDONLY), out.fileno(), err.fileno())):
        os.dup2(source, number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir, sys.argv[1:] = None, args
    runpy.run_module("lessonloop", run_name="__main__")
    sys.exit()


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace").replace("\r\n", "\n")


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):  # the demo itself tells of it
        _serve()
