"""Ctrl-C, SIGTERM and SIGHUP all end a command in one way, which lets it clean up."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def interruptible(stop: Callable[[], None] = lambda: None) -> Iterator[None]:
    """A context in which each of those signals calls `stop`, and the first raises `KeyboardInterrupt`."""
    is_first = True

    def interrupt(*_: object) -> None:
        nonlocal is_first
        stop()
        if is_first:  # a second signal must not cut the clean-up short
            is_first = False
            raise KeyboardInterrupt

    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in signal.Signals:
                wanted = number.name in ("SIGINT", "SIGTERM", "SIGHUP")
                if wanted and signal.getsignal(number) != signal.SIG_IGN:
                    restore.callback(signal.signal, number, signal.signal(number, interrupt))
        yield
