"""The processes that runs have started, so that none outlives the runner or a signal."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from lessonloop.core.errors import CouldNotRun

GRACE_SECONDS = 2


class Process(subprocess.Popen[bytes]):
    """The leader of a group of its own, with no terminal."""

    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]

    def __init__(self, command: Sequence[str], env: Mapping[str, str], cwd: Path, gently: bool) -> None:
        self._gently = gently
        pipe = subprocess.PIPE
        super().__init__(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True
        )

    def stop(self) -> None:
        """Does not wait. Outside a sandbox only the client can end its shells, so it gets the chance."""
        self._signal_group("SIGTERM" if self._gently else "SIGKILL")
        self.kill()

    def end(self) -> None:
        self.stop()
        self.wait()
        deadline = time.monotonic() + GRACE_SECONDS
        while self._signal_group("SIGCONT") and time.monotonic() < deadline:
            time.sleep(0.005)
        self._signal_group("SIGKILL")

    def _signal_group(self, name: str) -> bool:
        """Whether any of the group was left to signal."""
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.Signals[name])
                return True
        return False


class Processes:
    def __init__(self) -> None:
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

    def check(self) -> None:
        if self._stopped:
            raise CouldNotRun("Interrupted.", "Run the command again.")

    def stop(self) -> None:
        """Takes no lock, since a signal handler calls it."""
        self._stopped = True
        for process in self._running.copy():
            process.stop()

    @contextlib.contextmanager
    def stopped_by_signals(self) -> Iterator[None]:
        """Otherwise Ctrl-C would wait for every thread's run, and SIGTERM would skip the clean-up."""

        def interrupt(*_: object) -> None:
            first = not self._stopped
            self.stop()
            if first:  # a second signal must not cut the clean-up short
                raise KeyboardInterrupt

        with contextlib.ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():
                for number in signal.Signals:
                    wanted = number.name in ("SIGINT", "SIGTERM", "SIGHUP")
                    if wanted and signal.getsignal(number) != signal.SIG_IGN:
                        restore.callback(signal.signal, number, signal.signal(number, interrupt))
            yield


def bare_environment() -> dict[str, str]:
    """All that is inherited: what Windows cannot start a program without."""
    return {name: os.environ[name] for name in ("SYSTEMROOT", "PATHEXT") if name in os.environ}
