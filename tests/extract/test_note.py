import os

import pytest

from tests.support.extractor import lesson, repeat_of
from tests.support.fakes import Fakes

NOTE = "Prices are integer cents."


def fate(laptop):
    return laptop.status().partition(f"Notes\n  {NOTE}\n    ")[2].splitlines()[0]


@pytest.fixture
def noted(laptop):
    laptop.project.run("note", *NOTE.split())
    return laptop


def test_with_no_model_it_is_proposed_as_written(noted):
    assert fate(noted) == "waits for `lessonloop extract`"
    assert "noted already" in noted.project.run("note", f"\ufeff{NOTE}\r\n").output
    noted.extract()
    [proposal] = noted.proposals
    assert (proposal.summary, proposal.provenance.source, proposal.provenance.trust) == (
        NOTE,
        "note",
        "reported",
    )
    assert fate(noted) == "in the proposal prices-are-integer-cents, which waits for `lessonloop share`"


@pytest.mark.parametrize(
    ("answer", "summary"),
    [
        ({"integer cents": lesson("Count cents.")}, "Count cents."),
        ({}, NOTE),
        ({"integer cents": lesson("Count cents.", evidence=[])}, NOTE),
    ],
)
def test_a_model_may_word_it_but_cannot_drop_it(noted, extractor, answer, summary):
    extractor.lessons = answer
    noted.extract()
    assert [(p.summary, p.provenance.source) for p in noted.proposals] == [(summary, "note")]


def test_it_can_be_a_repeat(noted, extractor):
    noted.project.write({"standards/cents.md": "Store money as cents."})
    extractor.lessons["integer cents"] = repeat_of("Store money")
    noted.extract()
    assert fate(noted) == "a repeat of the merged lesson cents"


def test_the_skeptics_reason_is_its_fate(noted, extractor, model_api):
    model_api.answer("Verdict", {"reason": "A matter of {taste}.", "verdict": "too-specific"})
    noted.extract()
    assert fate(noted) == "set aside: too-specific, says the skeptic: A matter of {taste}."


def test_it_takes_the_first_place_and_waits_as_long_as_it_must(noted, clock):
    noted.project.write({"extractor/config.yaml": "extract: {proposals_per_day: 0}"})
    noted.detour().save()
    noted.detour().save()
    noted.extract()
    noted.live_through(clock, weeks=14)
    noted.extract()
    assert fate(noted).startswith("drafted")
    assert "heavier lessons took the daily places" in noted.status()
    noted.project.write({"extractor/config.yaml": "extract: {proposals_per_day: 1}"})
    noted.detour().save()
    noted.extract()
    assert [proposal.summary for proposal in noted.proposals] == [NOTE]


@pytest.mark.parametrize(
    "variable", ["CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "GEMINI_CLI", "COPILOT_CLI"]
)
def test_one_that_the_agent_wrote_is_trusted_less(variable, laptop):
    os.environ[variable] = "a-session"
    laptop.project.run("note", "--frozen is needed in CI.")
    laptop.extract()
    assert [proposal.provenance.trust for proposal in laptop.proposals] == ["inferred"]


def test_status_shows_no_secret_of_a_note_that_still_waits(laptop):
    laptop.project.write({"extractor/config.yaml": "extract: ["})
    laptop.project.run("note", f"Never paste {Fakes().github_token()} here.")
    assert "Never paste <SECRET_1> here." in laptop.status()


@pytest.mark.parametrize(
    ("text", "cause"), [(" ", "empty"), ("x" * 2001, "over the limit")], ids=["empty", "long"]
)
def test_an_unusable_note_is_refused(laptop, text, cause):
    assert cause in laptop.project.run("note", text, exits=2).output
