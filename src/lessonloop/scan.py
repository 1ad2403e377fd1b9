"""`lessonloop scan`: shows what keeps going wrong in existing transcripts, with no model and no set-up."""

import gc
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from lessonloop.core.terminal import count, say
from lessonloop.core.text import clip, one_line
from lessonloop.evidence import read_transcript
from lessonloop.evidence.failures import telling_line
from lessonloop.evidence.moment import Moment, Reading
from lessonloop.evidence.source import SourceFile

BATCH_BYTES = 8 << 20
_SHOWN = 10
_WIDTH = 110


@dataclass
class Survey:
    """One pass over some transcripts. Its counts are filled in as `moments` is consumed."""

    files: Sequence[SourceFile]
    sessions: set[str] = field(default_factory=set)
    messages: int = 0
    damaged: int = 0
    unreadable: list[str] = field(default_factory=list)

    def moments(self) -> Iterator[Moment]:
        """Yield each moment once, however many forks and copies hold it."""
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
            yield from _read_transcripts(self.files)
            return
        from concurrent.futures import ProcessPoolExecutor

        pool = ProcessPoolExecutor(min(os.cpu_count() or 1, 8), initializer=gc.disable)
        try:
            for packed in pool.map(_read_packed, batches):
                yield from msgspec.msgpack.decode(packed, type=list[Reading | str])
        finally:
            pool.shutdown(cancel_futures=True)


@dataclass
class _RecurringFailure:
    """The failures that have one signature. The example is one that was put right, if any was."""

    example: Moment
    times: int = 0
    sessions: set[str] = field(default_factory=set)

    @property
    def weight(self) -> tuple[int, bool, int]:
        return len(self.sessions), self.example.kind == "detour", self.times


def show_summary(survey: Survey) -> None:
    kinds: Counter[str] = Counter()
    failures: dict[str, _RecurringFailure] = {}
    stops = []
    for moment in survey.moments():
        kinds[moment.kind] += 1
        if moment.kind != "human":
            _count_moment(failures.setdefault(moment.signature, _RecurringFailure(moment)), moment)
        elif moment.via in ("declined", "after-interrupt"):
            stops.append(moment)
    say(
        f"{count(len(survey.sessions), 'session')}: {count(kinds['human'], 'turn')} by a person, "
        f"{count(kinds['failure'], 'failure')} beyond routine slips, {count(kinds['detour'], 'detour')}.",
        bold=True,
    )
    ranked = sorted(failures.values(), key=lambda failure: failure.weight, reverse=True)
    _show_failures("Failures that came back in another session", [f for f in ranked if len(f.sessions) > 1])
    _show_failures("Failures of one session", [f for f in ranked if len(f.sessions) == 1])
    _show_stops(sorted(stops, key=lambda moment: moment.time, reverse=True))
    say(
        "\nMost corrections are ordinary prompts, which takes a model to see: `lessonloop extract` does that."
    )


def _batches(files: Sequence[SourceFile]) -> Iterator[Sequence[SourceFile]]:
    start = size = 0
    for end, file in enumerate(files, 1):
        size += file.size
        if size >= BATCH_BYTES or end == len(files):
            yield files[start:end]
            start, size = end, 0


def _read_packed(files: Sequence[SourceFile]) -> bytes:
    """Read transcripts in a worker, and return the readings as msgpack: far cheaper than pickling."""
    return msgspec.msgpack.encode(_read_transcripts(files))


def _read_transcripts(files: Sequence[SourceFile]) -> list[Reading | str]:
    """Return a reading for each file, or why there is none."""
    readings: list[Reading | str] = []
    for file in files:
        try:
            readings.append(read_transcript(file.path, with_successes=False))
        except OSError as error:
            readings.append(str(error))
    return readings


def _count_moment(failure: _RecurringFailure, moment: Moment) -> None:
    if moment.kind == "detour":
        failure.example = moment
    else:
        failure.times += 1
        failure.sessions.add(moment.session)


def _show_heading(title: str, total: int) -> None:
    if total:
        say(f"\n{title}" + (f" ({_SHOWN} of {total})" if total > _SHOWN else ""), bold=True)


def _show_failures(title: str, failures: list[_RecurringFailure]) -> None:
    _show_heading(title, len(failures))
    for failure in failures[:_SHOWN]:
        example = failure.example
        say(f"  {clip(telling_line(example.text), _WIDTH)}", fg="red")
        _show_detail("seen", f"{count(failure.times, 'time')} in {count(len(failure.sessions), 'session')}")
        _show_detail("call", example.call.gist if example.call else "")
        _show_detail("fixed by", " ; ".join(call.gist for call in example.fix))
        _show_detail("worked", example.instead.gist if example.instead else "")


def _show_stops(stops: list[Moment]) -> None:
    _show_heading("Where you stopped the agent, newest first", len(stops))
    for stop in stops[:_SHOWN]:
        say(f"  {clip(one_line(stop.text), _WIDTH)}", fg="cyan")
        _show_detail("after", f"{stop.call.tool} {stop.call.gist}" if stop.call else "")


def _show_detail(label: str, text: str) -> None:
    if text:
        say(f"    {label:9}{clip(one_line(text), _WIDTH - 11)}")
