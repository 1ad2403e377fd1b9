from datetime import date

import pytest

from lessonloop.store.proposals import Outbox
from tests.support.extractor import lesson, lines_of, repeat_of

CENTS = lesson("Store money as integer cents.")
NO_PIP = {"tool": "Bash", "field": "command", "regex": r"^pip install\b"}


def test_a_correction_becomes_a_whole_proposal_and_no_file_is_touched(laptop, extractor, model_api):
    order = f"{laptop.project.root}/shop/order.py"
    session = (
        laptop.session().user("Add a price.").call("Edit", {"file_path": order, "new_string": "price: float"})
    )
    session.user("Why a float? We count cents.").save()
    told = {
        "what_happened": "The agent used a float.",
        "why": "It did not look at other fields.",
        "should_have": "Use an integer.",
        "pattern": "float money",
        "misread_signal": "The field total_cents.",
        "destination_reason": "It holds for all code.",
        "wrong": "price: float",
        "right": "price_cents: int",
        "severity": "low",
    }
    paths = ["shop/order.py", "shop/invented.py", "../order.py", order]
    extractor.lessons["We count cents"] = CENTS | told | {"paths": paths, "expires": "2030-05-01"}

    assert "1 new proposal" in laptop.extract()

    [proposal] = laptop.proposals
    assert {name: getattr(proposal, name) for name in told} == told
    assert (proposal.id, proposal.quote) == ("store-money-as-integer-cents", "We count cents")
    assert (proposal.task, proposal.paths) == ("Add a price.", ("shop/order.py",))
    provenance = proposal.provenance
    assert (provenance.source, provenance.trust, provenance.expires) == (
        "correction",
        "reported",
        date(2030, 5, 1),
    )
    assert [request.body["model"] for request in model_api.requests] == [
        "claude-haiku-5-5",
        "claude-sonnet-5-6",
    ]
    assert laptop.project.git("status", "--porcelain") == ""


def test_nothing_to_learn_is_a_good_day_and_nothing_new_asks_no_model(laptop, extractor, model_api):
    laptop.session().user("no errors this time").save()
    assert "1 new moment, 0 new proposals" in laptop.extract()
    assert laptop.extract() == "Nothing new.\n"
    assert len(model_api.requests) == 1
    assert [(day.sessions, day.corrections) for day in laptop.days] == [(1, 0)]


def test_three_a_day_heaviest_first_and_the_rest_wait(laptop, extractor, model_api, clock):
    for name, severity in {"one": "low", "two": "high", "three": "medium", "four": "medium"}.items():
        laptop.session().user(f"rule {name}").save()
        extractor.lessons[f"rule {name}"] = lesson(f"Keep rule {name}.", severity=severity)
    laptop.extract()
    laptop.read(lambda store: Outbox(store).drop("keep-rule-four"))
    laptop.session().user("rule two, again").save()
    assert "1 draft" in laptop.extract()
    assert [(p.id, len(p.sessions)) for p in laptop.proposals] == [
        ("keep-rule-two", 2),
        ("keep-rule-three", 1),
    ]
    assert len(model_api.asked("Verdict")) == 3

    clock(1)
    laptop.extract()
    assert laptop.proposals[-1].id == "keep-rule-one"


def test_a_reworded_repeat_a_week_later_is_one_lesson_with_two_sessions(laptop, extractor, clock):
    extractor.lessons = {
        "use uv": lesson("Add packages with uv."),
        "avoid pip installs": repeat_of("with uv"),
    }
    laptop.session().user("use uv").save()
    laptop.extract()
    clock(7)
    laptop.session().user("avoid pip installs").save()
    laptop.extract()
    assert [len(proposal.sessions) for proposal in laptop.proposals] == [2]


