"""The processes that runs start: none outlives the runner, and each has limits."""

import contextlib
import json
import os
import re
import secrets
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import IO

import psutil

from lessonloop.core.config import Gate
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.text import clip, one_line, start_and_end
from lessonloop.evidence.diagnosis import telling_line
from lessonloop.runner.limits import MAX_OUTPUT_BYTES, Folders, Watchdog, too_much_output

PYTHON = Path(sys.executable).resolve()

CLOSING_SECONDS = 10
GRACE_SECONDS = 2
"""How long a stopped process's group has to end, before it is killed."""

_STARTING_SECONDS = 120
_ABRIDGED_CHARACTERS = 200_000
_PIECE_BYTES = 64 * 1024
_END_BYTES = 32  # room for the line that ends an answer
_LOOK_EVERY_SECONDS = 0.1
_END_OF_ANSWER = "end of answer"
_WORKER_LOOP = """
import faulthandler, json, sys
for line in sys.stdin.buffer:
    faulthandler.dump_traceback_later({seconds}, exit=True)
    answer(*json.loads(line))
    faulthandler.cancel_dump_traceback_later()
    print({end!r}, flush=True)
"""


class TimedOut(CouldNotRun):
    pass


@dataclass(frozen=True)
class Done:
    """A finished command's exit code and output."""

    code: int
    output: str
    """Standard output and standard error, merged."""

    @property
    def abridged(self) -> str:
        """Its output without the middle of a very long one, for code that reads it line by line."""
        return start_and_end(self.output, _ABRIDGED_CHARACTERS)

    @property
    def ending(self) -> str:
        """Its exit code and the telling line of its output, for a message."""
        said = clip(one_line(telling_line(self.abridged)), 300)
        return f"exit {self.code}: {said}" if said else f"exit {self.code}"


class Halted(Exception):
    """A command was no longer wanted. Its shell may have ended with it."""


@dataclass(frozen=True)
class Oversight:
    """How a long command is followed while it runs. It must leave no process that writes to its output."""

    on_line: Callable[[str], None]
    """Given each line of output at once."""
    excused: Callable[[], float]
    """Its seconds so far that do not count towards its time limit."""
    is_over: Callable[[], bool]
    """Whether to halt it."""


class Process(subprocess.Popen[bytes]):
    """A child process that leads a group of its own, and has no terminal."""

    stdin: IO[bytes]
    stdout: BufferedReader
    stderr: IO[bytes]

    def __init__(self, command: Sequence[str], env: Mapping[str, str], cwd: Path, gently: bool) -> None:
        self._gently = gently
        pipe = subprocess.PIPE
        super().__init__(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True
        )

    def stop(self) -> None:
        """Signal the group to end, without waiting.

        Outside a sandbox only the client can end its shells, so `gently` gives it the chance.
        """
        self._signal_group("SIGTERM" if self._gently else "SIGKILL")
        self.kill()

    def end(self) -> None:
        """Stop the process, and wait until its whole group is gone or killed."""
        self.stop()
        self.wait()
        deadline = time.monotonic() + GRACE_SECONDS
        while self._signal_group("SIGCONT") and self._has_living_members() and time.monotonic() < deadline:
            time.sleep(0.005)
        self._signal_group("SIGKILL")

    def _has_living_members(self) -> bool:
        """A process that has ended stays in its group until it is reaped, which a container may put off."""
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                if os.getpgid(pid) == self.pid and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    return True
        return False

    def _signal_group(self, name: str) -> bool:
        """Send a signal to the group, and return whether any of it was left."""
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.Signals[name])
                return True
        return False


class Processes:
    """Starts processes and keeps track of them, so that all can be stopped at once."""

    def __init__(self, limits: Gate | None = None) -> None:
        self._limits = limits or Gate()
        self._running: set[Process] = set()
        self._stopped = False

    @contextlib.contextmanager
    def start(
        self, command: Sequence[str], env: Mapping[str, str], cwd: Path, gently: bool = False
    ) -> Iterator[Process]:
        """A process that ends, with its whole group, when the context does."""
        self.check()
        process = Process(command, env, cwd, gently)
        self._running.add(process)
        try:
            self.check()
            yield process
        finally:
            process.end()
            self._running.discard(process)
            for pipe in (process.stdin, process.stdout, process.stderr):
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()

    @contextlib.contextmanager
    def shell(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        own: str,
        folders: Folders,
        gently: bool = False,
    ) -> Iterator["Shell"]:
        """The shell that `command` starts, kept within the limits. It may keep files of its own in `own`."""
        watchdog = Watchdog(self._limits, folders)
        with contextlib.closing(watchdog), self.start(command, env, cwd, gently) as process:
            yield Shell(process, own, watchdog)

    def check(self) -> None:
        """Raise `CouldNotRun` once `stop` has been called."""
        if self._stopped:
            raise CouldNotRun("Interrupted.", "Run the command again.")

    def stop(self) -> None:
        """Stop every process, and start no more. It takes no lock, since a signal handler calls it."""
        self._stopped = True
        for process in self._running.copy():
            process.stop()


