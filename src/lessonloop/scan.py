"""`lessonloop scan`: shows what keeps going wrong in existing transcripts, with no model and no set-up."""

import gc
import os
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from lessonloop.core.agents import TITLES, Agent, by_agent
from lessonloop.core.errors import CouldNotRun, WrongUsage
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import count, say
from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import ASK, BASH
from lessonloop.evidence import READABLE, files_under, find_transcripts, read_transcript, sources
from lessonloop.evidence.failures import telling_line
from lessonloop.evidence.moment import Call, Cost, Moment, Reading
from lessonloop.evidence.source import SourceFile

BATCH_BYTES = 8 << 20
_SHOWN = 5
_WIDTH = 110
_BYTES_IN_MEMORY = 8 << 20

_GO_ON = re.compile(r"\b(continue|proceed|resume|retry|(go|carry) (on|ahead)|keep going|try again)\b", re.I)
_MOST_WORDS_TO_GO_ON = 5
_LEADING_PLACE = re.compile(r"\A\S+\.\w+(:\d+)+:? +(?=\S)")
_LEADING_CD = re.compile(r"\Acd \S+\s*(&&|;|\n)\s*")


@dataclass
class Survey:
    """One pass over some transcripts. Its counts are filled in as `moments` is consumed."""

    files: Sequence[SourceFile]
    sessions: dict[str, Agent] = field(default_factory=dict)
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
            self.sessions.update((session.id, session.agent) for session in reading.sessions)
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
class Failures:
    """The failures that have one signature."""

    example: Moment
    """One that was put right, if any was."""
    times: int = 0
    sessions: set[str] = field(default_factory=set)
    cost: Cost = field(default_factory=Cost)
    routine: bool = True

    def add(self, moment: Moment) -> None:
        if moment.kind == "detour":
            self.example = moment
            return
        self.times += 1
        self.sessions.add(moment.session)
        self.cost += moment.cost
        self.routine &= moment.routine

    @property
    def weight(self) -> tuple[int, int, int]:
        return self.cost.effort, len(self.sessions), self.times


@dataclass
class ScanSummary:
    """What a survey adds up to. Noise is left out."""

    turns: int = 0
    failures: dict[str, Failures] = field(default_factory=dict)
    stops: list[Moment] = field(default_factory=list)
    """The costliest places where the person stopped the agent, and said why."""
    all_stops: int = 0

    @classmethod
    def of(cls, survey: Survey) -> "ScanSummary":
        tally = cls()
        for moment in survey.moments():
            if moment.kind == "human":
                tally._add_turn(moment)
            elif moment.kind in ("failure", "detour") and not moment.noise:
                tally.failures.setdefault(moment.signature, Failures(moment)).add(moment)
        return tally

    @property
    def recurring(self) -> list[Failures]:
        return [each for each in self._worst_first if len(each.sessions) > 1]

    @property
    def single(self) -> list[Failures]:
        return [each for each in self._worst_first if len(each.sessions) == 1 and not each.routine]

    @property
    def _worst_first(self) -> list[Failures]:
        return sorted(self.failures.values(), key=lambda each: each.weight, reverse=True)

    def _add_turn(self, moment: Moment) -> None:
        self.turns += 1
        was_asked = moment.call and moment.call.tool == ASK
        if moment.via in ("declined", "after-interrupt") and not (was_asked or _only_goes_on(moment.text)):
            self.all_stops += 1
            self.stops.append(moment)
            self.stops.sort(key=lambda stop: (stop.cost.effort, stop.time), reverse=True)
            del self.stops[_SHOWN:]


def choose_files(paths: Sequence[Path], everywhere: bool) -> tuple[list[SourceFile], str]:
    """Return the transcripts to read, and words for where they are from."""
    if not (paths or everywhere):
        with suppress(WrongUsage):  # outside a repository
            repo = Repo.find()
            if files := find_transcripts(repo):
                return files, "in this repository"
            cause = f"There are no transcripts of sessions in {repo.root}."
            raise CouldNotRun(cause, "`lessonloop scan --all` reads those of every repository.")
    places = paths or [source.home() for source in sources()]
    if files := files_under(place for place in places if place.exists()):
        return files, "in these files" if paths else "in all repositories"
    cause = f"There are no transcripts in {', '.join(dict.fromkeys(map(str, places)))}."
    raise CouldNotRun(cause, f"Name a folder that holds transcripts of {READABLE}.")


