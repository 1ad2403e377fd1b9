"""Brings transcripts and the spool into the store."""

from collections.abc import Sequence
from pathlib import Path

from lessonloop.capture import spool
from lessonloop.core.state import Enrolment
from lessonloop.extract.events import hinted_files, keep_events
from lessonloop.extract.job import Job
from lessonloop.extract.sweep import read_files
from lessonloop.transcripts.discover import files_under, find_transcripts


def gather(job: Job, enrolment: Enrolment, paths: Sequence[Path]) -> None:
    sizes, events = job.history.sizes(), list(spool.waiting(enrolment))
    files = [*find_transcripts(job.repo, sizes), *files_under(paths)]
    files += hinted_files(events, {file.identity for file in files})
    on_disk = {file.identity for file in files}
    changed = {file.location: file for file in files if sizes.get(file.identity) != file.size}
    read_files(job, list(changed.values()))
    keep_events(job, events, on_disk)
    spool.acknowledge(enrolment, [event.id for event in events])
    with job.store.transaction():
        job.history.forget_deleted(sizes.keys() - on_disk)
