import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.evidence import read_transcript, row_stream
from tests.support.transcript import Transcript


def story():
    session = Transcript().user("Build it, s'il vous plaît.").loads(".claude/rules/cents.md")
    session.fails("make", "error: the stubs are stale").runs("make stubs")
    session.row("queue-operation", operation="enqueue", content="and be quick").runs("make")
    return session.user("and be quick").declines("git push -f", "never force")


def told(moments):
    return sorted((moment.kind, moment.text) for moment in moments)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return story().save(tmp_path_factory.mktemp("reader") / "whole.jsonl")


@given(st.data())
def test_reading_a_growing_file_in_any_steps_finds_the_same(saved, data):
    whole = saved.read_bytes()
    growing, cursor, moments, read = saved.with_name("growing.jsonl"), b"", [], 0
    for end in [*sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=6))), len(whole)]:
        growing.write_bytes(whole[:end])
        reading = read_transcript(growing, cursor)
        cursor, read = reading.cursor, read + reading.bytes_read
        moments += reading.moments
        assert reading.damaged == 0
    assert told(moments) == told(read_transcript(saved).moments)
    assert read == len(whole)


@given(st.binary(min_size=1), st.integers(0, 10))
def test_a_damaged_line_costs_that_line_alone(saved, junk, place):
    lines = saved.read_bytes().splitlines(keepends=True)
    lines.insert(
        place, b'{"type":"user' + junk.replace(b"\n", b"").replace(b"\r", b"").replace(b"}", b"") + b"\n"
    )
    damaged = saved.with_name("damaged.jsonl")
    damaged.write_bytes(b"".join(lines))
    reading = read_transcript(damaged)
    assert (told(reading.moments), reading.damaged) == (told(read_transcript(saved).moments), 1)


@given(st.data(), st.sampled_from([b"", bytes(300)]))
def test_a_whole_record_behind_a_torn_one_is_read(saved, data, hole):
    lines = saved.read_bytes().splitlines(keepends=True)
    nested = json.dumps({"data": {"type": "user", "message": {"content": "a subagent's task"}}, "more": 1})
    torn = data.draw(st.sampled_from([*lines, nested.encode() + b"\n"]))
    torn = torn[: data.draw(st.integers(0 if hole else 1, len(torn) - 2))] + hole
    at = data.draw(st.integers(0, len(lines) - 1))
    lines[at] = torn + lines[at] if data.draw(st.booleans()) else lines[at][:-1] + torn + b"\n"
    damaged = saved.with_name("torn.jsonl")
    damaged.write_bytes(b"".join(lines).removesuffix(data.draw(st.sampled_from([b"", b"\n"]))))
    reading = read_transcript(damaged)
    if reading.bytes_read == damaged.stat().st_size:  # or else the torn one is last, and may yet grow
        assert (told(reading.moments), reading.damaged) == (told(read_transcript(saved).moments), 1)
    else:
        assert at == len(lines) - 1


@pytest.mark.parametrize(
    "content",
    [
        '{"task_id":"b1","task_type":"local_bash"}',
        '{ "task_type": "local_agent",\n  "description": "Look", "task_id": "a1" }',
        '{"type":"idle_notification","from":"tester"}',
        '[{"type":"shutdown"}]',
        "<monitor-event>the build is done</monitor-event>",
        {"task_id": "b1"},
    ],
)
def test_what_the_client_queues_for_itself_is_nobodys_words(content):
    session = Transcript().user("Build it.").row("queue-operation", operation="enqueue", content=content)
    session.row("queue-operation", operation="enqueue", content="<Cart> is the wrong place")
    assert [one.text for one in read_transcript(session.save()).moments] == [
        "Build it.",
        "<Cart> is the wrong place",
    ]


def test_json_that_a_person_queued_is_read_from_the_row_that_delivers_it():
    pasted = '{"error": "no such cart"}'
    session = Transcript().user("Build it.").row("queue-operation", operation="enqueue", content=pasted)
    assert [one.text for one in read_transcript(session.user(pasted).save()).moments] == ["Build it.", pasted]


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.rstrip(),
        lambda data: data.replace(b"\n", b"", 1),
        lambda data: b'{"type":"new-kind","message":7}\n\n' + data,
    ],
    ids=["BOM", "CRLF", "no last newline", "two rows on a line", "an unknown row"],
)
def test_harmless_differences_change_nothing(saved, tmp_path, resave):
    (tmp_path / "other.jsonl").write_bytes(resave(saved.read_bytes()))
    reading = read_transcript(tmp_path / "other.jsonl")
    assert (told(reading.moments), reading.damaged) == (told(read_transcript(saved).moments), 0)


def test_half_an_emoji_does_not_lose_its_row(tmp_path):
    (tmp_path / "s.jsonl").write_text(json.dumps(Transcript().user("use uv \ud83d").rows[0]) + "\n")
    assert told(read_transcript(tmp_path / "s.jsonl").moments) == [("human", "use uv ?")]


def test_a_line_past_the_limit_is_counted_and_passed_over():
    session = (
        Transcript()
        .user("first")
        .user("x" * (row_stream.MAX_LINE_BYTES + row_stream.BLOCK_BYTES))
        .user("last")
    )
    reading = read_transcript(session.save())
    assert ([moment.text for moment in reading.moments], reading.damaged) == (["first", "last"], 1)


def test_a_rewritten_file_is_read_from_its_start(tmp_path):
    cursor = read_transcript(Transcript().user("old").save(tmp_path / "s.jsonl")).cursor
    reading = read_transcript(story().save(tmp_path / "s.jsonl"), cursor)
    assert reading.moments[0].text.startswith("Build it")
    assert reading.sessions[0].loaded == ["/work/shop/.claude/rules/cents.md"]
    assert [success.call.gist for success in reading.successes] == ["make stubs", "make"]
