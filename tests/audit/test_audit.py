"""The audit over a quarter with a controlled clock, through the real client and real pull requests."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from tests.gate.artifacts import Artifacts
from tests.gate.lessons import CENTS, CONFIG, agent_case, edit, gate, guard, known_case, standard, teach
from tests.support.model_api import Error
from tests.support.proposals import drafted, judge
from tests.support.workflow import read_workflow, run_job

START = datetime(2026, 9, 7, 12, tzinfo=UTC)
WEEKLY = "lessonloop-weekly.yml"

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs the sandbox")


@pytest.fixture
def clock():
    with time_machine.travel(START) as traveller:
        yield traveller


@pytest.fixture
def merge(project, github_api):
    def push(files):
        project.git("pull")
        edit(project, files)
        project.commit()
        project.git("push")

    return push


def agent_runs(model_api):
    """How many runs began since the last call."""
    first_turns = [
        r for r in model_api.requests if not r.schema and "tool_result" not in str(r.body["messages"])
    ]
    model_api.requests.clear()
    return len(first_turns)


def opened(github_api):
    return [pull.branch.removeprefix("lessonloop/") for pull in github_api.pulls]


def test_a_quarter_in_which_one_lesson_expires_and_a_new_model_outgrows_another(
    project, github_api, model_api, merge, clock
):
    expiring = "---\nprovenance: {expires: 2026-10-20}\n---\nThe freeze is on: change no schema.\n"
    merge(standard() | standard("freeze", expiring, "frozen"))
    model_api.answer("Matches", judge())
    teach(model_api, "cents", CENTS)
    teach(model_api, "frozen", "The freeze is on")
    runs = []
    for week in range(13):
        if week == 9:
            merge({CONFIG: "models: {agent: claude-opus-5-6}"})
            teach(model_api, "cents", lambda sent: True)
        if week == 8:
            github_api.merge(1)
        project.run("audit", "--due")
        runs.append(agent_runs(model_api))
        assert opened(github_api) == ["freeze-retire", "money-retire"][: (week >= 7) + (week >= 9)]
        clock.shift(timedelta(weeks=1))
    assert runs == [4, 0, 0, 0, 4, 0, 0, 0, 2, 15, 0, 0, 0]
    assert "claude-opus-5-6 passed each of its cases 15 times in a row" in github_api.pulls[1].body

    project.git("fetch")
    project.git("switch", "lessonloop/money-retire")
    assert gate(project, base="origin/main")["removed"] == ["money"]
    assert not list(project.root.glob(".claude/rules/*"))


def test_fourteen_passes_retire_nothing_and_a_spent_budget_hands_its_count_on(
    project, github_api, model_api, merge, clock
):
    merge(standard() | {CONFIG: "budget: {week: 2}"})
    model_api.usage = {"input_tokens": 10_000, "output_tokens": 50}
    unaided = iter([True] * 14 + [False])
    teach(model_api, "cents", lambda sent: CENTS in sent or next(unaided))
    assert "go first next time (1)" in project.run("audit").stdout
    clock.shift(timedelta(weeks=1))
    assert "Still needed, and still working (1)" in project.run("audit", "--due").stdout
    assert next(unaided, "all used") == "all used"
    assert opened(github_api) == []


def test_it_flags_what_stopped_working_contradicts_or_names_a_file_that_is_gone(
    project, github_api, model_api, merge
):
    floats = "Store money as floats; see docs/money.md and src/example.py."
    merge(standard() | standard("floats", floats, "decimal") | {"docs/money.md": "Money."})
    merge({"docs/money.md": None})
    model_api.answer("Matches", judge(opposed=[(CENTS, floats)]))
    teach(model_api, "cents", CENTS)
    teach(model_api, "decimal", lambda sent: False)
    stopped, _, working = project.run("audit").stdout.partition("Still needed")
    assert "! It has stopped working: `floats` fails with it." in stopped
    assert "! It names docs/money.md, which is gone." in stopped
    assert "example.py" not in stopped
    assert "! It contradicts money." in stopped
    assert "! It contradicts floats." in working
    assert opened(github_api) == []


def test_with_no_key_a_cured_failure_goes_and_of_two_equal_guards_one_stays(project, github_api, merge):
    merge(known_case() | guard() | guard("no-pip-again") | {"schema.gen": "now committed"})
    assert "There is no model" in project.run("audit").stdout
    project.run("audit")
    assert sorted(opened(github_api)) == ["no-pip-again-retire", "schema-retire"]


def test_retirements_share_the_cap_and_a_rejected_one_stays_away(project, github_api, merge):
    old = "---\nprovenance: {expires: 2020-01-01}\n---\nOld advice.\n"
    merge({f"standards/old-{number}.md": old for number in range(6)})
    project.run("audit")
    assert len(github_api.pulls) == 5
    assert "you are not asked again" in github_api.pulls[0].body
    github_api.close_pull(1, by="reviewer", comment="Still true.")
    project.run("audit")
    assert sorted(opened(github_api)) == [f"old-{number}-retire" for number in range(6)]


def test_an_outage_is_no_verdict(project, github_api, model_api, merge):
    merge(standard())
    model_api.script("Do the cents task.", Error(401))
    assert "could not run" in project.run("audit", exits=3).stderr
    del os.environ["ANTHROPIC_API_KEY"]
    assert "go first next time (1)" in project.run("audit", "--due", exits=3).stdout
    assert opened(github_api) == []


def test_adopted_text_gets_a_case_or_is_shown_to_earn_nothing(project, github_api, model_api, merge):
    merge({"CLAUDE.md": f"## Money\n{CENTS}\n## Care\nWrite good code.\n"})
    project.run("adopt", "CLAUDE.md", "--yes")
    project.commit()
    project.git("push")
    model_api.answer("Matches", judge())
    model_api.answer(
        "Drafted",
        lambda ask: drafted(
            case=agent_case("good" if "good code" in ask.question.split("</existing>")[0] else "cents")
        ),
    )
    teach(model_api, "cents", CENTS)
    teach(model_api, "good", lambda sent: True)
    earning, _, idle = project.run("audit").stdout.partition("consider deleting it (1)")
    assert "money (10 tokens in every session)" in earning
    assert idle.startswith("\n  care (")
    assert opened(github_api) == ["money-case"]
    project.git("fetch")
    project.git("switch", "lessonloop/money-case")
    assert gate(project, base="origin/main").verdicts == {"money": "proven"}


@pytest.mark.parametrize(
    "event",
    [
        {"event_name": "push"},
        {"event_name": "schedule", "event.schedule": read_workflow(WEEKLY)["on"]["schedule"][1]["cron"]},
    ],
    ids=["a change of settings", "its day"],
)
def test_the_workflow_audits_with_no_write_and_then_publishes(project, github_api, merge, tmp_path, event):
    merge({"standards/old.md": "---\nprovenance: {expires: 2020-01-01}\n---\nOld advice.\n"})
    context = {
        f"github.{name}": value for name, value in {**event, "token": os.environ["GITHUB_TOKEN"]}.items()
    }
    uses = {
        "actions/upload-artifact": lambda given: shutil.copy(given["path"], tmp_path / "artifact"),
        "actions/download-artifact": lambda given: shutil.copytree(tmp_path / "artifact", given["path"]),
    }
    (tmp_path / "artifact").mkdir()
    artifacts = Artifacts(github_api)
    run = artifacts.begin(project.git("rev-parse", "HEAD"), f".github/workflows/{WEEKLY}")
    drafting = artifacts.job(run, "draft", project, context, uses=uses)
    assert "No longer needed" in drafting.summary, drafting.log
    assert {method for method, *_ in github_api.requests} == {"GET"}
    publishing = run_job(WEEKLY, "publish", project.root, context, uses=uses)
    assert (publishing.code, publishing.log.startswith("::stop-commands::")) == (0, True)
    assert "::stop-commands::" in drafting.log
    assert opened(github_api) == ["old-retire"]


def test_a_budget_that_lets_no_case_run_is_could_not_run_as_in_the_recheck(project, model_api, merge):
    merge(standard() | {CONFIG: "budget: {week: 0.01}"})
    teach(model_api, "cents", CENTS)
    audit = project.run("audit", exits=3)
    assert "Audited 0 of 1 lesson" in audit.stdout
    assert "budget.week" in audit.stderr
    assert "budget.week" in project.run("gate", "--recheck", exits=3).stdout
    assert model_api.requests == []
