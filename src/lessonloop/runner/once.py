"""What runs share and is dear to make is made once, when the first of them needs it."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from lessonloop.core.errors import Failure

T = TypeVar("T")


class Once(Generic[T]):
    """A value that is made at the first call.

    Threads share the one result, or the one failure: a `setup` that failed is not tried for each case.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._made: list[T] = []
        self._failure: Exception | None = None
        self._lock = threading.Lock()

    def __call__(self) -> T:
        with self._lock:
            if self._failure:
                raise self._failure.with_traceback(None)
            try:
                self._made = self._made or [self._make()]
            except (Failure, OSError) as failure:
                self._failure = failure
                raise
            return self._made[0]