def test_an_equal_signature_adds_evidence_by_code(laptop, extractor, model_api, clock):
    laptop.session().fails("python -m shop", "ModuleNotFoundError: No module named 'shop.gen'").save()
    laptop.extract()
    laptop.detour().save()
    extractor.lessons["make gen"] = lesson("Generate the code first.", destination="known-case")
    laptop.extract()
    clock(1)
    laptop.detour().save()
    extractor.lessons.clear()
    laptop.extract()

    [proposal] = laptop.proposals
    assert (len(proposal.sessions), proposal.provenance.trust, proposal.trigger.fix) == (
        3,
        "verified",
        "make gen",
    )
    assert [len(lines_of(request, "failed")) for request in model_api.asked("Findings")] == [1, 1, 0]


def test_a_guard_is_tried_on_the_calls_that_worked(laptop, extractor, model_api):
    session = laptop.session().runs("cd api && pip install rich").runs("git commit -m 'pip install less'")
    session.runs("uv add rich").declines("pip install httpx", "never pip here").save()
    extractor.lessons["never pip"] = lesson("Do not use pip.", destination="guard", guard=NO_PIP)
    laptop.extract()
    [proposal] = laptop.proposals
    assert (proposal.guard.calls_tried, proposal.guard.would_block) == (3, 1)
    assert '"would_block":1' in model_api.asked("Verdict")[0].question


@pytest.mark.parametrize("regex", ["(a+)+$", "(", ".*", ""])
def test_a_guard_pattern_that_is_broken_or_could_hang_is_left_to_the_drafter(laptop, extractor, regex):
    laptop.session().runs("a" * 60 + "!").user("never pip here").save()
    extractor.lessons["never pip"] = lesson(
        "Do not use pip.", destination="guard", guard=NO_PIP | {"regex": regex}
    )
    laptop.extract()
    assert [proposal.guard for proposal in laptop.proposals] == [None]


def test_the_skeptic_sees_the_evidence_and_its_reason_is_shown(laptop, extractor, model_api):
    laptop.project.write({"standards/decimal.md": "Store money as Decimal."})
    laptop.session().user("We count cents.").save()
    extractor.lessons["We count cents"] = CENTS
    model_api.answer("Verdict", {"reason": "It opposes `decimal`.", "verdict": "contradicts"})
    laptop.extract()
    [question] = model_api.asked("Verdict")
    assert "Store money as Decimal." in question.question
    assert lines_of(question)[0]["person"] == "We count cents."
    assert laptop.proposals == []
    assert "contradicts, says the skeptic: It opposes `decimal`." in laptop.status()


def test_a_model_cannot_choose_an_id_or_overrun_a_field(laptop, extractor):
    laptop.session().user("first rule").user("second rule").save()
    extractor.lessons["first rule"] = lesson("../金額は整数で/$(…)", pattern="long " * 100)
    extractor.lessons["second rule"] = lesson("文言は直書きしない")
    laptop.extract()
    assert sorted(proposal.id for proposal in laptop.proposals) == ["standard", "standard-2"]


def test_waiting_proposals_are_announced_at_session_start(laptop):
    laptop.detour().save()
    laptop.extract()
    assert "1 proposal" in (laptop.enrolment.folder / "notices" / "waiting").read_text()


@pytest.mark.parametrize("order", [1, -1])
def test_a_correction_is_not_lost_in_another_lesson_from_the_same_failure(
    laptop, extractor, model_api, order
):
    laptop.detour().user("And never commit what is generated.").save()
    failure, words = {"n": 2, "quote": "make gen"}, {"n": 3, "quote": "never commit"}
    lessons = [
        lesson("Run make gen.", evidence=[failure]),
        lesson("Commit no output.", evidence=[words, failure]),
    ]
    model_api.answer("Findings", {"corrections": [3], "repeats": [], "lessons": lessons[::order]})
    laptop.extract()
    signed = {proposal.summary: bool(proposal.provenance.signatures) for proposal in laptop.proposals}
    assert signed == {"Run make gen.": True, "Commit no output.": False}
