"""`try` as a newcomer runs it: the installed command, real git, and the loopback model."""

import os
import re
import signal
import subprocess
import threading
from datetime import UTC, datetime

import pytest

from lessonloop.core.state import Enrolment
from lessonloop.runner import runner
from tests.propose.shop import FILES, guard_against, script_writer, tool_named, writing_case
from tests.support.extractor import Extractor, lesson
from tests.support.model_api import Error
from tests.support.project import Project
from tests.support.proposals import drafted, judge
from tests.support.providers import log_in
from tests.support.transcript import Transcript

NOTES = "Write `notes` in capitals."


@pytest.fixture
def shop(project):
    project.commit(FILES)
    return project


def on_day(shop, day):
    return Transcript(shop.root, start=datetime(2026, 3, day, 9, tzinfo=UTC)).user(f"Do chore {day}.")


def corrected(shop, api, **sessions):
    """A history in which each tool is forbidden in so many sessions, and a model that drafts its guard."""
    for tool, times in sessions.items():
        for day in range(1, times + 1):
            on_day(shop, day).runs(f"{tool} now").user(f"never run {tool}").save()
    lessons = {f"never run {tool}": lesson(f"Never run `{tool}`.", destination="guard") for tool in sessions}
    extractor = Extractor(api, lessons)
    api.answer("Matches", judge(tool_named))
    api.answer("Drafted", lambda request: guard_against(asked_about(request)))
    return extractor


def asked_about(request):
    return tool_named(request.question.split("summary")[1])


def wants_capitals(shop, api):
    """A history with a standard in it, whose case takes an agent."""
    for day in (1, 2, 3):
        on_day(shop, day).runs("echo hi > note.txt").user(f"No, notes are in capitals ({day}).").save()
    Extractor(api, {"notes are in capitals": lesson(NOTES)})
    api.answer("Matches", judge(tool_named))
    api.answer("Drafted", drafted(NOTES, writing_case("RIGHT")))
    script_writer(api, "in capitals", "RIGHT")


def without_a_key():
    """As for someone who is only logged in to `claude`."""
    del os.environ["ANTHROPIC_API_KEY"]
    os.environ |= {
        "HTTPS_PROXY": os.environ["ANTHROPIC_BASE_URL"],
        "NO_PROXY": "127.0.0.1",
    }
    log_in()


