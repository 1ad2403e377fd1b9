"""Which themes are drafted, in what order, in which form and under what id."""

import msgspec
import pytest

from lessonloop.drafting.naming import short_name
from lessonloop.evidence.moment import Cost
from lessonloop.proposal import signature_of
from tests.propose.shop import (
    build_failure,
    configure,
    guard_against,
    ledger,
    never,
    open_requests,
    propose,
    proposed,
    script_guards,
    states,
    tool_named,
)
from tests.support.proposals import drafted, judge, proposal, share


@pytest.fixture(autouse=True)
def _guards(model_api):
    script_guards(model_api)


def test_escalations_go_first_then_repeats_then_single_sessions_each_by_cost(shop, model_api):
    shop.commit({"web/CLAUDE.md": "Do not use `sudo`.\n"})
    once = never("once", 1, trust="reported", cost=Cost(calls=900))
    share(shop, 1, once, never("often", 5, cost=Cost(calls=20)), never("sudo", cost=Cost(calls=10)))
    share(shop, 2, never("dear", cost=Cost(calls=30)), never("grave", severity="high", cost=Cost(calls=16)))
    propose(shop)
    drafted = [tool_named(one.question.split("summary")[1]) for one in model_api.asked("Drafted")]
    assert drafted == ["sudo", "grave", "dear", "often", "once"]


def test_a_slip_waits_until_it_adds_up_and_a_shared_session_counts_once(shop):
    slip = never("pip", 3, cost=Cost(calls=6))
    share(shop, 1, slip, msgspec.structs.replace(slip, id="again"))
    assert "cost adds up: 6 calls so far" in propose(shop)
    share(shop, 2, slip)
    propose(shop)
    [request] = open_requests(shop).values()
    assert "6 sessions, 2 people. The misses cost 12 calls." in request.body


def test_what_may_fill_a_place_after_one_session(shop):
    due = [
        never("said", 1, trust="reported"),
        never("found", 1, source="discovery", cost=Cost(calls=25)),
        never("memo", 1, source="memory"),
        never("noted", 1, source="note", cost=Cost(calls=1)),
    ]
    old = msgspec.structs.replace(never("old", 1, trust="reported"), format=1)
    share(shop, 1, *due, old, never("quick", 1, source="discovery", cost=Cost(calls=2)))
    propose(shop)
    assert set(open_requests(shop)) == {one.id for one in due}


def test_misses_of_one_instruction_add_up_to_a_stronger_form(shop, model_api):
    shop.commit({".claude/claude.md": "Do not use `pip`.\n"})
    share(shop, 1, proposal("Avoid `pip`.", 1))
    propose(shop)
    assert states(shop) == {"avoid-pip": "covered"}
    model_api.answer("Matches", {"matches": [{"item": "N1", "relation": "same", "other": "K2"}]})
    model_api.answer("Drafted", guard_against("pip", destination="guard"))
    share(shop, 2, proposal("Stop running `pip`.", 1))
    propose(shop)
    assert "<covering>\n.claude/claude.md: Do not use `pip`." in model_api.asked("Drafted")[0].question
    assert ".claude/claude.md says: Do not use `pip`." in open_requests(shop)["avoid-pip"].body
    assert ledger(shop).themes["avoid-pip"].destination == "guard"
    assert "claude.md" not in shop.git("diff", "--name-only", "main", "lessonloop/avoid-pip")


def test_an_agents_file_that_is_never_loaded_covers_nothing(shop):
    shop.commit({"CLAUDE.md": "Be brief.\n", "AGENTS.md": "Do not use `pip`.\n"})
    share(shop, 1, never("pip", 1, trust="reported"))
    propose(shop)
    assert states(shop) == {"never-run-pip": "open"}


def test_the_finished_lesson_names_the_theme_until_it_has_had_a_request(shop, model_api):
    configure(shop, "redaction: {private_names: [Zorblax]}")
    model_api.answer("Matches", judge(tool_named, opposed=[("pip", "uv")]))
    model_api.answer("Drafted", guard_against("pip", name="../Zorblax: install with UV"))
    share(shop, 1, never("pip", 3), never("uv", 1))
    propose(shop)
    assert states(shop) == {"install-with-uv": "open", "never-run-uv": "waiting"}
    assert ledger(shop).themes["never-run-uv"].contradicts == "install-with-uv"
    lesson = proposed(shop, "install-with-uv").lessons["install-with-uv"]
    assert lesson.meta.provenance.signatures == (signature_of("never-run-pip"),)

    shop.git("branch", "-D", "lessonloop/install-with-uv")
    propose(shop)
    model_api.answer("Drafted", guard_against("pip", name="another name"))
    share(shop, 1, never("pip", 6))
    propose(shop)
    assert list(open_requests(shop)) == ["install-with-uv"]


def test_a_name_that_is_taken_gets_a_suffix_and_a_proposals_signature_joins_nothing(shop, model_api):
    model_api.answer("Drafted", lambda asked: guard_against(tool_named(asked.question), name="use uv"))
    for laptop, tool in enumerate(["pip", "conda"]):
        share(shop, laptop, never(tool, id="one-id", signatures=[signature_of("one-id")]))
    propose(shop)
    first, second = sorted(open_requests(shop))
    assert (first, second[:-6]) == ("use-uv", "use-uv-")


def test_a_known_case_by_code_has_a_short_id(shop):
    error = "error: generated.txt is missing from the folder of this build"
    shop.commit({"build.sh": f"test -f generated.txt || {{ echo '{error}'; exit 1; }}\n"})
    share(shop, 1, build_failure(error=error))
    propose(shop)
    assert list(open_requests(shop)) == ["generated-txt-is-missing"]
    assert short_name("unable to read 4f2a9c1d") == "unable-to-read"


def test_the_drafter_finds_the_passage_that_matters_in_a_long_file(shop, model_api):
    filler = "".join(f"def other_{number}(): return {number}\n\n" for number in range(2000))
    shop.commit({"pay.py": f"{filler}def refund(invoice): ...\n\n{filler}"})
    search = drafted() | {"look": [{"search": "refund"}]}
    model_api.answer(
        "Drafted", lambda asked: guard_against("pip") if "pay.py:4001" in asked.question else search
    )
    share(shop, 1, never("pip", paths=("pay.py",), why="It broke the refund of an invoice."))
    propose(shop)
    asked = model_api.asked("Drafted")[-1]
    assert "pay.py:4001: def refund(invoice)" in asked.question
    assert len(asked.question) < 8000
