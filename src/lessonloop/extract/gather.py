"""Brings what is new in the sources and the spool into the store, with the lessons that each session had."""

import bisect
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from lessonloop.core.repo import GENERATED_FOLDERS, INSTRUCTION_FILES
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import count, progress, warn
from lessonloop.evidence import claude_memory, files_under, find_transcripts, read_transcript, spool
from lessonloop.evidence.claude_code import find_session
from lessonloop.evidence.claude_shells import as_bash
from lessonloop.evidence.moment import Moment, Reading, Session, call_key, call_of
from lessonloop.evidence.recorder import failure_moment
from lessonloop.evidence.source import SourceFile
from lessonloop.evidence.spool import Block, Dropped, HookEvent, Recall, SessionEnd, ToolFailure, acknowledge
from lessonloop.extract.extraction import Extraction
from lessonloop.extract.resumed import complete_episodes, with_whole_episodes
from lessonloop.extract.successes import as_stored
from lessonloop.lessons.blocks import blocks_in
from lessonloop.lessons.lesson import Lesson, Skill, Standard
from lessonloop.lessons.registration import FOR_OTHER_AGENTS
from lessonloop.lessons.sync import generated_files

_FILES_PER_TRANSACTION = 200
_BYTES_PER_TRANSACTION = 64 * 2**20
_ROWS_THAT_HOLD_A_MESSAGE = 20
"""So many rows without one message mean that the format is unknown."""


class _LoadedLessons:
    """Works out which of the merged lessons a session had when it started."""

    def __init__(self, extraction: Extraction) -> None:
        self._extraction = extraction
        self._held_by_commit: dict[str, Container[str]] = {}

    def of(self, session: Session) -> list[str]:
        return [lesson.id for lesson, path in self._generated if self._had(session, lesson, path)]

    def _had(self, session: Session, lesson: Lesson, path: str) -> bool:
        if isinstance(lesson.meta, Skill) and session.skills:
            return lesson.id in session.skills
        # A scoped standard that was there and never came into view has failed too, so the clone decides.
        if isinstance(lesson.meta, Standard) and session.loaded and not lesson.meta.paths:
            return any(loaded.replace("\\", "/").endswith(path) for loaded in session.loaded)
        return self._was_there(path, session) and self._reached(session, lesson)

    def _reached(self, session: Session, lesson: Lesson) -> bool:
        """Copilot CLI reads most of Claude Code's files. All else comes only to the team's `agents`."""
        if session.agent == "claude-code" or (
            session.agent == "copilot" and lesson.destination != "known-case"
        ):
            return True
        return session.agent in self._extraction.snapshot.config.agents and self._was_there(
            self._their_hook, session
        )

    @property
    def _their_hook(self) -> str:
        return self._extraction.snapshot.layout.path(FOR_OTHER_AGENTS)

    def _was_there(self, path: str, session: Session) -> bool:
        try:
            started = datetime.fromisoformat(session.started).timestamp()
        except ValueError:
            return False
        return self._written.get(path, started) < started or path in self._committed_at(started)

    @cached_property
    def _generated(self) -> list[tuple[Lesson, str]]:
        """Each lesson with the file that holds its block, or the first that `sync` makes of it."""
        layout, lessons = self._extraction.snapshot.layout, self._extraction.lessons.values()
        blocks = {block.id: [block.file] for block in blocks_in(self._extraction.snapshot.files)}
        return [
            (lesson, path)
            for lesson in lessons
            for path in blocks.get(lesson.id) or [*generated_files([lesson], layout)][:1]
        ]

    @cached_property
    def _written(self) -> dict[str, float]:
        """When each generated file was last written."""
        paths = [self._their_hook, *(path for _, path in self._generated)]
        files = {path: self._extraction.repo.root / path for path in paths}
        return {path: file.stat().st_mtime for path, file in files.items() if file.exists()}

    def _committed_at(self, time: float) -> Container[str]:
        """Return the generated files that HEAD had at `time`, by the reflog.

        A file's own time is not enough, since an edit makes it younger than the session.
        """
        moves = bisect.bisect_left(self._reflog, time, key=lambda move: move[0] + 1)
        if not moves:
            return ()
        commit = self._reflog[moves - 1][1]
        if commit not in self._held_by_commit:
            self._held_by_commit[commit] = self._extraction.repo.git.blobs(
                commit, [*GENERATED_FOLDERS, *INSTRUCTION_FILES, self._their_hook]
            )
        return self._held_by_commit[commit]

    @cached_property
    def _reflog(self) -> list[tuple[int, str]]:
        """Each move of HEAD, as its second and its commit; oldest first."""
        log = self._extraction.repo.git.maybe("log", "--walk-reflogs", "--date=unix", "--format=%gd %H") or ""
        return [(int(time), commit) for time, commit in reversed(re.findall(r"@\{(\d+)\} (\w+)", log))]


def gather(extraction: Extraction, enrolment: Enrolment, paths: Sequence[Path]) -> None:
    """Store what is new in the repository's transcripts, in those under `paths`, and in the hooks' spool."""
    extraction.sessions.rewrite_old_successes(partial(as_stored, extraction))
    sizes, events = extraction.sessions.sizes(), list(spool.waiting(enrolment))
    files = [*find_transcripts(extraction.repo, sizes), *files_under(paths)]
    files += _hinted_files(events, {file.identity for file in files})
    on_disk = {file.identity for file in files}
    changed = {file.location: file for file in files if sizes.get(file.identity) != file.size}
    # A note is in its file and in the transcript that wrote it, which alone shows where it came from.
    _read_transcripts(
        extraction, sorted(changed.values(), key=lambda file: bool(claude_memory.identify(file.location)))
    )
    _store_events(extraction, events, on_disk)
    acknowledge(enrolment, [event.id for event in events])
    with extraction.store.transaction():
        extraction.sessions.forget_deleted(sizes.keys() - on_disk)


