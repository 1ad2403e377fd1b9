"""Waiting for a model API that is overloaded, rate-limited or down."""

import contextlib
import math
import random
import threading
import time
from collections.abc import Iterator

import httpx2

PATIENCE_SECONDS = 150
"""How long a request is tried again. The client gives up on a silent one after 180 s at the soonest."""

_FIRST_PAUSE, _LONGEST_PAUSE = 0.005, 0.1  # as parts of that
_FORGOTTEN_AFTER_SECONDS = 120


class Outage:
    """Since when the API has failed every run. They share one patience, or each would wait anew."""

    def __init__(self) -> None:
        self._since = math.inf
        self._last_failure = self._last_answer = -math.inf

    def end(self) -> None:
        self._since, self._last_answer = math.inf, time.monotonic()

    def pause(self, first_try: float, asked: float) -> float | None:
        """Note a failure, and return the seconds until the next try; None to give up.

        `first_try` is when the request was first sent, and `asked` the pause that the API asks for.
        """
        now = time.monotonic()
        if now - self._last_failure > _FORGOTTEN_AFTER_SECONDS:
            self._since = math.inf
        self._since, self._last_failure = min(self._since, max(first_try, self._last_answer)), now
        left = min(self._since, first_try) + PATIENCE_SECONDS - now
        if left <= asked:
            return None
        # As long as it has taken so far, and not in step with the other runs.
        pause = min(max(now - first_try, PATIENCE_SECONDS * _FIRST_PAUSE), PATIENCE_SECONDS * _LONGEST_PAUSE)
        return min(left, max(asked, pause * random.uniform(0.7, 1)))


def pause_asked(response: httpx2.Response) -> float | None:
    """The seconds to wait before a failed request is sent again; None where that cannot help."""
    status, asked = response.status_code, response.headers.get("retry-after", "")
    if status not in (408, 429) and status < 500:
        return None
    if asked.replace(".", "", 1).isdecimal():
        return float(asked)
    return None if status != 529 and response.headers.get("x-should-retry") == "false" else 0


class Waiting:
    """How long a run has had some request that was waiting for its answer to begin."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests, self._since, self._before = 0, 0.0, 0.0

    def seconds(self) -> float:
        with self._lock:
            return self._before + (time.monotonic() - self._since if self._requests else 0)

    @contextlib.contextmanager
    def counted(self) -> Iterator[None]:
        self._change(+1)
        try:
            yield
        finally:
            self._change(-1)

    def _change(self, requests: int) -> None:
        with self._lock:
            now = time.monotonic()
            self._before += now - self._since if self._requests else 0
            self._requests, self._since = self._requests + requests, now