def installed_try(project, *options):
    done = subprocess.run(
        ["lessonloop", "try", *options], cwd=project.root, capture_output=True, text=True, input=""
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def everything_in(*folders):
    return {path: path.is_file() and path.read_bytes() for one in folders for path in one.rglob("*")}


def lessons_in(output):
    """Each lesson that is shown, as one line."""
    return [" ".join(found.split()) for found in re.findall(r"(?ms)^\d\. .*?\n\n", output)]


@pytest.mark.parametrize("back_end", ["sdk", "claude"])
def test_it_shows_the_top_three_and_changes_nothing_in_a_dirty_repository(
    shop, model_api, github_api, tmp_path, back_end
):
    corrected(shop, model_api, npm=5, pip=4, yarn=3, curl=2)
    on_day(shop, 9).runs("npm ci").fails("npm test", "no such script").runs("ls").save()
    shop.write({"order.py": "changed\n", "untracked.txt": "new\n"})
    if back_end == "claude":
        without_a_key()
    before = everything_in(shop.root)
    refs = shop.git("ls-remote", "origin")
    shown = installed_try(shop, "--yes")
    assert everything_in(shop.root) == before
    assert shop.git("ls-remote", "origin") == refs
    assert github_api.requests == [("GET", "pulls", {})]
    assert f"127.0.0.1, with your {'Claude Code login' if back_end == 'claude' else 'API key'}" in shown
    first, second, third = lessons_in(shown)
    assert re.search(
        r"Never run `npm` here\. Evidence 5 sessions, first on 2026-03-01 .*never run npm", first
    )
    assert re.search(r"Cost .*5 turns of a person", first)
    assert "blocked 6 calls in 5 sessions; 5 of them had run without an error Verdict proven." in first
    assert "`pip`" in second
    assert "`yarn`" in third
    assert len(model_api.asked("Drafted")) == 3
    assert shown.endswith("lessonloop try --keep\n")


def test_it_shows_the_firings_before_the_first_miss_as_a_request_does(shop, model_api):
    corrected(shop, model_api, npm=2)
    Transcript(shop.root, start=datetime(2026, 2, 1, tzinfo=UTC)).user("Go.").runs("npm ci").runs(
        "npm ls"
    ).save()
    (shown,) = lessons_in(shop.run("try", "--yes").stdout)
    assert "Before it would have blocked 3 calls in 2 sessions; 3 of them had run without an error" in shown
    assert "Since it would have blocked 1 call in 1 session" in shown


def test_nothing_is_sent_before_the_person_agrees(shop, model_api):
    corrected(shop, model_api, npm=2)
    result = shop.run("try", exits=2)
    assert re.search(
        r"digest of about [\d,]+ tokens.*about \$0\.\d\d, and never more than \$5", result.stdout, re.S
    )
    assert "--yes" in result.stderr
    assert not model_api.requests


def test_nothing_is_paid_for_twice_by_another_try_by_keep_or_by_extract(shop, model_api):
    corrected(shop, model_api, npm=3, pip=2)
    first = shop.run("try", "--yes").stdout
    model_api.requests.clear()
    again = shop.run("try", "--yes").stdout
    assert lessons_in(again) == lessons_in(first)
    assert "Spent $0.00" in again
    kept = shop.run("try", "--keep").stdout
    assert "Kept 2 lessons" in kept
    assert "`lessonloop init`" in kept
    assert "there already" in shop.run("try", "--keep").stderr
    shop.run("init", "--yes")
    assert shop.run("gate", "--base", "HEAD").output.count("proven") >= 2
    assert model_api.requests == model_api.asked("Reading")  # this repository's gate reads them for itself
    model_api.requests.clear()
    assert "Took up what" in shop.run("install", "--yes", "--no-schedule").stdout
    shop.run("extract")
    assert not model_api.requests


def test_it_starts_from_what_the_daily_run_has_read_and_leaves_its_state_alone(shop, model_api):
    corrected(shop, model_api, npm=2)
    shop.run("init", "--yes")
    shop.run("install", "--yes", "--no-schedule")
    shop.run("extract")
    model_api.requests.clear()
    before = everything_in(shop.root, Enrolment.find(shop.repo).folder)
    [shown] = lessons_in(shop.run("try", "--yes").stdout)
    assert "Verdict proven" in shown
    assert not model_api.asked("Findings")
    assert everything_in(shop.root, Enrolment.find(shop.repo).folder) == before


def test_a_covered_repeat_is_escalated_and_a_declined_lesson_gives_its_place_to_the_next(shop, model_api):
    shop.write({"CLAUDE.md": "Never run `npm`.\n"})
    corrected(shop, model_api, npm=6, pip=5, yarn=4, curl=3, wget=2)
    model_api.answer(
        "Drafted", lambda asked: guard_against(tool := asked_about(asked), decline="No." * (tool == "pip"))
    )
    shown = shop.run("try", "--yes").stdout
    assert [tool_named(one) for one in lessons_in(shown)] == ["npm", "yarn", "curl"]


@pytest.mark.parametrize(("day", "is_shown"), [(2, True), (3, False)])
def test_an_instruction_is_strengthened_only_if_it_was_missed_twice_after_it_was_written(
    shop, model_api, monkeypatch, day, is_shown
):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-01-01T18:00:00Z")
    shop.commit({"CLAUDE.md": "Be brief.\n"})
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"2026-03-0{day}T18:00:00Z")
    shop.commit({"CLAUDE.md": "Never run `npm`.\n"})
    corrected(shop, model_api, npm=4)
    shown = shop.run("try", "--yes").stdout
    assert ("CLAUDE.md said so already, and it was still missed." in shown) == is_shown
    assert ("Left out: 1 lesson that your instructions already have." in shown) != is_shown


def test_it_goes_on_to_further_proposals_when_the_first_ones_give_too_few(shop, model_api, monkeypatch):
    monkeypatch.setattr("lessonloop.tryout.run._CANDIDATES", 2)
    corrected(shop, model_api, npm=5, pip=4, yarn=3, curl=2, wget=2)
    assert [tool_named(one) for one in lessons_in(shop.run("try", "--yes").stdout)] == ["npm", "pip", "yarn"]
    assert len(model_api.asked("Verdict")) == 4
    assert lessons_in(shop.run("try", "--yes").stdout)
    assert len(model_api.asked("Verdict")) == 4


@pytest.mark.parametrize("folder", ["lessons", "elsewhere"])
def test_folders_in_other_use_are_left_to_their_owner(shop, model_api, folder):
    shop.commit({"hooks/useCart.ts": "export {}\n", "extractor/config.yaml": "theirs: 1\n"})
    corrected(shop, model_api, npm=2)
    assert "Verdict proven" in lessons_in(shop.run("try", "--yes").stdout)[0]
    if folder == "elsewhere":
        shop.run("init", "--yes", "--dir", folder)
    kept = shop.run("try", "--keep").stdout
    assert ("init --dir lessons" in kept) == (folder == "lessons")
    shop.run("init", "--yes", "--dir", folder)
    assert "1 lesson in step" in shop.run("sync", "--check").stdout
    assert len(list((shop.root / folder / "hooks/guards").glob("*npm*"))) == 1


def test_an_agent_case_is_not_tried_with_no_client_and_is_proven_with_a_login_alone(shop, model_api):
    wants_capitals(shop, model_api)
    client = os.environ["LESSONLOOP_CLAUDE"]
    os.environ["LESSONLOOP_CLAUDE"] = "no-claude-here"
    [shown] = lessons_in(shop.run("try", "--yes", "--no-sandbox").stdout)
    assert "applied in 2 later sessions Verdict not tried. An agent case needs Claude Code." in shown
    os.environ["LESSONLOOP_CLAUDE"] = client
    without_a_key()
    [shown] = lessons_in(shop.run("try", "--yes", "--no-sandbox").stdout)
    assert "proven. The agent failed 3 of 3 runs without it, and passed 3 of 3 with it." in shown
    assert len(model_api.asked("Drafted")) == 1


