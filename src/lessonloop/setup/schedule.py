"""Puts an enrolled clone's daily run on the laptop's scheduler, and takes it off."""

import contextlib
import os
import sys
from pathlib import Path

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo
from lessonloop.core.state import MARKER, Enrolment
from lessonloop.setup.job import Job, job_file
from lessonloop.setup.schedulers import SCHEDULERS


def find_scheduler() -> str:
    for name, scheduler in SCHEDULERS.items():
        if scheduler.works():
            return name
    raise CouldNotRun(
        f"None of these schedulers answers here: {', '.join(SCHEDULERS)}.",
        "Run `lessonloop install --no-schedule`, and then `lessonloop extract` yourself each day.",
    )


def schedule(enrolment: Enrolment, scheduler: str, root: Path) -> None:
    if (before := Job.load(enrolment.folder)) and before.scheduler != scheduler:
        with contextlib.suppress(CouldNotRun):  # it may be gone, and a second start does no harm
            unschedule(enrolment)
    # Saved first, so that `uninstall` finds whatever a killed `install` left.
    Job.here(scheduler, root).save(enrolment.folder)
    command = [sys.executable, "-P", "-m", "lessonloop.setup.daily", str(enrolment.folder)]
    SCHEDULERS[scheduler].add(_name(enrolment), command)


def unschedule(enrolment: Enrolment) -> None:
    """The saved environment goes too, with any key in it."""
    if job := Job.load(enrolment.folder):
        SCHEDULERS[job.scheduler].remove(_name(enrolment))
        job_file(enrolment.folder).unlink()


def unschedule_orphan(repo: Repo) -> None:
    """For a person who deleted the state folder first: the marker still holds the schedule's name."""
    marker = repo.git_folder / MARKER
    if marker.exists():
        name = _name(Enrolment(repo, Path(os.fsdecode(marker.read_bytes()))))
        for scheduler in SCHEDULERS.values():
            if scheduler.works():
                scheduler.remove(name)
        marker.unlink()


def is_scheduled(enrolment: Enrolment) -> bool:
    job = Job.load(enrolment.folder)
    return job is not None and SCHEDULERS[job.scheduler].has(_name(enrolment))


def _name(enrolment: Enrolment) -> str:
    return f"lessonloop-{enrolment.laptop}"
