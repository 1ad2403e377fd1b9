"""The transcripts that are still on this laptop, read again for what the store does not keep. Unredacted."""

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from lessonloop.core.sending import may_be_sent
from lessonloop.core.shortlist import Shortlist, stems
from lessonloop.core.text import head
from lessonloop.evidence import printed_in, read_transcript
from lessonloop.evidence.failures import telling_line
from lessonloop.evidence.moment import Moment, Reading, Success
from lessonloop.evidence.recorder import task_after
from lessonloop.redaction.text import StringFinder, after, ascii_lower, before
from lessonloop.redaction.words import folded
from lessonloop.store.moments import Moments
from lessonloop.store.sessions import Sessions

_MOST_BYTES = 2**30
_MAX_INDEXED = 600
_FEWEST_WORDS, _ALIKE, _MOST_ALIKE = 4, 0.7, 30
_SESSIONS_HELD, _MOST_PASSAGES, _MOST_PLACES_OF_A_WORD = 8, 500, 100
# These are tried on lower-cased text.
_ABOUT_A_SECRET = re.compile(r"pass(?:w|phrase|code)|pwd|secret|api.?key|private key")
_MAY_BE_ABOUT_A_SECRET = re.compile(r"pass(?<!--- pass)(?!e[ds]|ing)|token|key|:\S{1,200}@")
_REACH = 200
"""How far from such a word a secret may stand."""
_LABELS = ("pass", "pwd", "secret", "token", "key")
_SETTING = re.compile(rf"""(?:{"|".join(_LABELS)})[\w"']{{0,12}} ?[:=] ?["']?([^\s"',;]{{6,200}})""")


@dataclass
class _Incident:
    """A moment, and every session that holds a copy of it."""

    moment: Moment
    sessions: set[str]

    @functools.cached_property
    def typed(self) -> set[str]:
        """The stems of a person's words; none for a failure."""
        return stems(self.moment.text) if self.moment.kind == "human" else set()


