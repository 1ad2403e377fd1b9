import re
from datetime import date

import pytest

from lessonloop.core.shortlist import Shortlist
from lessonloop.drafting.comparison import BATCH, MAX_KNOWN
from tests.propose.shop import (
    commit_lessons,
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
from tests.support.fakes import Fakes
from tests.support.model_api import Error, Stop
from tests.support.proposals import judge, proposal, share

GUARD = "---\ntool: Bash\nmatch: {{command: '^{0} '}}\n{1}---\nNever run `{0}`.\n"


@pytest.fixture(autouse=True)
def _guards(model_api):
    script_guards(model_api)


def test_paraphrases_become_one_lesson_and_a_rerun_asks_nothing(shop, model_api):
    share(shop, 1, never("pip", 1), never("npm", 1))
    share(shop, 2, never("pip", 2, "Stay away from {}."))
    propose(shop)
    asked = len(model_api.requests)
    propose(shop)
    [request] = open_requests(shop).values()
    assert "3 sessions, 2 people" in request.body
    assert sorted(states(shop).values()) == ["open", "waiting"]
    assert len(model_api.requests) == asked


def test_near_identical_text_stays_apart_unless_the_model_says_otherwise(shop, model_api):
    model_api.answer("Matches", judge())
    share(shop, 1, proposal("Use SSH URLs for submodules.", 1), proposal("Use HTTPS URLs for submodules.", 1))
    propose(shop)
    assert len(states(shop)) == 2


@pytest.mark.parametrize(
    "files",
    [
        {"CLAUDE.md": b"\xef\xbb\xbf# Rules\r\n\r\n- Be brief.\r\n- Do not use\r\n  `pip` at all.\r\n"},
        {".claude/skills/deps/SKILL.md": "---\nname: deps\ndescription: Deps\n---\n1. Avoid `pip`.\n"},
        {"hooks/guards/no-pip.md": GUARD.format("pip", "")},
        {"skills/deps/SKILL.md": "---\ndescription: Deps\n---\n1. Lock.\n2. Avoid `pip`.\n"},
        {"standards/adopted.md": "## Tools\n\nBe brief.\n\n- Avoid `pip`.\n"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_what_the_team_already_says_is_not_proposed(shop, model_api, files):
    commit_lessons(shop, files)
    share(shop, 1, never("pip", 1, trust="reported"))
    propose(shop)
    assert sorted(states(shop).values()) in (["covered"], ["merged"], ["covered", "merged"])
    assert not model_api.asked("Drafted")


def test_a_covered_lesson_comes_back_when_its_instruction_is_deleted(shop):
    shop.commit({"CLAUDE.md": "Do not use `pip`.\n"})
    share(shop, 1, never("pip", 1, trust="reported"))
    propose(shop)
    shop.commit({"CLAUDE.md": None})
    propose(shop)
    assert states(shop) == {"never-run-pip": "open"}


def test_a_request_that_a_person_opened_is_not_repeated(shop):
    shop.git("switch", "--create", "lessonloop/by-hand")
    shop.commit({"hooks/guards/by-hand.md": GUARD.format("pip", "")})
    shop.git("switch", "main")
    share(shop, 1, never("pip"))
    propose(shop)
    assert states(shop) == {"by-hand": "open"}


def contradict(model_api):
    model_api.answer("Matches", judge(tool_named, opposed=[("pip", "uv")]))


def test_a_contradiction_is_one_request_with_both_sides_and_merging_settles_it(shop, model_api):
    contradict(model_api)
    share(shop, 1, never("pip", 3), never("uv", 2))
    propose(shop)
    [request] = open_requests(shop).values()
    assert "For (3 sessions): Never run `pip`." in request.body
    assert "Against (2 sessions): Never run `uv`." in request.body
    shop.git("merge", request.branch)
    propose(shop)
    assert states(shop) == {"never-run-pip": "merged", "never-run-uv": "rejected"}


def test_a_lesson_that_contradicts_a_merged_one_replaces_it(shop, model_api):
    contradict(model_api)
    case = guard_against("uv")["case"]["spec"]
    commit_lessons(shop, {"hooks/guards/no-uv.md": GUARD.format("uv", ""), "evals/no-uv/case.yaml": case})
    share(shop, 1, never("pip"))
    propose(shop)
    request, catalog = open_requests(shop)["never-run-pip"], proposed(shop, "never-run-pip")
    assert request.title == "Add never-run-pip, replacing no-uv"
    assert "Against, and merged" in request.body
    assert set(catalog.lessons) == set(catalog.cases) == {"never-run-pip"}


def test_one_contradicted_rule_does_not_take_its_whole_list_away(shop, model_api):
    contradict(model_api)
    commit_lessons(shop, {"standards/tools.md": "- Never run `uv`.\n- Keep the lock file.\n"})
    share(shop, 1, never("pip"))
    propose(shop)
    assert "tools" in proposed(shop, "never-run-pip").lessons
    assert "standards/tools.md, which you would have to edit" in open_requests(shop)["never-run-pip"].body


def test_nothing_unverified_replaces_something_verified(shop, model_api):
    contradict(model_api)
    commit_lessons(shop, {"hooks/guards/no-uv.md": GUARD.format("uv", "provenance: {trust: verified}\n")})
    share(shop, 1, never("pip"))
    assert "contradicts no-uv, which is verified" in propose(shop)
    assert not open_requests(shop)


def test_a_model_that_is_down_is_exit_3_and_loses_nothing(shop, model_api):
    model_api.answer("Matches", Error(500))
    share(shop, 1, never("pip", 1), never("pip", 1, "Avoid {}."))
    assert "down" in propose(shop, exits=3)
    script_guards(model_api)
    propose(shop)
    assert list(states(shop).values()) == ["open"]


def test_one_line_that_the_model_refuses_holds_up_no_other_and_is_given_up_on(shop, model_api):
    model_api.answer(
        "Matches", lambda asked: Stop("refusal") if "`bad`" in asked.question else judge()(asked)
    )
    share(shop, 1, *(never(tool, 1) for tool in ("a1", "a2", "bad", "c1", "c2")))
    for _ in range(3):
        assert "undecided" in propose(shop, exits=3)
    assert [theme.id for theme in ledger(shop).themes.values() if not theme.compared] == ["never-run-bad"]
    assert "no usable answer about it in 3 runs" in propose(shop)


def test_many_refused_lines_do_not_stop_all_progress(shop, model_api):
    model_api.answer("Matches", Stop("refusal"))
    share(shop, 1, *(never(f"bad{n}", 1) for n in range(16)))
    propose(shop, exits=3)
    assert any(theme.unanswered for theme in ledger(shop).themes.values())


def test_a_match_that_names_no_line_decides_nothing(shop, model_api):
    matches = [
        {"item": "N1", "relation": "same", "other": "K9"},
        {"item": "N2", "relation": "same", "other": "N2"},
    ]
    model_api.answer("Matches", {"matches": matches})
    share(shop, 1, never("npm"), never("pip"))
    propose(shop, exits=3)
    assert list(states(shop).values()) == ["waiting", "waiting"]


def test_the_model_sees_every_line_up_to_the_limit_and_never_more(shop, model_api):
    shop.commit({"CLAUDE.md": "".join(f"- Rule about `old{n}`.\n" for n in range(MAX_KNOWN))})
    share(shop, 1, *(never(f"new{n}", 1) for n in range(BATCH)), never("old499", 1))
    propose(shop)
    first, second = (re.findall(r"(?m)^K\d+ (.*)", one.question) for one in model_api.asked("Matches"))
    assert len(set(first)) == len(set(second)) == MAX_KNOWN
    assert states(shop)["never-run-old499"] == "covered"


def test_a_paraphrase_that_the_shortlist_missed_is_caught_before_it_is_drafted(shop, model_api):
    rules = [f"- Rule {number} holds.\n" for number in range(MAX_KNOWN)]
    shop.commit({"CLAUDE.md": "".join(rules) + "- Dependencies come from uv.\n"})
    model_api.answer("Matches", judge(lambda line: "pip" if "uv" in line or "pip" in line else line))
    share(shop, 1, never("pip", 1))
    propose(shop)
    assert states(shop) == {"never-run-pip": "waiting"}
    share(shop, 1, never("pip", 2))
    propose(shop)
    assert "CLAUDE.md says: Dependencies come from uv." in open_requests(shop)["never-run-pip"].body


def test_a_shortlist_gives_each_text_its_nearest():
    shortlist = Shortlist()
    for number, text in enumerate(
        ["pin the tools", "金額は整数で保存する", "the migrations are reversible", "the end"]
    ):
        shortlist.add(str(number), text)
    assert shortlist.choose(["make a migration", "金額は整数にする"], 2) == ["2", "1"]


def test_spend_is_held_to_the_week_across_reruns(shop, model_api):
    configure(shop, "budget: {week: 2.5}")
    model_api.usage = {"input_tokens": 490_000, "output_tokens": 0}
    share(shop, 1, never("pip"), never("npm"))
    for _ in range(2):
        assert "budget of $1.00" in propose(shop, exits=3)
    assert len(model_api.requests) == 1
    assert ledger(shop).this_week.dollars == {"propose": pytest.approx(0.98)}


def test_bad_entries_are_set_aside_and_the_rest_go_on(shop, model_api):
    token = Fakes(seed=1).github_token()
    bad = never("npm", why=f"It printed {token}"), never("yarn", paths=("../../etc/passwd",))
    share(shop, 1, *bad, never("pip"), never("conda", expires=date(2020, 1, 1)))
    output = propose(shop)
    assert list(open_requests(shop)) == ["never-run-pip"]
    assert "private text (secret)" in output
    assert "leads outside" in output
    assert not any(token in text for text in [output, *(request.text for request in model_api.requests)])


def test_ids_are_made_by_code_and_are_unique(shop, model_api):
    shop.commit({".claude/rules/be-brief.md": "Something else.\n"})
    summaries = ["Be brief.", "../../x; $(rm) @all", "README", "整数で保存する", "整数は保存しない"]
    share(shop, 1, *(proposal(summary, 1) for summary in summaries))
    propose(shop)
    names = set(states(shop))
    assert len(names) == len(summaries)
    assert all(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)+", name) and name != "be-brief" for name in names)


def test_paraphrases_that_become_due_one_after_the_other_still_meet(shop, model_api):
    shop.commit({"CLAUDE.md": "".join(f"- Rule {number} holds.\n" for number in range(MAX_KNOWN))})
    model_api.answer("Matches", judge(lambda line: "pip" if "uv" in line or "pip" in line else line))
    model_api.answer("Drafted", Stop("refusal"))
    share(shop, 1, never("pip"))
    propose(shop, exits=3)
    share(shop, 2, proposal("Dependencies come from uv."))
    propose(shop, exits=3)
    assert [theme.sessions for theme in ledger(shop).themes.values()] == [4]
