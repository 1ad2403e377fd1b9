import os
import random
import sqlite3
from contextlib import closing

import pytest

from lessonloop.core.config import Share
from lessonloop.core.state import MARKER, Enrolment
from lessonloop.hosts.remote import Remote
from lessonloop.inbox import read_inbox
from lessonloop.redaction.known import kept_words_file
from lessonloop.setup.daily import job_file, log_file, run_if_due
from lessonloop.store.database import open_store
from lessonloop.store.proposals import Outbox
from tests.support.hooks import Hooks
from tests.support.schedulers import FakeScheduler
from tests.support.transcript import Transcript

DAMAGE = {
    "empty": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "garbled": lambda content: random.Random(1).randbytes(len(content) + 9),
    "saved on Windows": lambda content: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"),
    "holed": lambda content: content[:20_000] + bytes(20_000) + content[40_000:],
}


def spoil(file, how):
    file.write_bytes(DAMAGE[how](file.read_bytes()))


def detour(project, name):
    session = Transcript(project.root).fails(
        "python -m shop", f"ModuleNotFoundError: No module named 'shop.{name}'"
    )
    session.runs("make gen").runs("python -m shop").save()


@pytest.mark.parametrize("how", ["empty", "halved", "garbled", "holed", "moved away"])
def test_the_persons_decisions_outlive_the_store(project, tmp_path, how):
    project.publish(tmp_path / "remote.git")
    enrolment = Enrolment.create(project.repo)
    for name in ("prices", "taxes"):
        detour(project, name)
    project.run("extract")
    with open_store(enrolment) as store:
        Outbox(store).drop(Outbox(store).waiting()[0].id)
    kept_words_file(enrolment).write_text("zorblatt\n")
    project.run("share", "--yes")
    project.run("note", "Count cents.")
    shared, status = read_inbox(Remote.of(project.repo, Share())).proposals, project.run("status").output
    assert len(shared) == 1
    assert "1  dropped by you" in status

    file = enrolment.folder / "store.sqlite"
    file.unlink() if how == "moved away" else spoil(file, how)
    restored = project.run("status")
    assert "spare copy" in restored.stderr
    assert restored.stdout == status
    assert "1 new proposal.\n  standard: Count cents." in project.run("extract").output
    project.run("share", "--yes")
    again = read_inbox(Remote.of(project.repo, Share())).proposals
    assert len(again) == 2
    assert shared[0] in again
    assert kept_words_file(enrolment).read_text() == "zorblatt\n"


def test_a_garbled_record_names_a_remedy_that_works(project):
    file = Enrolment.create(project.repo).folder / "store.sqlite"
    project.run("note", "Count cents.")
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.execute("UPDATE items SET moment = substr(moment, 9)")
    assert "move it away: its spare copy" in project.run("extract", exits=3).output
    file.unlink()
    assert "Count cents." in project.run("extract").output


def test_a_damaged_spare_copy_is_made_anew_and_the_loss_of_both_is_said(project):
    folder = Enrolment.create(project.repo).folder
    project.run("note", "Count cents.")
    spoil(folder / "spare.sqlite", "garbled")
    project.run("note", "Count taxes.")
    spoil(folder / "store.sqlite", "garbled")
    assert "Count taxes." in project.run("status").output
    for name in ("store.sqlite", "spare.sqlite"):
        spoil(folder / name, "garbled")
    assert "may propose what you dropped" in project.run("status", exits=3).output
    (folder / "store.sqlite").unlink()
    assert "starts anew" in project.run("status").stderr
    assert not project.run("status").stderr


@pytest.mark.parametrize("content", [b"", b"\0\0", b"one", b"\xef\xbb\xbf1\r\n", b"\xff\xfe1\0", b"0", None])
def test_a_damaged_format_file_is_written_anew_and_the_state_is_kept(project, content):
    enrolment = Enrolment.create(project.repo)
    project.run("note", "Count cents.")
    file = enrolment.folder / "format"
    file.unlink() if content is None else file.write_bytes(content)
    said = project.run("status").output
    assert "is whole again" in said
    assert "Count cents." in said
    assert file.read_bytes() == b"1\n"
    assert Enrolment.create(project.repo) == enrolment


@pytest.mark.parametrize("how", ["empty", "halved", "zeroed"])
def test_a_damaged_marker_enrols_no_other_folder(project, how):
    Enrolment.create(project.repo)
    project.write({"format": "a script of the project's"})
    spoil(project.repo.git_folder / MARKER, how)
    assert "lessonloop install" in project.run("status", exits=2).output
    project.run("uninstall", "--yes")
    assert project.read("format") == "a script of the project's"


@pytest.mark.skipif(os.name == "nt", reason="the fake scheduler needs /bin/sh")
@pytest.mark.parametrize("how", ["empty", "halved", "garbled", "saved on Windows", "newer"])
def test_with_every_file_damaged_nothing_crashes_and_uninstall_works(project, tmp_path, how):
    Hooks(project)
    cron = FakeScheduler("crontab", tmp_path / "bin")
    project.run("install", "--yes")
    folder = Enrolment.require(project.repo).folder
    project.run("note", "Count cents.")
    project.run("extract")
    stamp = b"2026-01-01T00:00:00+00:00"
    left = {"daily/started": stamp, "daily/succeeded": stamp, "hooks/guard.py.broken": b"it stopped"}
    left |= {"spool/1-1.hook.1": b'{"hook_event_name": "SessionEnd"}', "kept-words.txt": b"zorblatt\n"}
    for name, content in left.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    if how == "newer":
        (folder / "format").write_text("2\n")
    else:
        for file in filter(os.path.isfile, folder.rglob("*")):
            spoil(file, how)
        assert run_if_due(folder) == 3
        assert "lessonloop install" in log_file(folder).read_text()
    for command in ("status", "extract", "note Count.", "share --yes", "doctor", "report", "redact"):
        assert "crashed" not in project.run(*command.split(), stdin="text", exits=None).output
    project.run("uninstall", "--yes")
    assert "lessonloop" not in cron.table.read_text()
    assert not job_file(folder).exists()
    assert not Enrolment.find(project.repo)


@pytest.mark.skipif(os.name == "nt", reason="the fake scheduler needs /bin/sh")
def test_install_mends_a_damaged_daily_run(project, tmp_path):
    cron = FakeScheduler("crontab", tmp_path / "bin")
    project.run("install", "--yes")
    folder = Enrolment.require(project.repo).folder
    job_file(folder).write_bytes(b"")
    (folder / "daily" / "started").write_bytes(b"")
    project.run("install", "--yes")
    assert cron.table.read_text().count("\n") == 1
    assert run_if_due(folder) == 0
