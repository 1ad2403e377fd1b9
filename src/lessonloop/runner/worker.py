"""A Python process that answers questions one at a time, and ends itself if one takes too long.

Patterns that a model wrote are matched there, since nothing can interrupt `re` in a thread.
"""

import contextlib
import json
import sys
import threading
from pathlib import Path

from lessonloop.runner.processes import Process, Processes, bare_environment

_END = "end of answer"
_LOOP = """
import faulthandler, json, sys
for line in sys.stdin.buffer:
    faulthandler.dump_traceback_later({seconds}, exit=True)
    answer(*json.loads(line))
    faulthandler.cancel_dump_traceback_later()
    print({end!r}, flush=True)
"""


class Worker:
    def __init__(self, processes: Processes, folder: Path, program: str, seconds: int) -> None:
        """`program` defines `answer`, which prints."""
        self._processes, self._folder = processes, folder
        self._program = program + _LOOP.format(seconds=seconds, end=_END)
        self._process: Process | None = None
        self._running = contextlib.ExitStack()
        self._turn = threading.Lock()

    def ask(self, *question: object) -> str | None:
        """What `answer` printed, or None where it did not finish."""
        with self._turn:
            if not self._process:
                command = [sys.executable, "-I", "-S", "-W", "ignore", "-c", self._program]
                started = self._processes.start(command, bare_environment(), self._folder)
                self._process = self._running.enter_context(started)
            self._process.stdin.write(json.dumps(question).encode() + b"\n")
            self._process.stdin.flush()
            printed = ""
            for line in map(bytes.decode, self._process.stdout):
                if line.strip() == _END:
                    return printed
                printed += line
            self.close()
            return None

    def close(self) -> None:
        self._running.close()
        self._process = None
