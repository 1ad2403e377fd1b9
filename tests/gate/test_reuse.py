"""A pass is reused while all of its inputs stay the same, and no longer."""

import os

import pytest

from lessonloop.gate.earlier import scope_of
from lessonloop.gate.inputs import RunInputs
from lessonloop.lessons.change import Change
from lessonloop.models.budget import Budget
from lessonloop.runner.runner import open_runner
from tests.gate.lessons import CENTS, CONFIG, agent_case, edit, gate, merged, standard, teach
from tests.gate.test_history import remember

WITH_EVIDENCE = f"---\nevidence: {{sessions: 3}}\n---\n{CENTS}"


def test_a_second_push_runs_only_what_its_inputs_changed(shop, agent, in_ci):
    merged(shop, standard("round", "Round money once.", "round"))
    teach(agent, "cents", CENTS)
    teach(agent, "round", lambda sent: True)
    edit(shop, standard())
    assert gate(shop)["reused"] == []

    agent.requests.clear()
    edit(shop, standard(text=WITH_EVIDENCE))
    again = gate(shop)
    assert (again.verdicts, again["still_pass"]) == ({"money": "proven"}, ["round"])
    assert (again["reused"], again["dollars"], agent.requests) == (["money", "round"], 0, [])

    shop.write({"app.py": "x = 1\n"})
    teach(agent, "round", lambda sent: False)
    changed = gate(shop, exits=1)
    assert (changed["reused"], changed.verdicts) == ([], {"money": "proven", "round": "regressed"})


def test_only_a_rehearsal_reuses_a_rehearsals_pass(shop, agent):
    merged(shop, standard())
    teach(agent, "cents", CENTS)
    shop.write({"CLAUDE.md": "Money matters.\n"})
    assert [gate(shop)["reused"] for _ in range(2)] == [[], ["money"]]
    os.environ["CI"] = "true"
    assert gate(shop)["reused"] == []


def test_related_cases_leave_budget_for_a_later_push_and_then_hold_nothing_up(shop, model_api, sandbox):
    merged(shop, standard() | {CONFIG: "budget: {pull_request: 50, week: 500}\n"})
    shop.write({"CLAUDE.md": "Money matters.\n"})
    remember(shop, days_ago=0, scope=scope_of(shop.repo, None, shop.git("rev-parse", "main")), dollars=45)
    assert (gate(shop).finding("related-not-run")["detail"], model_api.requests) == ("money", [])


def inputs(project):
    with (
        Change.to_work_tree(project.repo, "main") as change,
        open_runner(change.repo, change.head, change.after, change.after.config, Budget()) as runner,
    ):
        return RunInputs(runner, [*change.new.lessons.values()]).of(change.new.cases["money"][0])


@pytest.fixture
def client(model_api, tmp_path):
    program = tmp_path / "claude"
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    os.environ["LESSONLOOP_CLAUDE"] = str(program)
    return program


@pytest.mark.skipif(os.name == "nt", reason="the client here is a script")
def test_what_counts_as_an_input(shop, client):
    edit(shop, standard())
    seen = [inputs(shop)]
    for files in (
        {"app.py": "x = 1\n"},
        {"CLAUDE.md": "Be brief.\n"},
        {"standards/other.md": "Write dates in UTC."},
        {"evals/money/fixture.txt": "1\n"},
        {CONFIG: "models: {agent: another}\n"},
        {CONFIG: "models: {judge: another}\n"},
        {CONFIG: "gate: {setup: make}\n"},
        {"extractor/judge.md": "Be strict.\n"},
        {client: "#!/bin/sh\n# newer\n"},
    ):
        edit(shop, files)
        seen.append(inputs(shop))
    assert (len(set(seen)), all(seen)) == (len(seen), True)
    edit(shop, {"evals/other/case.yaml": agent_case("utc")} | standard(text=WITH_EVIDENCE))
    assert inputs(shop) == seen[-1]


@pytest.mark.skipif(os.name == "nt", reason="the client here is a script")
def test_a_case_on_an_earlier_commit_depends_on_todays_instructions_and_not_on_todays_code(shop, client):
    context = f"context: {{commit: '{shop.commit()}'}}\n"
    edit(shop, standard() | {"evals/money/case.yaml": agent_case("cents", context)})
    before = inputs(shop)
    shop.write({"app.py": "x = 1\n"})
    assert inputs(shop) == before
    shop.write({"CLAUDE.md": "Be brief.\n"})
    assert inputs(shop) not in (before, "")
