"""The processes that runs have started, so that none outlives the runner or a signal."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from lessonloop.core.errors import CouldNotRun

Process = subprocess.Popen[bytes]


class Processes:
    def __init__(self) -> None:
        self._running: set[Process] = set()
        self._stopped = False

    @contextlib.contextmanager
    def start(self, command: Sequence[str], env: Mapping[str, str], cwd: Path) -> Iterator[Process]:
        """A process with no terminal, which ends with its whole group when the context does."""
        self.check()
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True
        )
        self._running.add(process)
        try:
            with contextlib.suppress(BrokenPipeError), process:
                try:
                    self.check()
                    yield process
                finally:
                    kill(process)
        finally:
            self._running.discard(process)

    def check(self) -> None:
        if self._stopped:
            raise CouldNotRun("Interrupted.", "Run the command again.")

    def stop(self) -> None:
        """Takes no lock, since a signal handler calls it."""
        self._stopped = True
        for process in self._running.copy():
            kill(process)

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


def kill(process: Process) -> None:
    if sys.platform == "win32":
        process.kill()
    elif process.returncode is None:  # once it has been waited for, its id may be another's
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def bare_environment() -> dict[str, str]:
    """All that is inherited: what Windows cannot start a program without."""
    return {name: os.environ[name] for name in ("SYSTEMROOT", "PATHEXT") if name in os.environ}
