"""What the hooks left. Transcripts are the source; events fill in what those lack."""

from collections.abc import Container, Iterable, Sequence

from lessonloop.capture.spool import Block, Dropped, Event, Recall, SessionEnd, ToolFailure
from lessonloop.extract.job import Job
from lessonloop.transcripts.calls import call_key, call_of, head
from lessonloop.transcripts.discover import TranscriptFile, find_session
from lessonloop.transcripts.failures import is_noise, signature
from lessonloop.transcripts.moment import Moment
from lessonloop.transcripts.outcomes import MAX_ERROR


def hinted_files(events: Iterable[Event], swept: Container[str]) -> list[TranscriptFile]:
    """The transcripts that a sweep cannot place, such as those of a worktree that is gone."""
    hints = {e.session_id: e.transcript_path for e in events if isinstance(e, ToolFailure | SessionEnd)}
    return [
        file
        for session, hint in hints.items()
        if session not in swept
        for file in find_session(session, hint)
    ]


def keep_events(job: Job, events: Sequence[Event], on_disk: Container[str]) -> None:
    """Called after the transcripts were read, since their version of a failure says more."""
    with job.store.transaction():
        for event in events:
            if job.store.is_new(f"event:{event.id}"):
                _keep(job, event, on_disk)
        if events:
            job.store.set("last hook event", events[-1].at.isoformat())


def _keep(job: Job, event: Event, on_disk: Container[str]) -> None:
    match event:
        case Dropped():
            job.store.tally("dropped events", event.count)
        case Recall() | Block():
            job.history.add_lesson_event(event.lesson, event.session_id, type(event).__name__.lower())
        case ToolFailure() if not event.is_interrupt and not is_noise(event.tool_name, event.error):
            if job.items.add("failure", _moment(event)) and event.session_id not in on_disk:
                job.store.tally("lost transcripts", job.store.is_new(f"lost:{event.session_id}"))


def _moment(event: ToolFailure) -> Moment:
    return Moment(
        session=event.session_id,
        kind="failure",
        text=head(event.error, MAX_ERROR),
        time=event.at.isoformat(),
        keys=[call_key(event.session_id, event.tool_use_id or event.id)],
        cwd=event.cwd,
        call=call_of(event.tool_name, event.tool_input),
        signature=signature(event.tool_name, event.error),
    )
