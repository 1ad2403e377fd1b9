"""On a plain git host each reviewer's laptop runs the gate. They count a lesson's attempts together."""

import contextlib
from collections.abc import Iterator

import msgspec

from lessonloop.attempts import FORMAT, Attempt, AttemptLog, Past
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.formats import decode
from lessonloop.hosts.remote import RefStore, Remote


@contextlib.contextmanager
def sharing_attempts(remote: Remote) -> Iterator[None]:
    """Take in the team's failed attempts first, and afterwards add this laptop's. No pass is shared."""
    store, log = RefStore(remote, "attempts"), AttemptLog.of(remote.repo)
    theirs: dict[str, Attempt] = {}
    for path, content in store.read().items():
        damaged = CouldNotRun(f"{path} in {store.ref} is damaged.", "Delete that file from the ref.")
        theirs |= _failed(decode(path, content, Past, FORMAT, damaged))
    if theirs:
        log.add(Past(FORMAT, theirs))
    try:
        yield
    finally:
        new = {
            f"{name}.json": msgspec.json.encode(Past(FORMAT, {name: attempt}))
            for name, attempt in _failed(log.read()).items()
            if name not in theirs
        }
        if new:
            store.update(lambda _: new, "Record attempts")


def _failed(past: Past) -> dict[str, Attempt]:
    """Without their tallies, which only the laptop that made them may go on from, and without their cost."""
    return {
        name: msgspec.structs.replace(attempt, tallies=None, dollars=0, inputs="")
        for name, attempt in past.attempts.items()
        if attempt.counts_against and name.isalnum()
    }
