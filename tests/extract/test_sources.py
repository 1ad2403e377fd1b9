"""Every session of the repository is read once, whatever the hooks did or did not see."""

import json
import shutil
from types import SimpleNamespace

import pytest

from lessonloop import evidence
from lessonloop.evidence.moment import Reading
from lessonloop.evidence.recorder import Recorder, SessionState
from lessonloop.evidence.source import SourceFile
from tests.support.extractor import lines_of
from tests.support.transcript import Transcript

MISSING = "ModuleNotFoundError: No module named 'shop.gen'"


def turns(model_api):
    return sorted(line["person"] for request in model_api.requests for line in lines_of(request, "person"))


def failure(laptop, session, **fields):
    call = {
        "tool_name": "Bash",
        "tool_input": {"command": "python -m shop"},
        "error": f"Exit code 1\n{MISSING}",
    }
    laptop.hook("PostToolUseFailure", session, **call | fields)


def test_it_needs_an_enrolled_repository(project):
    for command in (["extract"], ["status"], ["note", "Count cents."]):
        assert "lessonloop install" in project.run(*command, exits=2).output


def test_subfolders_and_worktrees_are_swept_with_no_hook(laptop, extractor, model_api, tmp_path):
    laptop.project.git("worktree", "add", tmp_path / "branch")
    Transcript(laptop.project.root / "api").user("from a subfolder").save()
    Transcript(tmp_path / "branch").user(f"look at {tmp_path}/branch/api/app.py").fails(
        "make", MISSING
    ).save()
    other = Transcript(tmp_path / "other").user("from another repository").save()
    laptop.extract()
    assert turns(model_api) == ["from a subfolder", "look at api/app.py"]
    assert len(lines_of(model_api.requests[0], "failed")) == 1
    laptop.extract(other)
    assert "from another repository" in turns(model_api)


def test_a_worktree_that_is_gone_is_found_by_session_id_despite_a_wrong_path(
    laptop, extractor, model_api, tmp_path
):
    session = Transcript(tmp_path / "gone").user("from a worktree")
    session.save()
    laptop.hook("SessionEnd", session.session, transcript_path=str(tmp_path / "wrong" / "x.jsonl"))
    laptop.extract()
    assert turns(model_api) == ["from a worktree"]


def test_an_open_session_that_grows_moves_and_forks_is_read_once(laptop, extractor, model_api, clock):
    session = laptop.session().user("first").fails("make", MISSING)
    path = session.save()
    laptop.extract()
    clock(8)
    path.unlink()
    session.user("second").save(path.parent.with_name("-elsewhere") / path.name)
    session.fork().user("third").save()
    laptop.extract()
    assert turns(model_api) == ["first", "second", "third"]
    assert sum(day.failures for day in laptop.days) == 1


@pytest.mark.parametrize("hook_first", [True, False])
def test_a_failure_in_the_spool_and_the_transcript_counts_once(laptop, hook_first):
    session = laptop.session().fails("python -m shop", MISSING)
    failure(laptop, session.session, tool_use_id=session.last_call_id)
    if hook_first:
        laptop.extract()
    session.save()
    laptop.extract()
    assert [day.failures for day in laptop.days] == [1]
    assert not list(laptop.enrolment.folder.glob("spool/*.hook.*"))


def test_captured_failures_outlive_a_deleted_transcript_and_the_loss_is_shown(laptop, tmp_path):
    failure(laptop, "deleted", cwd=str(tmp_path / "gone"), transcript_path=str(tmp_path / "gone.jsonl"))
    failure(laptop, "deleted", error="File has not been read yet.")
    laptop.detour().save()
    laptop.extract()
    assert [len(proposal.sessions) for proposal in laptop.proposals] == [2]
    assert "1  transcripts deleted before they were read" in laptop.status()


def test_a_headless_session_has_no_human_turns_and_starts_no_loop(laptop, extractor, model_api):
    session = laptop.session(entrypoint="sdk-cli").user("No! Always use tabs.")
    laptop.hook("SessionEnd", session.session, transcript_path=str(session.save()))
    laptop.extract()
    assert (model_api.requests, laptop.days) == ([], [])


def test_a_windows_folder_and_japanese_text_arrive_whole(laptop, extractor, model_api):
    failure(laptop, "windows", cwd="D:\\Work", error="error: D:\\Work\\設定.toml が見つかりません")
    laptop.extract()
    assert lines_of(model_api.requests[0])[0]["error"] == "error: 設定.toml が見つかりません"


def test_damage_costs_its_line_and_is_counted_once(laptop, extractor, model_api):
    path = laptop.session().user("before").user("after").save()
    first, second = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(first + b'{"type": "user", \xff\n' + second)
    (laptop.enrolment.folder / "spool").mkdir()
    (laptop.enrolment.folder / "spool" / "dropped").write_text("...")
    laptop.extract()
    laptop.extract()
    assert turns(model_api) == ["after", "before"]
    assert laptop.health.losses == {"damaged lines": 1, "dropped events": 3}


def test_an_unknown_format_is_reported_and_not_marked_as_read(laptop):
    path = laptop.session().save()
    row = {"type": "utterance", "cwd": str(laptop.project.root), "words": "We count cents."}
    path.write_text(f"{json.dumps(row)}\n" * 30)
    assert "no message in a format" in laptop.extract()
    assert "no message in a format" in laptop.extract()
    assert "1  transcripts that could not be read" in laptop.status()


def test_two_given_files_with_one_name_are_both_read_once(laptop, extractor, model_api, tmp_path):
    Transcript().user("in one").save(tmp_path / "given" / "a" / "session.jsonl")
    Transcript().user("in two").save(tmp_path / "given" / "b" / "session.jsonl")
    laptop.extract(tmp_path / "given")
    shutil.copytree(tmp_path / "given", tmp_path / "copy")
    laptop.extract(tmp_path / "given", tmp_path / "copy")
    assert turns(model_api) == ["in one", "in two"]
    assert laptop.extract(tmp_path / "given") == "Nothing new.\n"


def test_a_file_in_another_agents_format_is_not_passed_over_in_silence(laptop, tmp_path):
    foreign = tmp_path / "other.jsonl"
    foreign.write_text(json.dumps({"sessionId": "other", "messages": [{"content": "Use uv."}]}, indent=2))
    assert "Passed over the transcript other" in laptop.extract(foreign)
    assert laptop.health.losses == {"unread transcripts": 1}


def test_a_new_source_needs_only_to_be_listed(laptop, monkeypatch, tmp_path):
    log = tmp_path / "chat.log"
    log.write_text("No, prices are in cents.")

    def read(path, cursor, with_successes):
        reading = Reading(b"all", rows=1, messages=1)
        recorder = Recorder(SessionState(), reading, with_successes)
        recorder.place("chat", str(laptop.project.root), "2030-01-01T00:00:00Z")
        recorder.heard(path.read_text(), "prompt", None, [])
        recorder.finish()
        return reading

    source = SimpleNamespace(
        identify=lambda location: "chat" if location.endswith(".log") else None,
        find=lambda repo, known: [SourceFile(str(log), "chat", log.stat().st_size)],
        read=read,
        printed=lambda path: (),
    )
    monkeypatch.setattr(evidence, "SOURCES", (source, *evidence.SOURCES))
    laptop.session().user("Add a price.").save()
    assert "2 new moments" in laptop.extract()
    assert "prices are in cents" in laptop.project.run("scan", "--jsonl", tmp_path).stdout
