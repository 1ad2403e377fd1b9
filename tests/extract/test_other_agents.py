"""No text of another agent's session reaches a model until the person allows it. Then all of it counts."""

from datetime import timedelta

import pytest

from lessonloop.core import sending, state
from lessonloop.counts import LessonDay
from tests.extract.test_flows import release
from tests.extract.test_repeats import KNOWN_CASE, merge
from tests.support.extractor import lesson
from tests.support.other_transcripts import OTHER_TRANSCRIPTS, CodexTranscript, CopilotTranscript
from tests.support.terminal import LESSONLOOP, Terminal, needs_terminal

CENTS = "No, prices are always in cents"
MISSING = "ModuleNotFoundError: No module named 'shop.gen'"


def sent(api):
    return "\n".join(request.text for request in api.requests)


def marked(kind, root):
    """A session like those of Claude Code below, with a mark in each of its parts."""
    session = kind(root).user("Add a price, zebra.").says("It is in euros, zebra.").user(f"{CENTS}, zebra.")
    session.fails("python -m shop zebra", f"{MISSING}\nzebra").runs("make zebra").runs("python -m shop zebra")
    return release(session, "2.0-zebra")


@pytest.mark.parametrize("kind", OTHER_TRANSCRIPTS)
def test_nothing_is_sent_before_the_choice_and_nothing_is_lost_by_it(kind, laptop, extractor, model_api):
    extractor.lessons = {CENTS: lesson("Prices are in cents.")}
    path = marked(kind, laptop.project.root).save()
    release(laptop.detour().user(f"{CENTS}."), "1.0").save()
    assert "`lessonloop extract --other-agents on`" in laptop.extract(path)
    assert CENTS in sent(model_api)
    assert "zebra" not in sent(model_api) + repr(laptop.proposals)
    assert "are kept from the model" in laptop.status()
    assert (laptop.health.pending, sum(day.sessions for day in laptop.days)) == (0, 2)

    laptop.extract("--other-agents", "on")
    assert f"{CENTS}, zebra." in sent(model_api)
    assert any(one.answer_type == "Harvest" and "2.0-zebra" in one.text for one in model_api.requests)
    assert [len(one.sessions) for one in laptop.proposals] == [2]
    assert "go to the model too" in laptop.status()


def test_code_alone_proposes_nothing_of_a_withheld_session_since_the_drafter_would_read_it(laptop):
    session = CodexTranscript(laptop.project.root).user("Start the API.").fails("python -m shop", MISSING)
    session.runs("make gen").runs("python -m shop").save()
    laptop.extract()
    assert not laptop.proposals
    session.place().unlink()
    laptop.extract("--other-agents", "on")
    assert [one.right for one in laptop.proposals] == ["make gen"]


@pytest.mark.parametrize("withdrawal", [b"off\n", b"o\0\0"])
def test_what_waits_is_withheld_again_when_the_choice_is_withdrawn_or_damaged(withdrawal, laptop, request):
    marked(CodexTranscript, laptop.project.root).save()
    release(laptop.session().user("Add a price.").user(f"{CENTS}."), "1.0").save()
    laptop.extract("--other-agents", "on")  # with no model yet
    (state.home() / "other-agents").write_bytes(withdrawal)
    request.getfixturevalue("extractor").lessons = {CENTS: lesson("Prices are in cents.")}
    laptop.extract()
    assert CENTS in sent(api := request.getfixturevalue("model_api"))
    assert "zebra" not in sent(api)


@pytest.mark.parametrize("sign", [{"timestamp": "2027-01-04T05:02:32Z"}, {"cursor_version": "2.4"}])
def test_a_failure_that_another_agent_gave_our_hook_waits_too(sign, laptop, extractor, model_api):
    failure = {"tool_name": "Bash", "tool_input": {"command": "make zebra"}, "error": MISSING}
    laptop.hook("PostToolUseFailure", "theirs", **failure, **sign)
    laptop.extract()
    assert not model_api.requests
    laptop.extract("--other-agents", "on")
    assert "make zebra" in sent(model_api)
    assert not laptop.health.losses


def test_a_failure_in_the_spool_and_in_copilots_transcript_counts_once(laptop):
    session = CopilotTranscript(laptop.project.root).user("Go.")
    session.call("web_fetch", {"url": "x"}, message="error: the proxy refused it", code="failure").save()
    failure = {"tool_name": "WebFetch", "error": "error: the proxy refused it", "timestamp": "2027-01-04"}
    laptop.hook("PostToolUseFailure", session.session, **failure)
    laptop.extract()
    assert sum(day.failures for day in laptop.days) == 1


@pytest.mark.parametrize("command", [("install", "--no-schedule"), ("try",)])
def test_yes_is_no_consent_and_the_option_is_remembered(command, project):
    marked(CodexTranscript, project.root).save()
    project.run(*command, "--yes")
    assert sending.may_be_sent() is None
    for option, choice in (("on", True), ("off", False)):
        assert "Other agents' sessions" in project.run(*command, "--yes", "--other-agents", option).output
        project.run(*command, "--yes")
        assert sending.may_be_sent() is choice


def test_try_sends_a_named_file_only_with_consent(project, extractor, model_api, tmp_path):
    path = marked(CodexTranscript, "/elsewhere").save(tmp_path / "any.name")
    assert "`lessonloop try --other-agents on`" in project.run("try", "--yes", path).output
    assert not model_api.requests
    project.run("try", "--yes", "--other-agents", "on", path)
    assert "zebra" in sent(model_api)


@needs_terminal
@pytest.mark.parametrize(("answer", "choice"), [("\n", False), ("y\n", True)])
def test_a_terminal_is_asked_once(answer, choice, project):
    marked(CodexTranscript, project.root).save()
    install, trying = (LESSONLOOP, "install", "--no-schedule"), (LESSONLOOP, "try")
    for command, is_first in zip(
        (install, trying) if choice else (trying, install), (True, False), strict=True
    ):
        with Terminal(*command, cwd=project.root) as terminal:
            if command == install:
                terminal.wait_for("Go ahead?")
                terminal.type("y\n")
            if is_first:
                terminal.wait_for("1 of Codex")
                terminal.wait_for("[y/N]")
                terminal.type(answer)
            assert terminal.finish() == 0
        assert sending.may_be_sent() is choice


@pytest.mark.parametrize(("agents", "had_it"), [("codex", 1), ("gemini", 0)])
def test_a_repeat_counts_without_consent_and_as_loaded_only_with_an_agent_of_the_team(agents, had_it, laptop):
    merge(laptop, {"known-cases/gen.md": KNOWN_CASE, "extractor/config.yaml": f"agents: [{agents}]"})
    session = CodexTranscript(laptop.project.root).user("Go.").fails("python -m shop", MISSING)
    session.fails("python -m shop.api", MISSING).save()
    laptop.extract()
    [day] = laptop.days
    assert day.lessons["gen"] == LessonDay(loaded=had_it, repeats_loaded=had_it, repeats_unloaded=1 - had_it)


def test_an_old_session_with_only_a_subagents_file_stays_in_every_count(laptop):
    review = CodexTranscript(laptop.project.root)
    review.time, review.rows = review.time - timedelta(days=400), []
    review.begin()
    review.rows[0]["payload"] |= {"source": {"subagent": "review"}, "parent_thread_id": "parent"}
    review.says("No findings.").save()
    laptop.session().user("Go.").save()
    laptop.extract()
    assert "2  sessions read" in (status := laptop.status())
    assert "(1 of Codex)" in status
