import json
import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from filelock import FileLock

from lessonloop.core.state import Enrolment
from lessonloop.lessons.registration import LOCAL_SETTINGS, SETTINGS
from lessonloop.setup.daily import job_file, last_started, last_succeeded, log_file, run_if_due
from lessonloop.setup.schedule import is_scheduled
from lessonloop.store.database import open_store
from lessonloop.store.proposals import Outbox
from tests.support.environment import DUMMY_KEY
from tests.support.hooks import Hooks
from tests.support.schedulers import PROGRAMS, FakeScheduler
from tests.support.transcript import Transcript

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the fake schedulers need /bin/sh")


@pytest.fixture(autouse=True)
def laid_out(project):
    Hooks(project)


@pytest.fixture
def cron(tmp_path):
    return FakeScheduler("crontab", tmp_path / "bin")


def install(project, *options):
    project.run("install", "--yes", *options)
    return Enrolment.require(project.repo)


def holding_the_key(folder):
    return [file for file in folder.rglob("*") if file.is_file() and DUMMY_KEY.encode() in file.read_bytes()]


def test_registers_the_same_commands_out_of_git_and_uninstall_undoes_it(project):
    exclude = project.read(".git/info/exclude")
    enrolment = install(project, "--no-schedule")
    assert install(project, "--no-schedule") == enrolment
    assert project.read(LOCAL_SETTINGS) == project.read(SETTINGS)
    assert project.git("status", "--porcelain") == ""
    assert not is_scheduled(enrolment)
    project.run("uninstall", "--yes")
    assert Enrolment.find(project.repo) is None
    assert not (project.root / LOCAL_SETTINGS).exists()
    assert project.read(".git/info/exclude") == exclude
    assert "not enrolled" in project.run("uninstall").stdout


def test_personal_settings_come_back_as_they_were_and_stay_out_of_git(project):
    own = '{"permissions": {"allow": ["Bash(ls)"]}}\n'
    project.write({LOCAL_SETTINGS: own})
    install(project, "--no-schedule")
    assert json.loads(project.read(LOCAL_SETTINGS)).keys() == {"permissions", "hooks"}
    project.run("uninstall", "--yes")
    assert project.read(LOCAL_SETTINGS) == own
    assert project.git("status", "--porcelain") == ""


def test_committed_local_settings_are_left_alone(project):
    project.commit({LOCAL_SETTINGS: "{}"})
    assert "git rm --cached" in project.run("install", "--yes", "--no-schedule").stderr
    assert project.git("status", "--porcelain") == ""


def test_nothing_changes_without_consent_or_without_a_scheduler(project, home):
    project.run("install", "--no-schedule", exits=2)
    assert "--no-schedule" in project.run("install", "--yes", exits=3).stderr
    assert not (home / "state").exists()
    assert not (project.root / LOCAL_SETTINGS).exists()


def test_automatic_sharing_is_opt_in_and_ends_with_uninstall(project, github_api):
    def is_automatic(*options):
        with open_store(install(project, "--no-schedule", *options)) as store:
            return Outbox(store).automatic

    assert not is_automatic()
    assert is_automatic("--auto-share")
    project.run("uninstall", "--yes")
    assert not is_automatic()


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_scheduled_command_works_in_a_bare_environment(project, home, tmp_path, program):
    scheduler = FakeScheduler(program, tmp_path / "bin")
    os.environ |= {"ANTHROPIC_API_KEY": DUMMY_KEY, "LESSONLOOP_HOME": str(home / "it's 100% & $mine")}
    install(project)
    enrolment = install(project, "--secrets-in-file")
    assert is_scheduled(enrolment)
    assert holding_the_key(tmp_path) == [job_file(enrolment.folder)]
    assert job_file(enrolment.folder).stat().st_mode & 0o077 == 0

    subprocess.run(scheduler.command(), cwd=home, env={"HOME": str(home)}, check=True)

    assert last_succeeded(enrolment.folder)
    project.run("uninstall", "--yes")
    assert not is_scheduled(enrolment)
    assert holding_the_key(tmp_path) == []
    assert not scheduler.table.exists() or scheduler.table.read_text() == ""
    assert list(home.rglob(f"lessonloop-{enrolment.laptop}*")) == []


def test_other_cron_lines_stay_and_a_lost_schedule_is_seen(project, cron):
    own = "MAILTO=me\n\n# mine\n0 3 * * * backup\n"
    cron.table.write_text(own)
    install(project)
    enrolment = install(project)
    assert cron.table.read_text().removeprefix(own).count("\n") == 1
    project.run("uninstall", "--yes")
    assert cron.table.read_text() == own
    install(project)
    cron.forget()
    assert not is_scheduled(enrolment)


def test_uninstall_finds_the_schedule_after_the_state_was_deleted(project, cron):
    shutil.rmtree(install(project).folder)
    project.run("uninstall")
    assert cron.table.read_text() == ""
    assert not (project.root / LOCAL_SETTINGS).exists()


def test_the_saved_key_reaches_the_model_from_a_bare_environment(project, home, cron, model_api, keyring):
    enrolment = install(project)
    Transcript(project.root).agent("I ran the tests.").user("No, run make schema first.").save()
    subprocess.run(cron.command(), cwd=home, env={"HOME": str(home)})
    assert model_api.requests, log_file(enrolment.folder).read_text()
    assert all(DUMMY_KEY in str(request.headers) for request in model_api.requests)


def test_runs_once_a_day_retries_a_failure_and_catches_up_after_sleep(project, cron):
    folder = install(project).folder
    morning = datetime(2030, 3, 4, 8).astimezone().astimezone(UTC)

    def starts_after(hours):
        with time_machine.travel(morning + timedelta(hours=hours), tick=False):
            run_if_due(folder)
            return last_started(folder) == datetime.now(UTC)

    away = project.root.rename(project.root.with_name("away"))
    assert starts_after(0)
    assert "lessonloop install" in log_file(folder).read_text()
    away.rename(project.root)
    assert [starts_after(hours) for hours in (1, 4, 9)] == [False, True, False]
    with FileLock(folder / "daily" / "lock"):
        assert not starts_after(7 * 24)
    assert starts_after(7 * 24)
