"""Whether sessions on this laptop reach the loop."""

import heapq
from collections.abc import Iterator
from datetime import datetime, timedelta

from lessonloop.capture.health import last_fired
from lessonloop.core.state import Enrolment
from lessonloop.doctor.finding import Finding
from lessonloop.doctor.loop import Loop, changed_at
from lessonloop.transcripts.discover import TranscriptFile, find_transcripts
from lessonloop.transcripts.reader import read_transcript

_SLACK = timedelta(minutes=1)
_NEWEST = 20


def enrolment(loop: Loop) -> Iterator[Finding]:
    if not Enrolment.find(loop.repo):
        yield Finding(
            "This clone is not enrolled, so its sessions teach nothing.", "Run `lessonloop install`."
        )


def firing(loop: Loop) -> Iterator[Finding]:
    enrolled = changed_at(loop.enrolment.folder / "format")
    since = max([enrolled, *last_fired(loop.enrolment).values()]) + _SLACK
    changed = ((changed_at(file.path), file) for file in find_transcripts(loop.repo))
    newest = heapq.nlargest(_NEWEST, changed, key=lambda pair: pair[0])
    if any(when > since and _worked_after(file, since) for when, file in newest):
        yield Finding(
            f"No hook has fired since {since:%Y-%m-%d %H:%M} UTC, though a later session here used tools.",
            "Mend any finding above. Then start `claude` here, and type `/hooks` to see what it has loaded.",
        )


def _worked_after(file: TranscriptFile, since: datetime) -> bool:
    """Headless runs are often started with hooks off, so they show nothing."""
    reading = read_transcript(file.path)
    starts = [session.started for session in reading.sessions if session.attended and session.started]
    return bool(reading.successes) and any(datetime.fromisoformat(start) > since for start in starts)
