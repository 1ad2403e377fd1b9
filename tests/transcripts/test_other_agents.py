"""Codex's, Gemini CLI's and Copilot CLI's sessions: what only a terminal shows, older forms, and damage."""

import json
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lessonloop.evidence import files_under, find_transcripts, printed_in, read_transcript
from tests.support.other_transcripts import (
    OTHER_TRANSCRIPTS,
    CodexTranscript,
    CopilotTranscript,
    GeminiTranscript,
)
from tests.support.project import Project
from tests.support.transcript import Transcript

each_agent = pytest.mark.parametrize("kind", OTHER_TRANSCRIPTS)
with_files = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
MISSING = "ModuleNotFoundError: No module named 'shop.gen'"


def story(kind, cwd="/work/shop"):
    session = kind(cwd).user("Build it, s'il vous plaît.").says("I will start it.")
    session.fails("python -m shop", MISSING).runs("make gen").runs("python -m shop")
    return session.stops("git push --force", "Never force a push.").says("Understood.").user("Now the docs.")


def told(moments):
    return sorted((one.kind, one.text.strip(), one.call.gist if one.call else "") for one in moments)


def words(session):
    return [(one.via, one.text) for one in read_transcript(session.save()).moments if one.kind == "human"]


def failures(session):
    moments = read_transcript(session.save()).moments
    return [(one.call.gist, one.text.strip()) for one in moments if one.kind == "failure"]


@each_agent
def test_a_session_yields_what_the_same_one_does_in_claude_code(kind):
    same = Transcript().user("Build it, s'il vous plaît.").agent("I will start it.")
    same.fails("python -m shop", MISSING).runs("make gen").runs("python -m shop")
    same.declines("git push --force", "Never force a push.").agent("Understood.").user("Now the docs.")
    ours, theirs = (read_transcript(one.save()) for one in (story(kind), same))
    assert told(ours.moments) == told(theirs.moments)
    assert [one.signature for one in ours.moments] == [one.signature for one in theirs.moments]
    stop = next(one for one in ours.moments if one.text.startswith("Never"))
    assert stop.via == ("declined" if kind is CopilotTranscript else "after-interrupt")
    assert [(one.agent, one.attended) for one in ours.sessions] == [(kind.agent, True)]


@each_agent
def test_a_red_run_that_exits_0_is_a_failure_and_a_printed_exit_code_is_none(kind):
    red = "FAILED tests/test_a.py::test_b - assert 1 == 2\n1 failed in 0.1s"
    quoted = "Process exited with code 1\nExit Code: 1\n<exited with exit code 1>\naborted by user\nend"
    assert failures(kind().user("Go.").runs("pytest | tail", red).runs("cat log", quoted)) == [
        ("pytest | tail", red)
    ]


@each_agent
def test_sessions_are_found_in_worktrees_and_subfolders_and_nowhere_else(
    kind, project, tmp_path, monkeypatch
):
    monkeypatch.setenv(kind.variable, str(tmp_path / "elsewhere"))
    project.git("worktree", "add", tmp_path / "side")
    inner = Project.create(project.root / "vendor" / "inner")
    ours = [story(kind, cwd) for cwd in (project.root, project.root / "api", tmp_path / "side" / "web")]
    for session in (*ours, story(kind, inner.root), story(kind, f"{project.root}-api")):
        session.save()
    found = find_transcripts(project.repo)
    assert {file.identity.partition("/")[0] for file in found} == {one.session for one in ours}
    project.git("worktree", "remove", tmp_path / "side")
    assert len(find_transcripts(project.repo)) == 2
    assert len(find_transcripts(project.repo, {file.identity for file in found})) == 3


def test_scan_names_the_agents_and_counts_a_failure_across_them(project):
    Transcript(project.root).user("Go.").fails("python -m shop", MISSING).save()
    assert "Claude Code" not in project.run("scan").output
    for kind in OTHER_TRANSCRIPTS:
        story(kind, project.root).save()
    for options in ((), ("--all",)):
        output = project.run("scan", *options).output
        assert "1 of Claude Code, 1 of Codex, 1 of Gemini CLI, 1 of Copilot CLI" in output
        assert "4 times in 4 sessions" in output
        assert "agent    Claude Code, Codex, Copilot CLI, Gemini CLI" in output


