"""Reads many transcripts at once, and yields each incident once."""

import gc
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from lessonloop.transcripts.discover import TranscriptFile
from lessonloop.transcripts.moment import Moment, Reading
from lessonloop.transcripts.reader import read_transcript

BATCH_BYTES = 8 << 20


@dataclass
class Survey:
    files: Sequence[TranscriptFile]
    sessions: set[str] = field(default_factory=set)
    messages: int = 0
    damaged: int = 0
    unreadable: list[str] = field(default_factory=list)

    def moments(self) -> Iterator[Moment]:
        seen: set[str] = set()
        for reading in self._readings():
            if isinstance(reading, str):
                self.unreadable.append(reading)
                continue
            self.sessions.update(session.id for session in reading.sessions)
            self.messages += reading.messages
            self.damaged += reading.damaged
            for moment in reading.moments:
                if seen.isdisjoint(moment.keys):
                    yield moment
                seen.update(moment.keys)

    def _readings(self) -> Iterator[Reading | str]:
        batches = list(_batches(self.files))
        if len(batches) < 4:  # starting workers would take longer than reading
            yield from _read(self.files)
            return
        from concurrent.futures import ProcessPoolExecutor

        pool = ProcessPoolExecutor(min(os.cpu_count() or 1, 8), initializer=gc.disable)
        try:
            for packed in pool.map(_read_packed, batches):
                yield from msgspec.msgpack.decode(packed, type=list[Reading | str])
        finally:
            pool.shutdown(cancel_futures=True)


def _batches(files: Sequence[TranscriptFile]) -> Iterator[Sequence[TranscriptFile]]:
    start = size = 0
    for end, file in enumerate(files, 1):
        size += file.size
        if size >= BATCH_BYTES or end == len(files):
            yield files[start:end]
            start, size = end, 0


def _read_packed(files: Sequence[TranscriptFile]) -> bytes:
    """Several times cheaper than pickling."""
    return msgspec.msgpack.encode(_read(files))


def _read(files: Sequence[TranscriptFile]) -> list[Reading | str]:
    """A reading for each file, or why there is none."""
    readings: list[Reading | str] = []
    for file in files:
        try:
            readings.append(read_transcript(file.path, with_successes=False))
        except OSError as error:
            readings.append(str(error))
    return readings
