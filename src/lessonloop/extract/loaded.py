"""Which lessons a session had: by its own record where it has one, else by what the clone held then."""

import bisect
import re
from collections.abc import Container
from datetime import datetime
from functools import cached_property

from lessonloop.core.repo import GENERATED_FOLDERS
from lessonloop.extract.job import Job
from lessonloop.lessons.lesson import Lesson, Skill, Standard
from lessonloop.lessons.sync import generated_files
from lessonloop.transcripts.moment import Session


class LoadedLessons:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._held_by_commit: dict[str, Container[str]] = {}

    def of(self, session: Session) -> list[str]:
        return [lesson.id for lesson, path in self._generated if self._had(session, lesson, path)]

    def _had(self, session: Session, lesson: Lesson, path: str) -> bool:
        if isinstance(lesson.meta, Skill) and session.skills:
            return lesson.id in session.skills
        # A scoped standard that was there and never came into view has failed too, so the clone decides.
        if isinstance(lesson.meta, Standard) and session.loaded and not lesson.meta.paths:
            return any(loaded.replace("\\", "/").endswith(path) for loaded in session.loaded)
        try:
            started = datetime.fromisoformat(session.started).timestamp()
        except ValueError:
            return False
        return self._written.get(path, started) < started or path in self._committed_at(started)

    @cached_property
    def _generated(self) -> list[tuple[Lesson, str]]:
        """Each lesson with the first file that `sync` makes of it."""
        layout, lessons = self._job.snapshot.layout, self._job.lessons.values()
        return [(lesson, path) for lesson in lessons for path in [*generated_files([lesson], layout)][:1]]

    @cached_property
    def _written(self) -> dict[str, float]:
        files = {path: self._job.repo.root / path for _, path in self._generated}
        return {path: file.stat().st_mtime for path, file in files.items() if file.exists()}

    def _committed_at(self, time: float) -> Container[str]:
        """A file that was edited since is younger than the session, so the reflog is asked too."""
        moves = bisect.bisect_left(self._reflog, time, key=lambda move: move[0] + 1)
        if not moves:
            return ()
        commit = self._reflog[moves - 1][1]
        if commit not in self._held_by_commit:
            self._held_by_commit[commit] = self._job.repo.git.blobs(commit, GENERATED_FOLDERS)
        return self._held_by_commit[commit]

    @cached_property
    def _reflog(self) -> list[tuple[int, str]]:
        """The second in which HEAD moved, and where to; oldest first."""
        log = self._job.repo.git.maybe("log", "--walk-reflogs", "--date=unix", "--format=%gd %H") or ""
        return [(int(time), commit) for time, commit in reversed(re.findall(r"@\{(\d+)\} (\w+)", log))]