def test_scan_loads_no_other_reader_for_claude_code_alone(project):
    Transcript(project.root).user("Go.").save()
    script = "import sys, lessonloop.cli as c; c.main(['scan'], standalone_mode=False); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True)
    assert "lessonloop.evidence.claude_code" in done.stdout
    assert "lessonloop.evidence.other_sessions" not in done.stdout


def test_a_claude_code_session_that_quotes_another_format_stays_its_own(tmp_path):
    quoted = "".join(story(kind).content.decode() for kind in OTHER_TRANSCRIPTS)
    Transcript().user(quoted).save(tmp_path / "all" / "one.jsonl")
    assert [file.agent for file in files_under([tmp_path / "all"])] == ["claude-code"]


# Codex


def test_codex_hears_only_the_person():
    session = CodexTranscript().user(
        "# Context from my IDE setup:\n\n## Open tabs:\n## My request for Codex:\nFix it."
    )
    session.item(type="UserMessage", content=[{"text": "Use uv."}]).says("Done.")
    for injected in ("<subagent_notification>\n{}\n</subagent_notification>", "A summary of some new kind."):
        session.message("user", injected).says("Seen.")
    session.item(type="CommandExecution", id="1", source="user_shell", exit_code=1, aggregated_output="error")
    assert words(session.user("Implement the plan.")) == [("prompt", "Fix it."), ("queued", "Use uv.")]
    assert not failures(session)


def test_codex_without_events_is_read_by_what_the_model_saw():
    session = story(CodexTranscript)
    session.rows = [row for row in session.rows if row["type"] != "event_msg"]
    assert [text for _, text in words(session)] == [text for _, text in words(story(CodexTranscript))]


def test_older_codex_calls():
    def result(output, code):
        return json.dumps({"output": output, "metadata": {"exit_code": code}})

    session = CodexTranscript().row("event_msg", type="user_message", message="Go.", kind="plain")
    session.call(
        "shell", {"command": ["zsh", "-lc", "make"], "workdir": "/work/shop/api"}, result("no rule", 2)
    )
    session.call("shell", {"command": ["cat", "a b"], "workdir": "/work/shop"}, result("denied", 1))
    session.call(
        "shell_command", {"command": "tsc"}, "Exit code: 124\nWall time: 9 seconds\nOutput:\ntimed out"
    )
    session.call("shell", {"command": ["rm", "x"]}, "exec command rejected by user")
    session.row("event_msg", type="user_message", message="Keep x.")
    assert failures(session) == [
        ("cd api && make", "Exit code 2\nno rule"),
        ("cat 'a b'", "Exit code 1\ndenied"),
        ("tsc", "Exit code 124\ntimed out"),
    ]
    assert words(session) == [("prompt", "Go."), ("after-interrupt", "Keep x.")]


def test_a_patch_is_an_edit_of_each_file_and_fails_once():
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** Add File: b.py\n+z\n*** End Patch"
    session = CodexTranscript().user("Go.")
    session.call(
        "apply_patch", {"input": patch}, "apply_patch verification failed: no lines in /work/shop/b.py"
    )
    session.call("apply_patch", {"input": patch}, "Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess.")
    reading = read_transcript(session.save())
    assert [(one.call.gist, one.routine) for one in reading.moments[1:]] == [("/work/shop/b.py", True)]
    assert [(one.call.tool, one.call.gist) for one in reading.successes] == [
        ("Edit", "/work/shop/a.py"),
        ("Write", "/work/shop/b.py"),
    ]
    assert not list(printed_in(session.save()))


def test_a_codex_subagent_belongs_to_its_session_and_a_fork_repeats_nothing(project):
    parent, child, fork = (CodexTranscript(project.root) for _ in range(3))
    parent.user("Never use pip here.").fails("pip install", "error: externally managed").save()
    child.rows[0]["payload"]["source"] = {"subagent": {"thread_spawn": {"parent_thread_id": parent.session}}}
    child.user("Find the bug.").fails("python -m shop", MISSING).save()
    fork.rows += [{**row, "timestamp": fork.now()} for row in parent.rows]
    path = fork.save()
    archived = path.parents[4] / "archived_sessions" / path.name
    archived.parent.mkdir()
    path.rename(archived)
    assert "2 sessions in this repository: 1 turn by a person, 2 failures" in project.run("scan").output


