import os
import subprocess
import sys
import threading

import pytest

from lessonloop.store.database import iso_day
from tests.support.extractor import KEEP, lesson, lines_of
from tests.support.model_api import Error, Stop

CENTS = lesson("Count cents.")


@pytest.mark.parametrize(
    "reply",
    [Error(401), Error(429), Stop("refusal"), Stop("max_tokens", '{"corr'), "Sorry.", {"lessons": 3}],
    ids=str,
)
def test_a_broken_model_leaves_the_work_pending_and_says_so(laptop, extractor, model_api, reply):
    session = laptop.session()
    for number in range(40):
        session.user(f"turn {number}")
    session.save()
    model_api.answer("Findings", reply)
    assert "Nothing new" not in laptop.extract(exits=3)
    assert len(model_api.requests) <= 6
    assert laptop.health.pending == 40
    assert "failed." in laptop.status()
    notice = laptop.enrolment.folder / "notices" / "failing"
    assert "the daily run is failing" in notice.read_text()

    model_api.answer("Findings", extractor.findings)
    laptop.extract()
    assert (laptop.health.pending, notice.exists()) == (0, False)


@pytest.mark.parametrize("printed", ["Not logged in · Please run /login", "Error: Reached max turns (2)"])
@pytest.mark.skipif(os.name == "nt", reason="a shell script")
def test_a_client_that_complains_and_exits_0_marks_nothing_as_done(laptop, tmp_path, printed):
    client = tmp_path / "claude"
    client.write_text(f"#!/bin/sh\necho '{printed}'\n", encoding="utf-8")
    client.chmod(0o700)
    os.environ["LESSONLOOP_CLAUDE"] = str(client)
    laptop.session().user("We count cents.").save()
    laptop.extract(exits=3)
    assert laptop.health.pending == 1


def test_the_real_client_serves_with_no_tool_and_leaves_no_session(laptop, extractor, model_api):
    laptop.project.write({"extractor/config.yaml": "models: {backend: claude}"})
    laptop.session().user("We count cents.").save()
    extractor.lessons["We count cents"] = CENTS
    laptop.extract()
    assert len(laptop.proposals) == 1
    assert laptop.extract().startswith("Nothing new.")
    assert [request.tools for request in model_api.requests] == [["StructuredOutput"]] * 2


def test_huge_output_and_one_item_that_always_fails_hold_up_nothing(laptop, extractor, model_api):
    session = laptop.session().fails("make", "error: disk trouble\n" + "block 17 is bad\n" * 200_000)
    for text in ("the cursed turn", "We count cents.", "another", "and another"):
        session.user(text)
    session.save()
    extractor.lessons["We count cents"] = CENTS
    model_api.answer(
        "Findings", lambda r: Stop("refusal") if "cursed" in r.question else extractor.findings(r)
    )
    laptop.extract()
    assert (len(laptop.proposals), laptop.health.pending) == (1, 0)
    assert "the cursed turn\n    The model gave no usable answer" in laptop.status()
    assert max(len(request.question) for request in model_api.requests) < 2000
    assert laptop.extract().startswith("Nothing new.")


def test_a_draft_that_the_skeptic_always_fails_on_is_set_aside(laptop, extractor, model_api):
    laptop.session().user("the cursed turn").user("We count cents.").save()
    extractor.lessons = {"cursed": lesson("Cursed.", severity="high"), "We count cents": CENTS}
    model_api.answer("Verdict", lambda request: Stop("refusal") if "Cursed" in request.question else KEEP)
    laptop.extract()
    assert [proposal.id for proposal in laptop.proposals] == ["count-cents"]
    assert "Cursed.\n    The model gave no usable answer" in laptop.status()


def test_the_token_cap_holds_across_runs_and_the_rest_waits(laptop, extractor, model_api, clock):
    laptop.project.write({"extractor/config.yaml": "extract: {tokens_per_day: 30000}"})
    session = laptop.session().user("We count cents.")
    for number in range(24):
        session.user(f"turn {number}. " + "Some more words. " * 230)
    session.save()
    extractor.lessons["We count cents"] = CENTS

    def billed_by_size(request):
        model_api.usage = {"input_tokens": len(request.text) // 4, "output_tokens": 100}
        return extractor.findings(request) if lines_of(request, "summary") == [] else KEEP

    model_api.answer("Findings", billed_by_size)
    model_api.answer("Verdict", billed_by_size)
    for _ in range(2):
        assert "waits for tomorrow" in laptop.extract()
    assert 15_000 < laptop.read(lambda store: store.total("tokens", iso_day())) <= 30_000
    assert len(laptop.proposals) == 1
    for day in (1, 2):
        clock(day)
        laptop.extract()
    assert sum(len(lines_of(request)) for request in model_api.asked("Findings")) == 25


def test_a_cap_too_small_for_any_question_is_a_failure(laptop, extractor):
    laptop.project.write({"extractor/config.yaml": "extract: {tokens_per_day: 100}"})
    laptop.session().user("We count cents.").save()
    assert "extract.tokens_per_day" in laptop.extract(exits=3)


def test_a_second_run_leaves_while_a_slow_one_works_and_takes_over_once_that_is_killed(
    laptop, extractor, model_api
):
    spool = laptop.enrolment.folder / "spool"
    spool.mkdir()
    for number in range(7000):
        (spool / f"{number}-1.hook.1").write_text('{"hook_event_name":"SessionEnd","session_id":"s"}')
    laptop.session().user("We count cents.").save()
    asked, killed = threading.Event(), threading.Event()
    model_api.answer("Findings", lambda request: asked.set() or killed.wait(60))

    with subprocess.Popen([sys.executable, "-m", "lessonloop", "extract"], cwd=laptop.project.root) as first:
        try:
            assert asked.wait(60)
            assert "Another `lessonloop extract` is running" in laptop.extract()
            assert "Noted" in laptop.project.run("note", "Count cents.").output
        finally:
            first.kill()
    killed.set()
    assert laptop.read(lambda store: store.total("tokens", "")) > 4000

    model_api.answer("Findings", extractor.findings)
    laptop.extract()
    assert [len(lines_of(request)) for request in model_api.asked("Findings")] == [1, 2]
