"""From transcripts to the report, through the commands alone, in a repository set up with `init --dir`."""

import json
import os
import shutil
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
import time_machine

from tests.propose.shop import guard_against, script_writer, writing_case
from tests.support.environment import scratch_environment
from tests.support.extractor import NO_SKILL, Extractor, lesson, repeat_of
from tests.support.github_api import GitHubApi
from tests.support.proposals import drafted, judge
from tests.support.transcript import Transcript

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs the sandbox")

UV = "Install packages with uv."
ID = "install-packages-with-uv"


class Person:
    def __init__(self, hub, folder):
        own = ("HOME", "LESSONLOOP_HOME", "CLAUDE_CONFIG_DIR")
        self.laptop = mock.patch.dict(os.environ, {name: scratch_environment(folder)[name] for name in own})
        self.clone = hub.remote.clone(folder / "shop")
        with self.laptop:
            self.clone.run("install", "--yes", "--no-schedule")

    def works(self, what):
        """One session on the newest `main`, and the daily run."""
        self.clone.git("pull")
        with self.laptop:
            what(Transcript(self.clone.root)).save()
            self.clone.run("extract")
            self.clone.run("share", "--yes")


@pytest.fixture
def next_week():
    with time_machine.travel(datetime.now(UTC).replace(hour=12) + timedelta(1)) as traveller:
        yield lambda: traveller.shift(timedelta(weeks=1))


@pytest.fixture
def hub(project, model_api, next_week, tmp_path):
    project.run("init", "--yes", "--dir", "team")
    project.commit()
    model_api.answer("Matches", judge())
    api = GitHubApi(project, tmp_path / "github")
    os.environ.update(api.environment())
    yield api
    api.close()


@pytest.fixture
def people(hub, tmp_path):
    return [Person(hub, tmp_path / name) for name in ("first", "second")]


def accept_the_newest(project, hub):
    """Returns what the reviewer saw."""
    with hub.acting_as("reviewer"):
        shown = project.run("review", stdin="a\n").output
    hub.finish_run(len(hub.pulls))
    assert hub.pulls[-1].merged_at
    return shown


def verdicts(project, pull):
    project.git("fetch")
    project.git("switch", pull.branch)
    judged = json.loads(project.run("gate", "--base", "origin/main", "--json").stdout)["lessons"]
    project.git("switch", "main")
    return [(one["id"], one["verdict"], one["basis"]) for one in judged]


def reported(project):
    [record] = json.loads(project.run("report", "--json").stdout)["lessons"]
    return record["destination"], record["before"]["events"], record["after"]["events"]


def test_a_standard_that_sessions_load_and_break_becomes_a_guard(project, hub, model_api, people, next_week):
    extractor = Extractor(model_api, {"never pip": lesson(UV)})
    script_writer(model_api, UV, "uv")
    model_api.answer(
        "Drafted",
        lambda ask: guard_against("pip") if "<existing>" in ask.question else drafted(UV, writing_case("uv")),
    )

    def corrected(session):
        return session.user("Add requests.").runs("pip install requests").user("No, never pip here.")

    for person in people:
        person.works(corrected)
    next_week()
    project.run("propose")
    accept_the_newest(project, hub)

    next_week()
    extractor.lessons["never pip"] = repeat_of(UV)
    for person in people:
        person.works(lambda session: corrected(session.loads(f".claude/rules/{ID}.md")))
    assert reported(project) == ("standard", 2, 2)
    project.run("propose")
    assert [pull.title for pull in hub.pulls] == [f"Add {ID}", f"Strengthen {ID}"]
    assert verdicts(project, hub.pulls[1]) == [(ID, "proven", "replay")]
    assert "ESCALATES a lesson, to a guard" in accept_the_newest(project, hub)

    next_week()
    project.run("propose")
    assert len(hub.pulls) == 2
    assert reported(project) == ("guard", 2, 0)
    assert not hub.remote.git("ls-tree", "main", f".claude/rules/{ID}.md")


def test_a_flow_that_two_sessions_share_becomes_one_skill(project, hub, model_api, people, next_week):
    steps = ["Run `./bump.sh`.", "Run `make dist`.", "Run `git tag -s`."]
    flow = {
        "decision": "new",
        "summary": "Cut a release.",
        "steps": steps,
        "anti_patterns": ["No bare tags."],
    }
    Extractor(model_api)
    model_api.answer("Harvest", NO_SKILL | flow)
    model_api.answer(
        "Drafted", drafted("\n".join(steps), writing_case("signed"), "description: Cut a release.")
    )
    script_writer(model_api, "Cut a release.", "signed")

    def releases(session):
        return session.user("Release.").runs("./bump.sh 2").runs("make dist && git tag -s v2")

    for _ in range(2):
        people[0].works(releases)
    project.run("propose")
    assert "No bare tags." in model_api.asked("Drafted")[0].question
    shown = accept_the_newest(project, hub)
    assert "adds a skill" in shown
    assert "2 sessions, 1 person. The misses cost 4 calls. All of it is from one laptop" in shown
    assert "make dist" in hub.remote.git("show", "main:.claude/skills/cut-a-release/SKILL.md")

    next_week()
    for _ in range(2):
        people[1].works(releases)
    project.run("propose")
    assert len(hub.pulls) == 1
