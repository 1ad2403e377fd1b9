"""A draft that failed on a setting is tried again when that setting changes, and only then."""

import pytest

from lessonloop.ledger import Setback, write_ledger
from tests.propose.shop import (
    BUILD,
    build_failure,
    configure,
    guard_against,
    ledger,
    never,
    propose,
    remote_of,
    script_writer,
    states,
    writing_case,
)
from tests.support.model_api import Error
from tests.support.proposals import drafted, judge, proposal, share


@pytest.fixture
def week(shop, model_api):
    """Runs the weekly job under some settings, and returns the one theme's state."""
    model_api.answer("Matches", judge())

    def run(settings="", exits=0):
        configure(shop, f"propose: {{redrafts: 0}}\n{settings}")
        propose(shop, exits=exits)
        [state] = states(shop).values()
        return state

    return run


@pytest.fixture
def cents(shop, model_api):
    model_api.answer("Drafted", drafted("Keep money in whole cents.", writing_case("cents")))
    script_writer(model_api, "whole cents", "cents")
    share(shop, 1, proposal("Store money in cents."))


def test_a_higher_budget_for_tokens_brings_back_the_draft_that_was_paid_for(week, cents, model_api):
    assert week("gate: {always_loaded_tokens: 5}") == "failed"
    paid = len(model_api.requests)
    assert week("gate: {always_loaded_tokens: 4, strict: true}\nbudget: {run: 2}") == "failed"
    assert len(model_api.requests) == paid
    assert week("gate: {always_loaded_tokens: 50}") == "open"
    assert len(model_api.asked("Drafted")) == 1


def test_a_case_that_needed_the_setup_is_tried_again_with_it(shop):
    shop.commit({"generate.sh": "cp tool generated.txt\n"})
    share(shop, 1, build_failure())
    propose(shop)
    assert states(shop) == {BUILD: "failed"}
    configure(shop, "gate: {setup: touch tool}")
    propose(shop)
    assert states(shop) == {BUILD: "open"}


def test_a_name_that_is_no_longer_private_lets_it_be_drafted_again(week, shop, model_api):
    model_api.answer("Drafted", guard_against("pip", body="Run `zorblatt add`."))
    share(shop, 1, never("pip"))
    assert week("redaction: {private_names: [zorblatt, quuxen]}") == "failed"
    assert week("redaction: {private_names: [quuxen, zorblatt]}") == "failed"
    assert len(model_api.asked("Drafted")) == 1
    assert week("redaction: {private_names: [quuxen]}") == "open"


def test_another_drafter_is_asked_afresh_but_another_agent_changes_nothing_for_a_guard(week, shop, model_api):
    model_api.answer("Drafted", guard_against("pip", front_matter="tool: Bash\nmatch: {command: '^npm'}"))
    share(shop, 1, never("pip"))
    assert week() == "failed"
    model_api.answer("Drafted", guard_against("pip"))
    assert week("models: {agent: claude-haiku-5-5}") == "failed"
    assert week("models: {drafter: claude-opus-5-6}") == "open"
    assert ["<attempt>" in asked.question for asked in model_api.asked("Drafted")] == [False, False]


def test_what_one_agent_does_not_need_is_tried_with_the_next(week, cents, model_api):
    script_writer(model_api, "", "cents")
    assert week() == "not-needed"
    script_writer(model_api, "whole cents", "cents")
    assert week("models: {agent: claude-haiku-5-5}") == "open"


def test_a_draft_that_could_not_be_tried_is_read_by_the_judge_once(week, cents, model_api):
    model_api.script("Write the note.", Error(401))
    assert [week(exits=3), week(exits=3)] == ["waiting"] * 2
    assert len(model_api.asked("Reading")) == 1


def test_a_failure_from_an_older_ledger_ends_at_the_next_change_of_any_such_setting(week, shop, model_api):
    model_api.answer("Drafted", drafted(decline="No."))
    share(shop, 1, never("pip"))
    week()
    stored = ledger(shop)
    stored.themes["never-run-pip"].failure = Setback(2, "No.")
    write_ledger(remote_of(shop), stored)
    model_api.answer("Drafted", guard_against("pip"))
    assert [week(), week("budget: {run: 2}")] == ["failed", "open"]
