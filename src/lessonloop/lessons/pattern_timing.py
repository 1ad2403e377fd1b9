"""How long a pattern takes on hard input. It runs in another process, since no thread can interrupt `re`."""

import atexit
import functools
import json
import math
import subprocess
import sys
import threading

from lessonloop.core.errors import CouldNotRun
from lessonloop.lessons.hard_inputs import hard_inputs, has_few_choices, must_fail
from lessonloop.lessons.regex_analysis import parse

MAX_FOR_NEW = 16
MAX_FOR_MERGED = 40
"""In units of `slowness`. The gap keeps a pattern that was let in from being switched off by noise."""

_WORKER = """
import faulthandler, json, re, signal, sys, time

def stop(*_):
    raise TimeoutError

def seconds(search, text):
    start = time.process_time()
    search(text)
    return time.process_time() - start

def slowest(search, texts, limit):
    worst = 0
    try:
        for text in texts:
            faulthandler.dump_traceback_later(30 * limit, exit=True) if not has_timer else set_timer(limit)
            worst = max(worst, seconds(search, text))
            if worst >= limit:
                break
    except TimeoutError:
        worst = limit
    finally:
        faulthandler.cancel_dump_traceback_later() if not has_timer else set_timer(0)
    return worst

def set_timer(limit):
    signal.setitimer(signal.ITIMER_VIRTUAL, limit)

if has_timer := hasattr(signal, "setitimer"):
    signal.signal(signal.SIGVTALRM, stop)
unit = max(0.005, min(seconds(re.compile(".*.*.*=").search, "a" * 150) for _ in range(2)))
print("ready", flush=True)
for line in sys.stdin:
    pattern, texts, limit = json.loads(line)
    print(slowest(re.compile(pattern, re.MULTILINE).search, texts, limit * unit) / unit, flush=True)
"""


@functools.cache
def slowness(pattern: str) -> float:
    """The CPU time of the slowest search, as a multiple of a fixed search's, so that any machine agrees.

    One unit is some 30 ms. Timing stops a little above `MAX_FOR_MERGED`.
    """
    nodes = parse(pattern)
    if has_few_choices(nodes):
        return 0
    return _TIMER.ask(pattern + "(?!)" * must_fail(nodes), hard_inputs(nodes), MAX_FOR_MERGED + 1)


class _Timer:
    """One process for all patterns, started when the first needs it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self._close)

    def ask(self, pattern: str, texts: list[str], limit: float) -> float:
        with self._lock:
            try:
                if answer := self._exchange(json.dumps([pattern, texts, limit]).encode() + b"\n"):
                    return float(answer)
            except BaseException:  # or its answer would be taken for the next pattern's
                self._close()
                raise
            self._close()
            return math.inf  # where there is no CPU timer, it ends itself

    def _exchange(self, question: bytes) -> bytes:
        is_new = not self._process or self._process.poll() is not None
        if is_new:
            self._close()
            command = [sys.executable, "-I", "-S", "-W", "ignore", "-c", _WORKER]
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        process = self._process
        if not (process and process.stdin and process.stdout) or (is_new and not process.stdout.readline()):
            raise CouldNotRun("Python could not be started to time a pattern.", "Run the command again.")
        process.stdin.write(question)
        process.stdin.flush()
        return process.stdout.readline()

    def _close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None


_TIMER = _Timer()