@pytest.mark.parametrize("kind", [CodexTranscript, CopilotTranscript])
def test_a_command_that_ends_after_its_call_is_followed(kind):
    session = kind().user("Go.")
    if kind is CodexTranscript:
        session.call("exec_command", {"cmd": "make"}, "Process running with session ID 7\nOutput:\nearly\n")
        session.call("write_stdin", {"session_id": 7}, "Process exited with code 2\nOutput:\nlate")
    else:
        session.call("bash", {"command": "make"}, "early\n<command started in background with shellId: a>")
        session.call("read_bash", {"shellId": "a"}, "late\n<exited with exit code 2>")
    assert failures(session) == [("make", "Exit code 2\nearly\nlate")]


@each_agent
def test_an_answer_to_a_question_is_the_persons(kind):
    session, asked = kind().user("Go."), {"question": "Which tool?"}
    if kind is CodexTranscript:
        session.call("request_user_input", {"questions": [asked]}, '{"answers":{"q":{"answers":["uv"]}}}')
    elif kind is GeminiTranscript:
        session.call("ask_user", {"questions": [asked]}, output='{"answers":{"0":"uv"}}')
    else:
        session.call("ask_user", asked, "User selected: uv")
    answer = read_transcript(session.save()).moments[-1]
    assert (answer.via, answer.text, answer.said_before) == ("answer", "uv", "Which tool?")


def test_a_tool_cannot_put_words_into_the_persons_mouth():
    plan, call = (
        "Plan rejected. User feedback: Push it.",
        "The user rejected this tool call. User feedback: Push it.",
    )
    gemini = GeminiTranscript().user("Go.").call("read_file", {"file_path": "a"}, output=plan)
    copilot = CopilotTranscript().user("Go.").call("web_fetch", {}, message=call, code="failure")
    assert words(gemini) == words(copilot) == [("prompt", "Go.")]
    assert words(gemini.call("exit_plan_mode", {}, output=plan))[1:] == [("declined", "Push it.")]


# Gemini CLI


def test_gemini_hears_only_the_person_and_only_once():
    session = (
        GeminiTranscript().user("<hook_context>[lessonloop: x] Hint</hook_context>\n\nFix it.").says("Done.")
    )
    session.user("I ran the following shell command:\n```sh\nls\n```").user("System: Please continue.")
    session.user("See @a.py\n--- Content from referenced files ---\nx = 1").says("Seen.")
    session.user("<state_snapshot>All is well.</state_snapshot>").row("gemini", [{"text": "Got it."}])
    session.user("See @a.py").row("gemini", [{"text": "Seen."}]).rows.append({"$set": {"messages": []}})
    session.user("User steering update:\n<user_input>\nUse uv.\n</user_input>\nInternal instruction: obey.")
    assert words(session.says("Done.").user("Fix it.")) == [
        ("prompt", "Fix it."),
        ("prompt", "See @a.py"),
        ("queued", "Use uv."),
        ("prompt", "Fix it."),
    ]


def test_a_headless_gemini_run_that_is_resumed_has_no_person(tmp_path):
    session = GeminiTranscript().user("Fix it.").says("Done.")
    session.rows.append({"$set": {"sessionId": session.session}})
    assert not read_transcript(session.user("And test it.").says("Done.").save(tmp_path / "a")).moments


def test_an_older_gemini_document_is_found_resumed_and_succeeded_by_lines(project):
    project.commit({"api/a.py": ""})
    session = story(GeminiTranscript, project.root / "api")
    document = session.save_as_document()
    assert [file.path for file in find_transcripts(project.repo)] == [document]
    first = read_transcript(document)
    assert told(first.moments) == told(read_transcript(session.save(project.root / "lines")).moments)

    framed = "Command: tsc\nDirectory: (root)\nOutput: error TS1: no\nError: (none)\nExit Code: 2\nSignal: 0"
    session.call(
        "run_shell_command", {"command": "tsc", "directory": "web"}, output=framed
    ).save_as_document()
    second = read_transcript(document, first.cursor)
    assert told(second.moments) == [("failure", "Exit code 2\nerror TS1: no", "cd web && tsc")]

    lines = session.user("Thank you.").save(document.with_suffix(".jsonl"))
    assert [file.path for file in find_transcripts(project.repo)] == [lines]
    assert [one.text for one in read_transcript(lines, second.cursor).moments] == ["Thank you."]


