import os

from lessonloop.core.state import Enrolment
from tests.support.environment import CLAUDE
from tests.support.laptop import add_proposal
from tests.support.model_api import Error
from tests.support.project import Project
from tests.support.proposals import proposal
from tests.support.transcript import Transcript


def test_a_schedule_that_was_lost(loop):
    loop.scheduler.forget()
    loop.finds("schedule", "no longer has the daily run", "lessonloop install")
    loop.install()
    assert loop.says("schedule") == "ok"


def test_a_schedule_that_starts_nothing(loop):
    assert "has not started the daily run for 1 day" in loop.says("schedule", days_later=1)
    assert loop.run_as_scheduled() == 0
    assert loop.says("schedule", days_later=3) == "ok"
    assert "for 4 days" in loop.says("schedule", days_later=4)


def test_without_a_schedule_a_person_has_to_run_extract(loop):
    loop.project.run("uninstall", "--yes")
    loop.finds("enrolment", "lessonloop install")
    loop.install("--no-schedule")
    assert "schedule" not in loop.problems()
    os.utime(Enrolment.require(loop.project.repo).folder / "format", (0, 0))
    loop.finds("schedule", "No daily run is scheduled", "has not run yet")
    loop.project.run("extract")
    assert loop.says("schedule") == "ok"
    assert "has not run in 4 days" in loop.says("schedule", days_later=4)


def test_a_clone_that_was_moved(loop, tmp_path):
    loop.project = Project(loop.project.root.rename(tmp_path / "moved"))
    assert loop.run_as_scheduled() == 3
    problems = loop.problems(days_later=1)
    assert "which is gone" in problems["schedule"]
    assert "log.txt" in problems["last daily run"]


def test_a_key_that_is_refused(loop):
    for answer in ("Ready", "Findings"):
        loop.model_api.answer(answer, Error(401))
    Transcript(loop.project.root).user("Add a price.").agent("Done.").user("No, store it in cents.").save()
    loop.project.run("extract", exits=3)
    problems = loop.problems()
    assert list(problems) == ["last daily run", "model back end"]
    assert all("Check ANTHROPIC_API_KEY" in said for said in problems.values())


def test_a_logged_out_client_although_this_shell_has_a_key(loop):
    key = os.environ.pop("ANTHROPIC_API_KEY")
    os.environ["LESSONLOOP_CLAUDE"] = str(CLAUDE)
    loop.install()
    os.environ |= {"ANTHROPIC_API_KEY": key, "LESSONLOOP_CLAUDE": "/nowhere/claude"}
    loop.finds("model back end", "logged in", "`lessonloop install`, so run that again")
    loop.install()
    assert loop.says("model back end") == "ok"


def test_no_model_is_a_problem_unless_that_was_chosen(loop):
    del os.environ["ANTHROPIC_API_KEY"]
    loop.install()
    loop.finds("model back end", "There is no model")
    loop.project.write({"extractor/config.yaml": "models: {backend: none}"})
    assert loop.says("model back end").startswith("not needed")


def test_transcripts_and_events_that_cannot_be_read(loop):
    session = Transcript(loop.project.root)
    for _ in range(200):
        session.row("utterance", words="Build it.")
    session.save()
    loop.fire("capture", b'{"hook_event_name": "SessionEnd", "session_')
    loop.project.run("extract", exits=None)
    loop.finds("last daily run", "upgrade lessonloop", "hook events dropped")


def test_proposals_that_are_never_shared(loop):
    add_proposal(loop.enrolment, proposal("Store cents."))
    assert loop.says("sharing", days_later=6) == "ok"
    assert "1 proposal never left this laptop" in loop.says("sharing", days_later=8)
    loop.project.run("share", "--yes")
    assert loop.says("sharing", days_later=8) == "ok"


def test_a_damaged_store_is_no_pass(loop):
    (loop.enrolment.folder / "store.sqlite").write_text("damaged " * 100)
    checks = loop.checks()
    assert checks["sharing"]["status"] == checks["last daily run"]["status"] == "unchecked"
