"""Drafts that start from a proposal's scene, and a drafter that looks at the repository."""

import pytest

from lessonloop.drafting.publish import unfinished_drafts
from lessonloop.proposal import Firings, GuardTrial, Scene
from tests.propose.shop import (
    BUILD,
    build_failure,
    guard_against,
    ledger,
    never,
    open_requests,
    propose,
    proposed,
    script_writer,
    states,
    writing_case,
)
from tests.support.fakes import Fakes
from tests.support.model_api import bash
from tests.support.proposals import drafted, judge, proposal, share

CENTS = "store-money-in-cents"
REQUEST = "can you note the price?"


@pytest.fixture(autouse=True)
def _judge(model_api):
    model_api.answer("Matches", judge())


def standard(**fields):
    return drafted("Keep money in whole cents.", writing_case("cents", "We are pricing.")) | fields


def looking(*looks, **fields):
    return drafted() | {"look": list(looks), **fields}


def case_of(shop):
    return proposed(shop, CENTS).cases[CENTS][0].spec


def test_the_case_is_the_real_request_on_the_code_of_that_day(shop, model_api):
    then = shop.commit({"prices.txt": "old code\n"})
    shop.commit({"prices.txt": "Today's code shows whole cents.\n"})
    model_api.answer("Drafted", standard())

    def write(request):
        return bash(f"echo {'cents' if 'whole cents' in request.text else 'float'} > note.txt")

    model_api.script(REQUEST, bash("cat prices.txt"), write)
    share(shop, 1, proposal("Store money in cents.", scene=Scene(REQUEST, "It was about tax.", then)))
    propose(shop)
    assert (case_of(shop).execution.prompt, case_of(shop).context.commit) == (
        f"We are pricing.\n\n{REQUEST}",
        then,
    )
    assert "It was about tax." in model_api.asked("Drafted")[0].question
    assert all(words in open_requests(shop)[CENTS].body for words in (then[:12], "person's own request"))
    shop.git("switch", f"lessonloop/{CENTS}")
    assert "proven (agent)" in shop.run("gate", "--base", "main", "--no-sandbox").output


def test_a_commit_that_the_default_branch_lacks_is_not_used(shop, model_api):
    shop.git("switch", "--create", "other")
    unmerged = shop.commit({"other.txt": "unreviewed\n"})
    shop.git("switch", "main")
    model_api.answer("Drafted", standard())
    script_writer(model_api, "whole cents", "cents", REQUEST)
    share(shop, 1, proposal("Store money in cents.", scene=Scene(REQUEST, commit=unmerged)))
    propose(shop)
    assert case_of(shop).context.commit == ""
    assert "other.txt" not in model_api.asked("Drafted")[0].question


def test_after_a_try_that_provoked_nothing_the_drafter_sees_what_the_agent_did_and_varies(shop, model_api):
    variation = standard(own_task="The request provoked nothing.")
    model_api.answer("Drafted", lambda asked: variation if "<attempt>" in asked.question else standard())
    model_api.script(REQUEST, bash("echo cents > note.txt"), "I copied order.py.")
    script_writer(model_api, "whole cents", "cents", "We are pricing.")
    share(shop, 1, proposal("Store money in cents.", scene=Scene(REQUEST)))
    propose(shop)
    told = model_api.asked("Drafted")[1].question.rpartition("It failed:")[2]
    assert all(words in told for words in ("echo cents", "I copied order.py."))
    assert case_of(shop).execution.prompt == "We are pricing."
    assert "The request provoked nothing." in open_requests(shop)[CENTS].body


def test_a_lesson_that_nothing_provokes_is_not_needed_and_not_paid_for_again(shop, model_api):
    gives_up = drafted(decline="The agent gets it right.")
    model_api.answer("Drafted", lambda asked: gives_up if "<attempt>" in asked.question else standard())
    script_writer(model_api, "", "cents", "We are pricing.")
    share(shop, 1, proposal("Store money in cents."))
    assert "The agent does not need it" in propose(shop)
    paid = len(model_api.requests)
    share(shop, 1, proposal("Store money in cents.", 3))
    propose(shop)
    assert (states(shop), len(model_api.requests)) == ({CENTS: "not-needed"}, paid)
    assert (unfinished_drafts(shop.repo), ledger(shop).themes[CENTS].draft) == ([], None)


def test_the_drafter_searches_and_reads_that_days_code_or_todays_and_sees_no_secret(shop, model_api):
    token = Fakes(seed=4).github_token()
    tasks = f"token = '{token}'\n[tasks.lint]\nrun = 'then-linter'\n"
    then = shop.commit({"conf/mise.toml": tasks, ".env": "tasks.lint=mauve\n"})
    shop.commit({"conf/mise.toml": tasks.replace("then", "now")})
    rounds = [
        looking(
            {"search": "TASKS.lint"}, {"path": "conf/"}, {"path": "../../etc/passwd"}, {"search": "--help"}
        ),
        looking({"path": "conf/mise.toml"}, {"path": ".env"}, {"search": token}),
        looking({"path": "conf/mise.toml", "line": 3}, on_todays_code=True),
        guard_against("pip"),
    ]
    model_api.answer("Drafted", lambda _: rounds[len(model_api.asked("Drafted")) - 1])
    share(shop, 1, never("pip", scene=Scene(commit=then)))
    propose(shop)
    seen = model_api.asked("Drafted")[-1].question
    assert all(words in seen for words in ("conf/mise.toml:2: [tasks.lint]", "then-linter", "now-linter"))
    assert not any(words in seen for words in (token, "mauve", "root:"))
    assert ".env:\n(It is there, but" in seen
    assert proposed(shop, "never-run-pip").cases["never-run-pip"][0].spec.context.commit == ""


def test_looking_is_bounded(shop, model_api):
    def answer(asked):
        return guard_against("pip") if "Look no further" in asked.question else looking({"path": "order.py"})

    model_api.answer("Drafted", answer)
    share(shop, 1, never("pip"))
    propose(shop)
    assert (len(model_api.asked("Drafted")), states(shop)) == (5, {"never-run-pip": "open"})


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        (
            "^pip ",
            "It would have fired 8 times in 200 calls, before or after the first miss; 2 of those on a call"
            " that ran without an error, in a session that is not among its evidence.",
        ),
        ("pip", "Its first form, command: pip, would have fired 4 times in 100 calls, before or after"),
    ],
)
def test_the_request_shows_the_firings_of_the_rule_as_its_authors_tried_it(shop, model_api, pattern, words):
    model_api.answer("Drafted", guard_against("pip"))
    tried = {"guard": GuardTrial("Bash", {"command": pattern}, 90, 3), "firings": Firings(100, 4, 1)}
    for person in (1, 2):
        share(shop, person, never("pip", **tried))
    propose(shop)
    assert words in " ".join(open_requests(shop)["never-run-pip"].body.split())


def test_the_request_shows_what_a_fix_changed_on_disk(shop):
    share(shop, 1, build_failure())
    propose(shop)
    assert "generated.txt" in open_requests(shop)[BUILD].body.partition("changed on disk")[2]
