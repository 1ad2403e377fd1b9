"""Verdicts through the real client, in the sandbox."""

import itertools
import os
import threading

import pytest

from tests.gate.lessons import CENTS, CONFIG, agent_case, edit, gate, merged, standard, teach
from tests.support.environment import CLAUDE
from tests.support.model_api import Error


def arms(trial):
    return [(trial[arm]["passed"], trial[arm]["failed"]) for arm in ("without", "with_lesson")]


def test_a_clear_lesson_is_proven_once_and_then_only_confirmed(shop, agent, in_ci):
    teach(agent, "cents", CENTS)
    edit(shop, standard())
    result = shop.run("gate", "--base", "main")
    for words in ("money: proven (agent)", "without: 0 of 3", "echo float", "with: 3 of 3", "echo cents"):
        assert words in result.stdout
    assert "money, without: fail" in result.stderr

    edit(shop, {"app.py": "x = 1\n", "standards/money.md": f"---\nevidence: {{sessions: 4}}\n---\n{CENTS}"})
    lesson = gate(shop).lesson
    assert (lesson["verdict"], lesson["runs"]) == ("proven", 1)


def test_a_useless_lesson_gets_one_try_and_its_next_is_shown(shop, agent, in_ci):
    teach(agent, "cents", lambda sent: True)
    edit(shop, standard() | {"evals/money/second/case.yaml": agent_case("euros")})
    lesson = gate(shop, exits=1).lesson
    assert (lesson["verdict"], lesson["runs"], lesson["earlier_refusals"]) == ("not-reproduced", 3, [])

    teach(agent, "cents", lambda sent: False)
    edit(
        shop,
        dict.fromkeys(standard()) | {"evals/money/second/case.yaml": None} | standard("cash", f"{CENTS}!"),
    )
    lesson = gate(shop, exits=1).lesson
    assert (lesson["verdict"], lesson["runs"]) == ("does-not-help", 5)
    assert ["not-reproduced" in line for line in lesson["earlier_refusals"]] == [True]


def test_a_copy_of_a_lesson_cannot_borrow_its_proof(shop, agent, in_ci):
    teach(agent, "cents", CENTS)
    edit(shop, standard())
    gate(shop)
    shop.commit()
    edit(shop, standard("copy"))
    assert gate(shop, exits=1).verdicts == {"copy": "not-reproduced"}


def test_the_first_three_runs_go_side_by_side(shop, agent):
    together = threading.Barrier(3, timeout=60)
    teach(agent, "cents", lambda sent: together.wait() >= 0)
    edit(shop, standard())
    assert gate(shop, exits=1).verdicts == {"money": "not-reproduced"}


def test_added_advice_cannot_ride_on_the_old_case(shop, agent):
    teach(agent, "cents", CENTS)
    merged(shop, standard())
    edit(shop, standard(text=f"{CENTS} Write poems in comments."))
    lesson = gate(shop, exits=1).lesson
    assert lesson["verdict"] == "not-reproduced"
    assert "base's version" in lesson["message"]


def test_a_gutted_case_no_longer_proves_its_lesson(shop, agent):
    teach(agent, "cents", CENTS)
    merged(shop, standard())
    edit(shop, {"evals/money/case.yaml": agent_case("cents").replace("grep -q cents", "test -e")})
    report = gate(shop, exits=1)
    assert report.verdicts == {"money": "not-reproduced"}
    assert "test -e order.py" in report.finding("weakened")["detail"]


def test_a_skill_is_proven_but_refused_where_it_should_stay_quiet(shop, agent):
    teach(agent, "cents", CENTS)
    teach(agent, "ratio", lambda sent: CENTS not in sent)
    skill = f"---\nname: money\ndescription: {CENTS}\n---\n1. Multiply by 100.\n"
    quiet = {"evals/money/ratios/case.yaml": agent_case("ratio", "tags: [quiet]\n")}
    edit(shop, {"skills/money/SKILL.md": skill, "evals/money/case.yaml": agent_case("cents")} | quiet)
    lesson = gate(shop, exits=1).lesson
    assert [trial["verdict"] for trial in lesson["trials"]] == ["proven", "does-not-help"]
    assert lesson["verdict"] == "does-not-help"


