"""The transcripts that are still on this laptop, read again for what the store does not keep. Unredacted."""

import bisect
import functools
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from lessonloop.core.shortlist import Shortlist, stems
from lessonloop.core.text import head
from lessonloop.evidence import printed_in, read_transcript
from lessonloop.evidence.failures import telling_line
from lessonloop.evidence.moment import Moment, Success
from lessonloop.evidence.recorder import task_after
from lessonloop.store.moments import Moments
from lessonloop.store.sessions import Sessions

_MOST_BYTES = 2**30
_MAX_INDEXED = 600
_FEWEST_WORDS, _ALIKE, _MOST_ALIKE = 4, 0.7, 30


@dataclass
class _Incident:
    """A moment, and every session that holds a copy of it."""

    moment: Moment
    sessions: set[str]


class History:
    """Searches earlier sessions. Nothing is read until the first search."""

    def __init__(self, sessions: Sessions, moments: Moments) -> None:
        self._sessions, self._stored = sessions, moments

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
        near = self._nearest(moment.text, _MOST_ALIKE, {moment.session})
        return [one for one in near if one.kind == "human" and _say_the_same(one.text, moment.text)]

    def most_like(self, text: str, limit: int, other_than: Container[str]) -> list[Moment]:
        """Return the person's words and failures that are most like `text`, one from each other session."""
        found: dict[str, Moment] = {}
        for moment in self._nearest(text, 10 * limit, other_than):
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
        own = {moment.file.partition("/")[0], moment.session}
        paths = [path for name, path in self._sessions.paths().items() if name.partition("/")[0] in own]
        try:
            return "\n".join(text for path in paths for text in printed_in(path)) if paths else None
        except OSError:
            return None

    def _nearest(self, text: str, limit: int, other_than: Container[str]) -> Iterator[Moment]:
        incidents, shortlist = self._index
        for incident in (incidents[key] for key in shortlist.nearest(text, limit)):
            if not any(session in other_than for session in incident.sessions):
                copies = (replace(incident.moment, session=session) for session in sorted(incident.sessions))
                yield next(filter(self._stored.has, copies), incident.moment)  # the copy that was counted

    @functools.cached_property
    def _by_session(self) -> dict[str, list[Moment]]:
        found = defaultdict(list)
        for moment in sorted(self._moments, key=lambda moment: moment.time):
            found[moment.session].append(moment)
        return found

    @functools.cached_property
    def _index(self) -> tuple[dict[str, _Incident], Shortlist]:
        incidents: dict[str, _Incident] = {}
        shortlist = Shortlist()
        for moment in self._moments:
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
                reading = read_transcript(path, with_successes=False)
                read += reading.bytes_read
                moments += [
                    one for one in reading.moments if one.kind in ("human", "failure") and not one.noise
                ]
            if read > _MOST_BYTES:
                break
        return moments


def _say_the_same(one: str, other: str) -> bool:
    """Whether one has the other's words and a few more. With a word changed, it may ask something else."""
    fewer, more = sorted((stems(one), stems(other)), key=len)
    return fewer <= more and len(fewer) >= _ALIKE * len(more)