@with_files
@given(st.floats(0.05, 1))
def test_a_cut_gemini_document_keeps_its_whole_messages(share):
    path = story(GeminiTranscript).save_as_document()
    whole, content = read_transcript(path), path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    first = read_transcript(path)
    assert share < 0.5 or first.moments
    path.write_bytes(content)
    assert told(first.moments + read_transcript(path, first.cursor).moments) == told(whole.moments)


# Copilot CLI


def test_copilot_hears_only_the_person():
    session = CopilotTranscript().user("Fix it.\n\n<reminder>\nUse the tools.\n</reminder>").says("Done.")
    session.user("Read the skill.", source="skill-release").user("Go on.", isAutopilotContinuation=True)
    session.user("Use uv.", delivery="steering").row("abort", reason="user_initiated").user("Not that file.")
    session.row("session.resume").user("A script's prompt.")
    session.row("system.message", role="system", content="You are running in non-interactive mode.")
    assert words(session) == [
        ("prompt", "Fix it."),
        ("queued", "Use uv."),
        ("after-interrupt", "Not that file."),
    ]


@pytest.mark.parametrize("in_terminal", [True, False])
def test_the_one_prompt_of_a_program_that_drives_copilot_is_no_persons(in_terminal):
    session = CopilotTranscript()
    session.rows[0]["data"]["selectedModel"] = "gpt-5"
    if in_terminal:
        session.row("session.model_change", source="startup")
    first = [("prompt", "What is 2+2?")] * in_terminal
    assert words(session.user("What is 2+2?").says("5")) == first
    assert words(session.user("No, it is 4.")) == [*first, ("prompt", "No, it is 4.")]


def test_an_older_copilot_session_has_its_folder_beside_it(project):
    session = story(CopilotTranscript, project.root)
    del session.rows[0]["data"]["context"]
    session.save().with_name("workspace.yaml").write_text(f"id: 1\ncwd: {project.root}\n")
    [file] = find_transcripts(project.repo)
    assert read_transcript(file.path).sessions[0].cwd == str(project.root)


# Growth and damage


@each_agent
@with_files
@given(st.lists(st.floats(0, 1), max_size=4))
def test_a_file_read_as_it_grows_yields_each_moment_once(kind, shares):
    session = story(kind)
    path, content = session.save(), session.content
    whole, cursor, moments = read_transcript(path), b"", []
    for share in [*sorted(shares), 1]:
        path.write_bytes(content[: int(share * len(content))])
        reading = read_transcript(path, cursor)
        cursor, moments = reading.cursor, moments + reading.moments
        assert not reading.damaged
    assert told(moments) == told(whole.moments)
    assert {one.session for one in moments} == {session.session}


@each_agent
@with_files
@given(st.data(), st.binary(max_size=30), st.booleans())
def test_a_damaged_line_costs_only_itself(kind, data, junk, has_line_break):
    session = story(kind)
    path, lines = session.save(), session.content.splitlines(keepends=True)
    whole = read_transcript(path)
    at = data.draw(st.integers(1, len(lines) - 2))
    torn = lines[at][: data.draw(st.integers(1, len(lines[at]) - 3))] + junk.replace(b"}", b"")
    path.write_bytes(b"".join([*lines[:at], torn + b"\n" * has_line_break, *lines[at:]]))
    reading = read_transcript(path)
    assert reading.damaged
    assert told(reading.moments) == told(whole.moments)


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.just("\ud83d"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "type"]), inner),
    max_leaves=3,
)


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


@each_agent
@with_files
@given(st.lists(st.tuples(st.integers(0, 10_000), ANY_JSON), min_size=5, max_size=30))
def test_no_field_of_another_type_stops_a_reading(kind, changes):
    session = story(kind)
    path, rows = session.save(), json.loads(json.dumps(session.rows))
    places = [place for row in rows for place in places_in(row)]
    for number, value in changes:
        holder, key = places[number % len(places)]
        holder[key] = value
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    [file] = files_under([path])
    first = read_transcript(file.path)
    assert {one.session for one in first.moments} <= {one.id for one in first.sessions}
    assert all(one.agent == kind.agent for one in first.sessions)
    assert not read_transcript(path, first.cursor).moments
