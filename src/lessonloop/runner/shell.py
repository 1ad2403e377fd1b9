"""One `sh` that lives as long as a run, and does all that the run does.

So a run costs one sandbox, a server that a scaffold or a fix starts stays up, and the runner itself never
opens a path in a workspace, where a link could lead it to a file outside.
"""

import contextlib
import re
import secrets
import shlex
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.text import clip, one_line
from lessonloop.runner.processes import Process

MAX_OUTPUT_BYTES = 32 * 1024 * 1024
CLOSING_SECONDS = 10
_PYTHON_FRAMES = re.compile(r"Traceback \(most recent call last\):\n(?: .*\n)+")


class TimedOut(CouldNotRun):
    pass


@dataclass(frozen=True)
class Done:
    code: int
    output: str
    """Standard output and standard error, merged."""

    @property
    def ending(self) -> str:
        """How it ended, short enough for a message."""
        said = one_line(_PYTHON_FRAMES.sub("", self.output[-4000:]))[-300:]
        return f"exit {self.code}: {said}" if said else f"exit {self.code}"


class Shell:
    def __init__(self, process: Process, folder: str) -> None:
        self._process = process
        self._folder = folder

    def run(self, script: str, what: str, seconds: float = 120) -> Done:
        """`script` is ours, with all else in it quoted. `what` names it in a message."""
        mark = secrets.token_hex(8)
        # Through a file, since a process left in the background would keep writing to a pipe.
        file = shlex.quote(f"{self._folder}/{secrets.token_hex(8)}")
        request = (
            f"{{ ({script}) </dev/null >{file} 2>&1; code=$?;"
            f" [ ! -s {file} ] || head -c {MAX_OUTPUT_BYTES} {file}; true >{file};"
            f" printf '\\n{mark} %d\\n' $code; }} 2>/dev/null\n"
        )
        with self._at_most(seconds) as late:
            done = self._exchange(request, mark)
        if late.is_set():
            raise TimedOut(f"{what} did not end within {seconds:g} s.", "Make it quicker.")
        if done is None:
            self._process.stop()
            said = clip(one_line(self._process.stderr.read(2000).decode(errors="replace")), 300)
            raise CouldNotRun(f"{what} was cut short: {said or 'its shell was ended'}.", "Run it again.")
        return done

    def close(self) -> None:
        """Ends the shell in good order. In a sandbox it is process 1, so all others are gone by then too."""
        with self._at_most(CLOSING_SECONDS):
            self._exchange("exit\n", secrets.token_hex(8))

    @contextlib.contextmanager
    def _at_most(self, seconds: float) -> Iterator[threading.Event]:
        late = threading.Event()

        def give_up() -> None:
            late.set()
            self._process.stop()

        timer = threading.Timer(seconds, give_up)
        timer.start()
        try:
            yield late
        finally:
            timer.cancel()

    def _exchange(self, request: str, mark: str) -> Done | None:
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(request.encode(errors="surrogateescape"))
            self._process.stdin.flush()
        received, read_line = bytearray(), self._process.stdout.readline
        while len(received) <= MAX_OUTPUT_BYTES + 1 and (line := read_line(MAX_OUTPUT_BYTES)):
            if line.startswith(mark.encode()):
                return Done(int(line.split()[1]), received[:-1].decode(errors="replace"))
            received += line
        return None
