"""`install` has the scheduler start the daily run once. The schedulers are fakes."""

import os
import subprocess
import time

import pytest
import time_machine
from filelock import FileLock

from lessonloop.core.state import Enrolment
from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.setup import schedule
from lessonloop.setup.daily import last_started, last_succeeded, log_file, run_if_due
from tests.support.schedulers import PROGRAMS, FakeScheduler
from tests.support.transcript import Transcript

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the fake schedulers need /bin/sh")


@pytest.fixture
def launchd(tmp_path):
    return FakeScheduler("launchctl", tmp_path / "bin")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(schedule, "START_SECONDS", 0.1)
    monkeypatch.setattr(schedule.Cron, "delay", 0)


def install(project, *options):
    return project.run("install", "--yes", *options).output


def folder(project):
    return Enrolment.require(project.repo).folder


def doctor_says(project):
    return " ".join(one.problem for one in result_of(Installation(project.repo), "schedule").findings)


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_start_reads_the_clone_and_neither_spends_nor_shares(project, tmp_path, model_api, program):
    scheduler = FakeScheduler(program, tmp_path / "bin")
    scheduler.starts_with("job >/dev/null 2>&1 & :")
    remote = project.publish(tmp_path / "remote.git")
    Transcript(project.root).agent("I ran the tests.").user("No, run make schema first.").save()
    assert "it can read the clone" in install(project)
    assert not model_api.requests
    assert remote.git("for-each-ref", "refs/lessonloop") == ""
    assert last_started(folder(project)) is None
    assert b"first-start" not in scheduler.table.read_bytes()
    assert doctor_says(project) == ""


def test_a_clone_that_launchd_cannot_read_is_reported_until_a_run_gets_in(project, launchd):
    away = project.root.with_name("away")
    launchd.starts_with(f"mv {project.root} {away}; job; mv {away} {project.root}")
    said = install(project)
    assert f"cannot read {project.root}" in said
    assert "Full Disk Access" in said
    assert "cannot read" in doctor_says(project)
    assert run_if_due(folder(project)) == 0
    assert doctor_says(project) == ""


def test_a_clone_that_closes_later_leaves_the_remedy_in_the_log(project, launchd):
    install(project)
    state = folder(project)
    (project.root / ".git/HEAD").unlink()
    assert run_if_due(state) == 3
    assert "Full Disk Access" in log_file(state).read_text()


def test_a_start_that_waits_on_the_systems_question_does_not_hold_install(
    project, launchd, tmp_path, impatient
):
    waiting, answered = tmp_path / "waiting", tmp_path / "answered"
    git = launchd.table.with_name("git")
    git.write_text(
        f'#!/bin/sh\nif [ "$PWD" = / ]; then touch {waiting}\n'
        f"until [ -e {answered} ]; do sleep 0.05; done; fi\n"
        'PATH=${PATH#*:} exec git "$@"\n'
    )
    git.chmod(0o755)
    launchd.starts_with(f"(exec >/dev/null 2>&1; job) & until [ -e {waiting} ]; do sleep 0.05; done")
    try:
        assert "allow it" in install(project)
    finally:
        answered.touch()
    schedule.wait_for_first_start(folder(project), 60)
    assert doctor_says(project) == ""


@pytest.mark.parametrize(("program", "remedy"), [("launchctl", "Login Items"), ("crontab", "cron service")])
def test_a_job_that_never_starts_is_reported_and_a_late_start_does_no_work(
    project, tmp_path, impatient, program, remedy
):
    scheduler = FakeScheduler(program, tmp_path / "bin")
    scheduler.starts_with(":")
    said = install(project)
    assert "did not start the daily run" in said
    assert remedy in said
    assert "did not start" in doctor_says(project)
    subprocess.run(scheduler.command(), check=True)
    assert last_started(folder(project)) is None
    assert doctor_says(project) == ""


def test_the_next_hours_start_does_the_work_though_the_first_never_came(project, launchd, impatient):
    launchd.starts_with(":")
    install(project)
    with time_machine.travel(time.time() + 3600):
        run_if_due(folder(project), only_first_start=True)
        assert last_started(folder(project)) is None
        run_if_due(folder(project))
    assert last_succeeded(folder(project))


@pytest.mark.parametrize(
    ("line", "said"), [("echo refused >&2; false", "refused"), ("exec sleep 60", "no answer")]
)
def test_a_scheduler_that_refuses_or_hangs_is_reported(project, launchd, monkeypatch, line, said):
    def starting_impatiently(*args, start_once=schedule.start_once):
        monkeypatch.setattr(schedule, "COMMAND_SECONDS", 1 if "sleep" in line else 60)
        start_once(*args)

    monkeypatch.setattr("lessonloop.setup.install.start_once", starting_impatiently)
    launchd.starts_with(line)
    assert f"launchctl failed: {said}" in install(project)
    assert launchd.table.exists()


def test_a_run_that_is_at_work_is_not_started_again(project, launchd):
    install(project)
    launchd.starts_with("false")
    with FileLock(folder(project) / "daily" / "lock"):
        assert "at work now" in install(project)
