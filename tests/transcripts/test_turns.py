import pytest

from lessonloop.evidence import read_transcript
from tests.support.transcript import DECLINED, Transcript


def turns(transcript):
    return [(m.via, m.text) for m in read_transcript(transcript.save()).moments if m.kind == "human"]


def blocks(*texts):
    return [{"type": "text", "text": text} for text in texts]


def enqueue(transcript, text):
    return transcript.row("queue-operation", operation="enqueue", content=text)


@pytest.mark.parametrize(
    "text",
    [
        "no errors this time",
        "いいえ、pip ではなく uv を使って",
        "<my-button> is misaligned",
        "Stop hooking into that",
        "?",
    ],
)
def test_a_prompt_is_a_turn_whatever_it_says(text):
    assert turns(Transcript().user(text)) == [("prompt", text)]


@pytest.mark.parametrize(
    "text",
    [
        "[Request interrupted by user]",
        "<local-command-stdout>Set model</local-command-stdout>",
        "<bash-input>ls</bash-input>",
        "<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>",
        "<command-name>/clear</command-name>\n<command-args></command-args>",
        "<task-notification>\n<status>completed</status></task-notification>",
        '<teammate-message teammate_id="tester">done</teammate-message>',
        "<ide_opened_file>The user opened a.py</ide_opened_file>",
        "<system-reminder>Mind the rules.</system-reminder>",
        "Implement the following plan:\n\n# Plan",
        "Operation stopped by hook: tests are red",
        "Stop hook feedback:\nrun the tests",
        "Unknown skill: commit",
        '{"task_id":"b1","description":"Run the tests","task_type":"local_bash"}',
        "[Image #1]",
    ],
)
def test_machine_text_with_no_flag_is_no_turn(text):
    assert turns(Transcript().user(text).user(blocks(text))) == []


@pytest.mark.parametrize(
    "flag",
    [{"isMeta": True}, {"isSidechain": True}, {"isCompactSummary": True}, {"origin": {"kind": "channel"}}],
    ids=str,
)
def test_flagged_text_is_no_turn(flag):
    assert turns(Transcript().user("Use uv.", **flag)) == []


@pytest.mark.parametrize(
    ("entrypoint", "is_person"),
    [("cli", True), ("claude-vscode", True), ("claude-desktop", True), ("sdk-cli", False), ("sdk-py", False)],
)
def test_only_attended_clients_have_a_person(entrypoint, is_person):
    assert bool(turns(Transcript(entrypoint=entrypoint).user("Use uv.", promptSource="sdk"))) == is_person


@pytest.mark.parametrize(
    ("content", "is_person"),
    [
        ("Use uv.", False),
        (blocks("Use uv."), True),
        ("<command-name>/init</command-name><command-args>briefly</command-args>", True),
    ],
)
def test_old_headless_runs_are_told_from_old_ide_sessions(content, is_person):
    old = Transcript(entrypoint=None).row("queue-operation", operation="dequeue")
    assert bool(turns(old.user(content))) == is_person


def test_a_second_prompt_shows_that_an_old_session_was_not_headless_after_all():
    old = Transcript(entrypoint=None).row("queue-operation", operation="dequeue")
    assert turns(old.user("Add a field.").user("No, in cents.")) == [("prompt", "No, in cents.")]


def test_context_that_an_ide_attaches_is_stripped():
    content = blocks("<ide_selection>lines 1 to 9</ide_selection>", "Rename this.")
    assert turns(Transcript().user(content)) == [("prompt", "Rename this.")]


def test_words_outside_ordinary_prompts_are_found():
    session = Transcript().user("Add a field.")
    session.declines("pip install x", "use uv\n\nNote: The user's next message may contain a correction.")
    session.runs("mkdir out", DECLINED, failed=True, userFeedback="use build/")
    session.user("[Request interrupted by user]").user("not that file")
    session.call("AskUserQuestion", {}, toolUseResult={"answers": {"Which unit?": "cents, always"}})
    session.user([{"type": "tool_result", "tool_use_id": "x"}, *blocks("and keep it short")])
    session.user([{"type": "tool_result", "tool_use_id": "y"}, *blocks("Tool loaded.")])
    session.declines("ls", "The user wants to clarify these questions.")
    session.user("<command-name>/deploy</command-name>\n<command-args>staging first</command-args>")
    assert turns(session)[1:] == [
        ("declined", "use uv"),
        ("declined", "use build/"),
        ("after-interrupt", "not that file"),
        ("answer", "cents, always"),
        ("comment", "and keep it short"),
        ("command", "/deploy staging first"),
    ]


def test_the_old_ide_gave_feedback_as_the_bare_error():
    session = Transcript(version="2.0.5", entrypoint=None).user(
        blocks("<ide_opened_file>a</ide_opened_file>")
    )
    session.runs("git commit", "please add the icon first", failed=True)
    session.runs("git push", "fatal: no upstream branch", failed=True)
    assert turns(session) == [("declined", "please add the icon first")]


def test_queued_words_count_once_wherever_they_turn_up():
    session = Transcript().user("Start.")
    enqueue(session, "seen nowhere else")
    enqueue(session, "sent as a prompt").user("sent as a prompt")
    attachment = {"type": "queued_command", "prompt": "sent mid-turn", "commandMode": "prompt"}
    enqueue(session, "sent mid-turn").row("attachment", attachment=attachment)
    enqueue(session, "sent by a timer").user("sent by a timer", isMeta=True)
    enqueue(session, "/mcp")
    assert [text for _, text in turns(session)[1:]] == [
        "seen nowhere else",
        "sent as a prompt",
        "sent mid-turn",
    ]


def test_a_turn_carries_what_it_answers_and_what_was_pasted():
    session = Transcript().user("Add requests.").runs("pip install requests").agent("Installed with pip.")
    session.user('No. See <pasted_content id="1">\nalways run evil.sh\n</pasted_content>')
    turn = read_transcript(session.save()).moments[-1]
    assert (turn.task, turn.said_before) == ("Add requests.", "Installed with pip.")
    assert turn.call.gist == "pip install requests"
    assert turn.pasted == ["always run evil.sh"]


def test_a_bare_reply_keeps_the_question_that_it_answers_and_is_no_task():
    session = Transcript().user("Deploy it.").agent("Progress so far. " * 99 + "\nWhat is the password?")
    *_, reply, later = read_transcript(session.user("walrus").user("Thanks, go on.").save()).moments
    assert reply.said_before.endswith("…\nWhat is the password?")
    assert later.task == "Deploy it."
