"""Reads what is new in transcripts into the store. A file's cursor is saved with what was found in it."""

from collections.abc import Iterator, Sequence

from lessonloop.core.terminal import count, progress, warn
from lessonloop.extract.job import Job
from lessonloop.extract.loaded import LoadedLessons
from lessonloop.transcripts.discover import TranscriptFile
from lessonloop.transcripts.moment import Reading
from lessonloop.transcripts.reader import read_transcript

_FILES_PER_TRANSACTION = 200
_BYTES_PER_TRANSACTION = 64 * 2**20
_ROWS_THAT_HOLD_A_MESSAGE = 20


def read_files(job: Job, files: Sequence[TranscriptFile]) -> None:
    loaded = LoadedLessons(job)
    done = 0
    for group in _groups(files):
        # Read before the transaction begins, so that `note` and `share` hardly wait.
        readings = [(file, reading) for file in group if (reading := _read(job, file))]
        with job.store.transaction():
            for file, reading in readings:
                _keep(job, file, reading, loaded)
        done += len(group)
        progress(f"Read {done:,} of {count(len(files), 'changed transcript')}.")


def _groups(files: Sequence[TranscriptFile]) -> Iterator[list[TranscriptFile]]:
    group, size = [], 0
    for file in files:
        group.append(file)
        size += file.size
        if len(group) == _FILES_PER_TRANSACTION or size > _BYTES_PER_TRANSACTION:
            yield group
            group, size = [], 0
    if group:
        yield group


def _read(job: Job, file: TranscriptFile) -> Reading | None:
    """A file that cannot be read keeps its cursor, so that a later run or version tries again."""
    try:
        reading = read_transcript(file.path, job.history.cursor(file.identity))
    except OSError as error:
        problem = error.strerror
    else:
        if reading.messages or reading.rows + reading.damaged < _ROWS_THAT_HOLD_A_MESSAGE:
            return reading
        problem = "it holds no message in a format that this lessonloop knows"
    warn(f"Passed over the transcript {file.identity}: {problem}.")
    with job.store.transaction():
        job.store.tally("unread transcripts", job.store.is_new(f"unread:{file.identity}"))
    return None


def _keep(job: Job, file: TranscriptFile, reading: Reading, loaded: LoadedLessons) -> None:
    for session in reading.sessions:
        job.history.add_session(session, loaded.of(session))
    for moment in reading.moments:
        job.items.add(moment.kind, moment)
    for success in reading.successes:
        job.history.add_success(success)
    job.store.tally("damaged lines", reading.damaged)
    job.history.remember_file(file.identity, file.path, file.size, reading.cursor)