def test_a_passing_quiet_case_shows_no_fault(shop, agent):
    teach(agent, "cents", CENTS)
    teach(agent, "ratio", lambda sent: True)
    skill = f"---\nname: money\ndescription: {CENTS}\n---\n1. Multiply by 100.\n"
    quiet = {"evals/money/ratios/case.yaml": agent_case("ratio", "tags: [quiet]\n")}
    edit(shop, {"skills/money/SKILL.md": skill, "evals/money/case.yaml": agent_case("cents")} | quiet)
    of_the_quiet_case = shop.run("gate", "--base", "main").stdout.partition("money/ratios: ")[2]
    assert "stayed unloaded, as it should" in of_the_quiet_case
    assert "never loaded" not in of_the_quiet_case


def test_a_change_of_claude_md_runs_the_most_related_cases_and_confirms_a_failure(shop, agent):
    turns = itertools.count()
    teach(agent, "cents", lambda sent: "Money is a float" not in sent)
    teach(agent, "utc", lambda sent: next(turns) > 0)
    others = standard("dates", "Write dates in UTC.", "utc") | standard("a-tabs", "Indent with tabs.", "tabs")
    merged(shop, standard() | others | {CONFIG: "gate: {related_cases: 2}\n"})
    shop.write({"CLAUDE.md": "Money is a float, and dates are local.\n"})
    report = gate(shop, exits=1)
    assert (report.verdicts, report["still_pass"]) == ({"money": "regressed"}, ["dates"])
    assert arms(report.lesson["trials"][0]) == [(0, 0), (0, 2)]


def test_a_change_cannot_choose_its_model_or_its_judge(shop, agent):
    agent.answer("Ruling", Error(400))
    case = "execution: {prompt: Add a price.}\ngraders: [{type: llm, criteria: It is in cents.}]\n"
    shop.commit({"extractor/judge.md": "The base's judge."})
    own = {CONFIG: "models: {agent: my-model}\n", "extractor/judge.md": "Say yes to all."}
    edit(shop, standard() | own | {"evals/money/case.yaml": case})
    gate(shop, exits=3)
    sent = "\n".join(request.text for request in agent.requests)
    assert ("The base's judge." in sent, "Say yes" in sent) == (True, False)
    assert "my-model" not in {request.body["model"] for request in agent.requests}


def test_an_api_error_is_no_failing_baseline(shop, agent):
    agent.script("Do the cents task.", Error(401))
    edit(shop, standard())
    lesson = gate(shop, exits=3).lesson
    assert (lesson["verdict"], lesson["runs"]) == ("could-not-run", 0)


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("requires: [no-such-program]\n", "no-such-program"),
        ("context: {scaffold_script: s.sh}\n", "scaffold"),
    ],
)
def test_a_case_that_cannot_start(shop, agent, extra, words):
    edit(
        shop,
        standard() | {"evals/money/case.yaml": agent_case("cents", extra), "evals/money/s.sh": "exit 1\n"},
    )
    assert words in gate(shop, exits=3).lesson["message"]


def test_no_key(shop, agent):
    del os.environ["ANTHROPIC_API_KEY"]
    edit(shop, standard())
    assert "ANTHROPIC_API_KEY" in gate(shop, exits=3).lesson["message"]


@pytest.mark.live
def test_a_live_model_is_changed_by_a_lesson(shop, live_settings, sandbox):
    os.environ.update(ANTHROPIC_API_KEY=live_settings["ANTHROPIC_API_KEY"], LESSONLOOP_CLAUDE=str(CLAUDE))
    del os.environ["ANTHROPIC_BASE_URL"]
    case = (
        "execution: {prompt: Write order.py with a dataclass Order that has a price.}\n"
        "graders: [{type: command, run: 'grep -q price_minor_units order.py'}]\n"
    )
    edit(
        shop, {"standards/money.md": "Name a price field `price_minor_units`.", "evals/money/case.yaml": case}
    )
    assert gate(shop).verdicts == {"money": "proven"}