class History:
    """Searches earlier sessions. Nothing is read until the first search."""

    def __init__(self, sessions: Sessions, moments: Moments) -> None:
        self._sessions, self._stored = sessions, moments
        self._held: dict[Path, Reading] = {}
        self._held_bytes = 0
        self._said = functools.lru_cache(_SESSIONS_HELD)(self._read_said)
        self._printed = functools.lru_cache(_SESSIONS_HELD)(self._read_printed)

    def hold(self, path: Path, reading: Reading) -> None:
        """Keep a reading of a whole transcript, with its calls, so that this run need not read it again."""
        if self._held_bytes < _MOST_BYTES:
            self._held[path] = reading
            self._held_bytes += reading.bytes_read

    def whole(self, path: Path) -> Reading:
        if not (reading := self._held.get(path)):
            self.hold(path, reading := read_transcript(path))
        return reading

    def readings(self, session: str | None = None) -> Iterator[Reading]:
        """Yield a reading of each transcript, of one session or of all."""
        for name in [session] if session else sorted(self._paths):
            for path in self._paths.get(name, ()):
                with suppress(OSError):  # `gather` reports what cannot be read
                    yield self.whole(path)

    def of_session(self, session: str) -> list[Moment]:
        """Return a session's words of the person's and its failures, in order."""
        return self._by_session.get(session, [])

    def failures(self) -> list[Moment]:
        """Return each failure once, however many forks hold it."""
        return list({one.keys[0]: one for one in self._moments if one.kind == "failure"}.values())

    def typed_elsewhere(self, moment: Moment) -> list[Moment]:
        """Return where the person typed nearly these words in other sessions."""
        if len(moment.text.split()) < _FEWEST_WORDS or len(moment.text) > _MAX_INDEXED:
            return []
        words, near = stems(moment.text), self._nearest(moment.text, _MOST_ALIKE, {moment.session})
        return [self._as_counted(one) for one in near if _are_the_same(one.typed, words)]

    def most_like(self, text: str, limit: int, other_than: Container[str]) -> list[Moment]:
        """Return the person's words and failures that are most like `text`, one from each other session."""
        found: dict[str, Moment] = {}
        for moment in map(self._as_counted, self._nearest(text, 10 * limit, other_than)):
            found.setdefault(moment.session, moment)
        return list(found.values())[:limit]

    def with_requests(self, successes: Iterable[Success]) -> Iterator[Success]:
        """Yield each call with the request that it served."""
        turns = {
            name: [one for one in moments if one.kind == "human"]
            for name, moments in self._by_session.items()
        }
        for success in successes:
            if before := bisect.bisect(
                turns.get(success.session, []), success.time, key=lambda turn: turn.time
            ):
                turn = turns[success.session][before - 1]
                success.task = task_after(turn.task, turn.text, turn.via)
            yield success

    def printed_around(self, moment: Moment) -> str | None:
        """Return all that tools printed in a moment's session; None if its transcript is gone."""
        found = [self._printed(name) for name in {moment.file.partition("/")[0], moment.session}]
        return None if all(one is None for one in found) else "\n".join(filter(None, found))

    def successes(self, session: str | None = None) -> Iterator[Success]:
        """Yield the calls that worked, with all of their input, of one session or of all."""
        return (success for reading in self.readings(session) for success in reading.successes)

    def about_secrets(self, session: str, texts: str) -> list[str]:
        """Return what may label a secret that `texts` repeat: calls, words, errors and printed settings."""
        said = list(filter(None, map(_part_about_secrets, dict.fromkeys(self._said(session)))))
        printed = self._printed(session) or ""
        settings = {
            before(printed, found.start()) + printed[found.start() : found.end() + 1]
            for found in _settings_in(ascii_lower(printed))
            if printed[found.start(1) : found.end(1)] in texts
        }
        return [*said[-_MOST_PASSAGES:], *sorted(settings)[:_MOST_PASSAGES]]

    def passages_with(self, session: str, words: Iterable[str]) -> list[str]:
        """Return the places in all of a session's text that hold one of `words`, which are `folded`."""
        text = "\n".join([*self._said(session), self._printed(session) or ""])
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for word, at in StringFinder(words).occurrences(folded(text)):
            if len(found[word]) < _MOST_PLACES_OF_A_WORD:
                lead = before(text, at)
                found[word].setdefault(
                    lead[-20:], lead + after(text, at, 80)
                )  # one for each way to lead up to it
        return list(dict.fromkeys(passage for places in found.values() for passage in places.values()))

    def _read_said(self, session: str) -> list[str]:
        moments = self.of_session(session)
        calls = [*(one.call for one in moments if one.call), *(one.call for one in self.successes(session))]
        return [*(one.text for one in moments), *("\n".join(call.input.values()) for call in calls)]

    def _read_printed(self, session: str) -> str | None:
        try:
            paths = self._paths.get(session)
            return "\n".join(text for path in paths for text in printed_in(path)) if paths else None
        except OSError:
            return None

    @functools.cached_property
    def _paths(self) -> dict[str, list[Path]]:
        """Each session's transcript, with its subagents'."""
        paths = defaultdict(list)
        for identity, path in self._sessions.paths().items():
            paths[identity.partition("/")[0]].append(path)
        return dict(paths)

    def _nearest(self, text: str, limit: int, other_than: Container[str]) -> Iterator[_Incident]:
        incidents, shortlist = self._index
        for incident in (incidents[key] for key in shortlist.nearest(text, limit)):
            if not any(session in other_than for session in incident.sessions):
                yield incident

    def _as_counted(self, incident: _Incident) -> Moment:
        """Return that copy of it which the store has counted."""
        copies = (replace(incident.moment, session=session) for session in sorted(incident.sessions))
        return next(filter(self._stored.has, copies), incident.moment)

    @functools.cached_property
    def _by_session(self) -> dict[str, list[Moment]]:
        found = defaultdict(list)
        for moment in sorted(self._moments, key=lambda moment: moment.time):
            found[moment.session].append(moment)
        return found

    @functools.cached_property
    def _index(self) -> tuple[dict[str, _Incident], Shortlist]:
        """What a search finds goes to the model, so withheld sessions are left out."""
        incidents: dict[str, _Incident] = {}
        shortlist, with_others = Shortlist(), may_be_sent()
        for moment in (one for one in self._moments if with_others or one.agent == "claude-code"):
            incident = next(filter(None, map(incidents.get, moment.keys)), None)
            if not incident:
                incident = _Incident(moment, set())
                said = telling_line(moment.text) if moment.signature else moment.text
                shortlist.add(moment.keys[0], head(said, _MAX_INDEXED))
            incident.sessions.add(moment.session)
            incidents |= dict.fromkeys(moment.keys, incident)
        return incidents, shortlist

    @functools.cached_property
    def _moments(self) -> list[Moment]:
        """The person's words and the failures, of the transcripts that were read last."""
        moments, read = [], 0
        for path in self._sessions.paths().values():
            with suppress(OSError):  # `gather` reports what cannot be read
                reading = self._held.get(path) or read_transcript(path, with_successes=False)
                read += reading.bytes_read
                moments += [
                    replace(one, ending=None)
                    for one in reading.moments
                    if one.kind in ("human", "failure") and not one.noise
                ]
            if read > _MOST_BYTES:
                break
        return moments


def _settings_in(lower: str) -> Iterator[re.Match[str]]:
    """Tools print megabytes, in which the labels are found far sooner than the pattern would be."""
    return filter(None, (_SETTING.match(lower, at) for _, at in StringFinder(_LABELS).occurrences(lower)))


def _part_about_secrets(text: str) -> str:
    """Code is full of keys and tokens, so where a text has only such words, take the lines near them."""
    lower = ascii_lower(text)
    if _ABOUT_A_SECRET.search(lower):
        return text
    parts, end = [], 0
    for found in _MAY_BE_ABOUT_A_SECRET.finditer(lower):
        start = max(end, text.rfind("\n", 0, max(0, found.start() - _REACH // 2)))
        end = text.find("\n", found.end() + _REACH)
        end = len(text) if end < 0 else end
        parts.append(text[start:end])
    return "".join(parts)


def _are_the_same(one: set[str], other: set[str]) -> bool:
    """Whether one has the other's words and a few more. With a word changed, it may ask something else."""
    fewer, more = sorted((one, other), key=len)
    return bool(fewer) and fewer <= more and len(fewer) >= _ALIKE * len(more)