def test_a_lesson_whose_case_provokes_nothing_is_left_out_and_not_kept(shop, model_api):
    shop.write({"extractor/config.yaml": "propose: {redrafts: 0}\n"})
    wants_capitals(shop, model_api)
    script_writer(model_api, "", "RIGHT")
    shown = shop.run("try", "--yes", "--no-sandbox").stdout
    assert not lessons_in(shown)
    assert "Left out: 1 lesson that the agent did not need" in shown
    assert "no lesson to keep" in shop.run("try", "--keep", exits=1).stderr


def test_an_interrupted_trial_does_not_pay_for_its_draft_again(shop, model_api):
    wants_capitals(shop, model_api)
    running, ended = threading.Event(), threading.Event()
    model_api.script("Write the note.", lambda _: (running.set(), ended.wait(60), "Done.")[-1])
    with subprocess.Popen(["lessonloop", "try", "--yes", "--no-sandbox"], cwd=shop.root) as process:
        assert running.wait(90)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 3
    ended.set()
    os.environ["LESSONLOOP_CLAUDE"] = "no-claude-here"
    assert NOTES in shop.run("try", "--yes").stdout
    assert len(model_api.asked("Findings")) == len(model_api.asked("Drafted")) == 1


def test_the_cap_holds_and_a_higher_one_goes_on_from_there(shop, model_api):
    corrected(shop, model_api, npm=2)
    assert "higher --max-dollars" in shop.run("try", "--yes", "--max-dollars", "0.0001", exits=3).stderr
    assert not model_api.requests
    assert "higher --max-dollars" in shop.run("try", "--yes", "--max-dollars", "0.04", exits=3).stderr
    assert not model_api.asked("Drafted")
    assert "Verdict proven" in lessons_in(shop.run("try", "--yes").stdout)[0]
    assert len(model_api.asked("Findings")) == 1


def test_a_model_that_is_down_is_an_error_and_not_a_lack_of_lessons(shop, model_api):
    corrected(shop, model_api, npm=2)
    model_api.answer("Findings", Error(401))
    result = shop.run("try", "--yes", exits=3)
    assert "refused your API key" in result.stderr
    assert "No lesson" not in result.stdout


def builds_fail(shop, generate="sh generate.sh"):
    for day in range(1, 7):
        session = on_day(shop, day).fails("sh build.sh", "error: generated.txt is missing")
        session.runs(generate).runs("sh build.sh").save()


def test_with_no_model_code_alone_finds_and_proves_a_known_case(shop):
    builds_fail(shop)
    shown = installed_try(shop, "--no-sandbox")
    assert "There is no model" in shown
    [found] = lessons_in(shown)
    assert "recalled 5 times, in 5 sessions Verdict proven." in found


def test_with_no_sandbox_on_the_machine_no_drafted_command_runs(shop, tmp_path, monkeypatch):
    shop.commit({"generate.sh": f"touch {tmp_path}/ran generated.txt\n"})
    builds_fail(shop)
    monkeypatch.setattr(runner, "SANDBOXES", ())
    [found] = lessons_in(shop.run("try").stdout)
    assert re.search("Verdict not tried.*--no-sandbox", found)
    assert not (tmp_path / "ran").exists()


def test_a_shallow_clone_a_worktree_and_a_repository_with_no_commit_all_work(shop, model_api, tmp_path):
    corrected(shop, model_api, npm=2)
    shop.git("clone", "--depth=1", shop.root.as_uri(), tmp_path / "shallow")
    shop.git("worktree", "add", "--detach", tmp_path / "worktree")
    shop.git("init", tmp_path / "empty")
    for name in ("shallow", "worktree", "empty"):
        shown = Project(tmp_path / name).run("try", "--yes", os.environ["CLAUDE_CONFIG_DIR"]).stdout
        assert "Verdict proven" in lessons_in(shown)[0]


def test_wrong_use_is_told_what_to_do(shop, tmp_path):
    assert "No session of Claude Code" in shop.run("try", exits=3).stderr
    assert "Run `lessonloop try` first" in shop.run("try", "--keep", exits=1).stderr
    assert "takes no PATH" in shop.run("try", "--keep", ".", exits=2).stderr
    assert "Run this inside your project" in Project(tmp_path).run("try", exits=2).stderr


@pytest.mark.parametrize(
    ("options", "installs"), [((), True), (("--no-setup",), False), (("--no-sandbox",), False)]
)
def test_it_offers_to_install_what_the_lock_file_names_only_in_the_sandbox(
    shop, model_api, options, installs
):
    shop.commit({"package.json": "{}", "package-lock.json": "{}"})
    corrected(shop, model_api, yarn=2)
    shown = shop.run("try", "--yes", *options).stdout
    assert ("with the network: npm ci" in shown) == installs
    assert shop.git("status", "--porcelain") == ""