def _read_transcripts(extraction: Extraction, files: Sequence[SourceFile]) -> None:
    loaded = _LoadedLessons(extraction)
    done = 0
    for group in _transaction_groups(files):
        # Read before the transaction begins, so that `note` and `share` hardly wait.
        readings = [(file, reading) for file in group if (reading := _read_new_part(extraction, file))]
        with extraction.store.transaction():
            for file, reading in readings:
                _store_reading(extraction, file, reading, loaded)
        done += len(group)
        progress(f"Read {done:,} of {count(len(files), 'changed transcript')}.")


def _transaction_groups(files: Sequence[SourceFile]) -> Iterator[list[SourceFile]]:
    group, size = [], 0
    for file in files:
        group.append(file)
        size += file.size
        if len(group) == _FILES_PER_TRANSACTION or size > _BYTES_PER_TRANSACTION:
            yield group
            group, size = [], 0
    if group:
        yield group


def _read_new_part(extraction: Extraction, file: SourceFile) -> Reading | None:
    """Read a transcript from its cursor on, or warn and return None.

    A file that cannot be read keeps its cursor, so that a later run or version tries again.
    """
    cursor = extraction.sessions.cursor(file.identity)
    try:
        reading = whole = read_transcript(file.path, cursor)
        if cursor and reading.messages:
            whole = extraction.history.whole(file.path)
    except OSError as error:
        problem = error.strerror
    else:
        if not cursor:
            extraction.history.hold(file.path, reading)
        elif whole is not reading:
            with extraction.store.transaction():
                complete_episodes(extraction, whole, file.identity)
            reading = with_whole_episodes(reading, whole)
        is_foreign = reading.damaged and not (reading.rows or cursor)
        if reading.messages or (
            reading.rows + reading.damaged < _ROWS_THAT_HOLD_A_MESSAGE and not is_foreign
        ):
            return replace(reading, successes=as_stored(extraction, reading.successes))
        problem = "it holds no message in a format that this lessonloop knows"
    warn(f"Passed over the transcript {file.identity}: {problem}.")
    with extraction.store.transaction():
        extraction.store.tally("unread transcripts", extraction.store.is_new(f"unread:{file.identity}"))
    return None


def _store_reading(
    extraction: Extraction, file: SourceFile, reading: Reading, loaded: _LoadedLessons
) -> None:
    for session in reading.sessions:
        extraction.sessions.add_session(session, loaded.of(session))
    for moment in reading.moments:
        _add_moment(extraction, replace(moment, file=file.identity))
    extraction.sessions.add_successes(reading.successes)
    extraction.store.tally("damaged lines", reading.damaged)
    extraction.sessions.remember_file(file.identity, file.path, file.size, reading.cursor)


def _hinted_files(events: Iterable[HookEvent], found_already: Container[str]) -> list[SourceFile]:
    """Return the transcripts that hook events name and the search missed, as in a deleted worktree."""
    captured = (event for event in events if isinstance(event, ToolFailure | SessionEnd))
    hints = {event.session_id: event.transcript_path for event in captured if event.agent == "claude-code"}
    return [
        file
        for session, hint in hints.items()
        if session not in found_already
        for file in find_session(session, hint)
    ]


def _store_events(extraction: Extraction, events: Sequence[HookEvent], on_disk: Container[str]) -> None:
    """Store the hooks' events. Call it after reading transcripts, whose version of a failure says more."""
    with extraction.store.transaction():
        for event in events:
            if extraction.store.is_new(f"event:{event.id}"):
                _store_event(extraction, event, on_disk)
        if events:
            extraction.store.set("last hook event", events[-1].at.isoformat())


def _store_event(extraction: Extraction, event: HookEvent, on_disk: Container[str]) -> None:
    match event:
        case Dropped():
            extraction.store.tally("dropped events", event.count)
        case Recall():
            extraction.sessions.add_lesson_event(event.lesson, event.session_id, "recall")
        case Block():
            extraction.sessions.add_lesson_event(event.lesson, event.session_id, "block")
        case ToolFailure() if event.agent != "claude-code":
            # It has no id by which to tell it from its copy in a transcript.
            if event.session_id not in on_disk and not event.is_interrupt:
                extraction.sessions.set_agent(event.session_id, event.agent)
                _add_moment(extraction, _failure_moment(event))
        case ToolFailure() if not event.is_interrupt:
            if _add_moment(extraction, _failure_moment(event)) and event.session_id not in on_disk:
                extraction.store.tally(
                    "lost transcripts", extraction.store.is_new(f"lost:{event.session_id}")
                )


def _add_moment(extraction: Extraction, moment: Moment) -> bool:
    if moment.kind == "review":  # each fetch holds the earlier comments again
        comments = [one for one in moment.text.split("\n") if extraction.store.is_new(f"comment:{one}")]
        moment.text = "\n".join(comments)
        return bool(comments) and extraction.moments.add("review", moment)
    return not moment.noise and extraction.moments.add("routine" if moment.routine else moment.kind, moment)


def _failure_moment(event: ToolFailure) -> Moment:
    keys = [call_key(event.session_id, event.tool_use_id or event.id)]
    moment = Moment(event.session_id, "failure", "", event.at.isoformat(), keys, event.cwd)
    return failure_moment(moment, call_of(*as_bash(event.tool_name, event.tool_input)), event.error)