def show_summary(survey: Survey, where: str) -> None:
    tally = ScanSummary.of(survey)
    recurring, single = tally.recurring, tally.single
    failures = count(sum(each.times for each in recurring + single), "failure")
    say(
        f"{count(len(survey.sessions), 'session')} {where}: {count(tally.turns, 'turn')} by a person, "
        f"{failures} beyond routine slips.",
        bold=True,
    )
    if (agents := Counter(survey.sessions.values())).keys() - {"claude-code"}:
        say(f"Sessions: {by_agent(agents)}.")
    seen_with = survey.sessions if len(agents) > 1 else {}
    show_failures("Failures that came back in another session", recurring, _SHOWN, seen_with)
    show_failures("Failures of one session", single, _SHOWN - min(len(recurring), 2), seen_with)
    _show_heading("Where you stopped the agent", tally.all_stops, _SHOWN)
    for stop in tally.stops:
        say(f"  {clip(one_line(stop.text), _WIDTH)}", fg="cyan")
        _show_detail("after", _gist(stop.call, stop.cwd))
        _show_detail("agent", _titles([stop.session], seen_with))
    say("\nMost lessons lie in what was said, which takes a model. `lessonloop try` shows the top three.")


def show_failures(
    title: str, failures: Sequence[Failures], limit: int, agents: Mapping[str, Agent] = {}
) -> None:
    """`agents` gives each session's, where they are to be named."""
    _show_heading(title, len(failures), limit)
    for each in failures[:limit]:
        example = each.example
        say(f"  {_diagnosis(example)}", fg="red")
        _show_detail("seen", f"{count(each.times, 'time')} in {count(len(each.sessions), 'session')}")
        _show_detail("agent", _titles(each.sessions, agents))
        _show_detail("cost", str(each.cost))
        _show_detail("call", _gist(example.call, example.cwd))
        _show_detail("fixed by", " ; ".join(_gist(call, example.cwd) for call in example.fix))
        _show_detail("worked", _gist(example.instead, example.cwd))


def json_lines(survey: Survey) -> Iterator[bytes]:
    """Yield each moment as a line of JSON. Only the last file settles what is routine, so the lines wait."""
    sessions: dict[str, set[str]] = defaultdict(set)
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as waiting:
        for moment in survey.moments():
            if moment.signature and len(sessions[moment.signature]) < 2:
                sessions[moment.signature].add(moment.session)
            waiting.write(b"%d%b\n" % (moment.routine, msgspec.json.encode(moment)))
        waiting.seek(0)
        for line in waiting:
            if line.startswith(b"0"):
                yield line[1:]
            else:
                moment = msgspec.json.decode(line[1:], type=Moment)
                moment.routine = moment.is_routine(len(sessions[moment.signature]))
                yield msgspec.json.encode(moment) + b"\n"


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
            readings.append(read_transcript(file.path, with_successes=False, agent=file.agent))
        except OSError as error:
            readings.append(str(error))
    return readings


def _only_goes_on(text: str) -> bool:
    """Whether these words only let the agent go on, as after a stop by mistake."""
    words = len(text.split())
    return (words <= 1 and text.isascii()) or (words <= _MOST_WORDS_TO_GO_ON and bool(_GO_ON.search(text)))


def _diagnosis(failure: Moment) -> str:
    """Return its telling line without file and line, which differ each time. A linter's rule comes last."""
    line = _LEADING_PLACE.sub("", telling_line(failure.text))
    line = line.replace(f"{failure.cwd}/", "") if failure.cwd else line
    return line if len(line) <= _WIDTH else clip(line, _WIDTH - 25) + line[-25:]


def _gist(call: Call | None, cwd: str) -> str:
    """Return a call without the way to its folder, which would fill the line."""
    if not call:
        return ""
    gist = _LEADING_CD.sub("", call.gist) if call.tool == BASH else f"{call.tool} {call.gist}"
    return gist.replace(f"{cwd}/", "") if cwd else gist


def _titles(sessions: Iterable[str], agents: Mapping[str, Agent]) -> str:
    return ", ".join(sorted({TITLES[agents[session]] for session in sessions if session in agents}))


def _show_heading(title: str, total: int, limit: int) -> None:
    if total:
        say(f"\n{title}" + (f" (the {limit} costliest of {total:,})" if total > limit else ""), bold=True)


def _show_detail(label: str, text: str) -> None:
    if text:
        say(f"    {label:9}{clip(one_line(text), _WIDTH - 11)}")