class Shell:
    """One `sh` that lives as long as a run, and does all that the run does.

    So a run costs one sandbox, a server that a scaffold or a fix starts stays up, and the runner itself never
    opens a path in a workspace, where a link could lead it to a file outside.
    """

    def __init__(self, process: Process, folder: str, watchdog: Watchdog) -> None:
        self._process, self._folder, self._watchdog = process, folder, watchdog
        with self._time_limit(_STARTING_SECONDS):
            if self._exchange(f"{watchdog.backstop()}; code=0"):
                watchdog.start(process.pid)

    def run(self, script: str, what: str, seconds: float = 120, oversight: Oversight | None = None) -> Done:
        """Run `script`, which is ours, with all else in it quoted. `what` names it in a message."""
        self._watchdog.output_file = f"{self._folder}/{secrets.token_hex(8)}"
        file = shlex.quote(self._watchdog.output_file)
        if oversight:  # through a pipe of its own, whose modes it may change
            steps = f"{{ ( {script}) </dev/null 2>&1; echo $? >{file}; }} | cat; code=1; read -r code <{file}"
        else:  # through a file, since a process left in the background would keep writing to a pipe
            steps = f"( {script}) </dev/null >{file} 2>&1; code=$?; [ ! -s {file} ] || cat {file}"
        with self._time_limit(seconds, oversight) as timed_out:
            done = self._exchange(f"{steps}; true >{file}", oversight)
        self._watchdog.look(after_failure=not done or done.code != 0)
        if found := self._watchdog.finding:
            raise type(found)(f"{what} {found.cause}.", found.remedy)
        if oversight and oversight.is_over():
            raise Halted
        if timed_out.is_set():
            raise TimedOut(f"{what} did not end within {seconds:g} s.", "Make it quicker.")
        if done is None:
            self._process.stop()
            said = clip(one_line(self._process.stderr.read(2000).decode(errors="replace")), 300)
            raise CouldNotRun(f"{what} was cut short: {said or 'its shell was ended'}.", "Run it again.")
        return done

    def close(self) -> None:
        """End the shell in good order. In a sandbox it is process 1, so all others are gone by then too."""
        with self._time_limit(CLOSING_SECONDS):
            self._exchange("exit")

    @contextlib.contextmanager
    def _time_limit(self, seconds: float, oversight: Oversight | None = None) -> Iterator[threading.Event]:
        timed_out, ended, deadline = threading.Event(), threading.Event(), time.monotonic() + seconds

        def keep_time() -> None:
            while not ended.wait(_LOOK_EVERY_SECONDS if oversight else seconds):
                if not oversight or oversight.is_over() or time.monotonic() > deadline + oversight.excused():
                    timed_out.set()
                    self._process.stop()
                    return

        threading.Thread(target=keep_time).start()
        try:
            yield timed_out
        finally:
            ended.set()

    def _exchange(self, steps: str, oversight: Oversight | None = None) -> Done | None:
        """What `steps` printed, and the `$code` that they set. None if the shell has ended."""
        mark = secrets.token_hex(8)
        request = f"{{ {steps}; printf '\\n{mark} %d\\n' $code; }} 2>/dev/null\n"
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(request.encode(errors="surrogateescape"))
            self._process.stdin.flush()
        received, end = bytearray(), re.compile(rf"\n{mark} (\d+)\n".encode())
        read = self._process.stdout.readline if oversight else self._process.stdout.read1
        while piece := read(MAX_OUTPUT_BYTES if oversight else _PIECE_BYTES):
            received += piece
            if found := end.search(received, max(0, len(received) - len(piece) - _END_BYTES)):
                code = found[1]
                del received[found.start() :]
            if len(received) > MAX_OUTPUT_BYTES + (0 if found else _END_BYTES):
                self._watchdog.end_run(too_much_output())
                return None
            if found:
                return Done(int(code), received.decode(errors="replace"))
            if oversight:
                oversight.on_line(piece.decode(errors="replace"))
        return None


class Worker:
    """A Python process that answers questions one at a time, and ends itself if one takes too long.

    Patterns that a model wrote are matched there, since nothing can interrupt `re` in a thread.
    """

    def __init__(self, processes: Processes, folder: Path, program: str, seconds: int) -> None:
        """`program` is Python source that defines a function `answer`, which prints its result."""
        self._processes, self._folder = processes, folder
        self._program = program + _WORKER_LOOP.format(seconds=seconds, end=_END_OF_ANSWER)
        self._process: Process | None = None
        self._running = contextlib.ExitStack()
        self._lock = threading.Lock()

    def ask(self, *question: object) -> str | None:
        """What `answer` printed, or None where it did not finish."""
        with self._lock:
            if not self._process:
                command = [sys.executable, "-I", "-S", "-W", "ignore", "-c", self._program]
                started = self._processes.start(command, bare_environment(), self._folder)
                self._process = self._running.enter_context(started)
            self._process.stdin.write(json.dumps(question).encode() + b"\n")
            self._process.stdin.flush()
            printed = ""
            for line in map(bytes.decode, self._process.stdout):
                if line.strip() == _END_OF_ANSWER:
                    return printed
                printed += line
            self.close()
            return None

    def close(self) -> None:
        self._running.close()
        self._process = None


def bare_environment() -> dict[str, str]:
    """The only variables that a run inherits: those that Windows cannot start a program without."""
    return {name: os.environ[name] for name in ("SYSTEMROOT", "PATHEXT") if name in os.environ}
