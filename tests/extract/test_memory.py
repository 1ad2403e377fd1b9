import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.evidence import claude_memory, find_transcripts, read_transcript
from lessonloop.evidence.claude_memory import memory_moment, notes_written
from lessonloop.evidence.moment import Call

INDEX = """# Memory
- [Migrations](migrations.md) — each entity needs one
- See `debugging.md` for details

## Money
- Count cents.
  Never floats.
- Round last.

## Build
Run this first:
```sh
# not a heading
- not a bullet
```
"""
PATH = "/home/a/.claude/projects/-shop/memory/MEMORY.md"


def topic(kind, body="Each entity needs a migration."):
    fields = f"description: Why: deploys fail\nmetadata:\n  type: {kind}\n  originSessionId: abc-1"
    return f"---\nname: migrations\n{fields}\n---\n\n{body}\n"


def remember(root, name, text):
    file = claude_memory.home() / re.sub("[^A-Za-z0-9]", "-", str(root)) / "memory" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def notes(project):
    return [
        moment for file in find_transcripts(project.repo) for moment in read_transcript(file.path).moments
    ]


def test_each_bullet_and_section_of_the_index_is_a_note_but_a_pointer_is_not(project):
    remember(project.root, "MEMORY.md", INDEX)
    assert [(note.text, note.session, note.kind, note.attended) for note in notes(project)] == [
        ("# Money\n- Count cents.\n  Never floats.", "memory", "memory", False),
        ("# Money\n- Round last.", "memory", "memory", False),
        ("# Build\nRun this first:\n```sh\n# not a heading\n- not a bullet\n```", "memory", "memory", False),
    ]


def test_a_topic_is_one_note_unless_it_is_about_the_user_or_another_project(project):
    remember(project.root, "migrations.md", topic("project"))
    remember(project.root, "role.md", topic("user", "New to React."))
    remember(f"{project.root}-api", "other.md", topic("project", "Something else."))
    [note] = notes(project)
    assert (note.text, note.session) == ("# Why: deploys fail\nEach entity needs a migration.", "abc-1")


def test_an_edit_gives_only_its_new_note_with_one_key_from_the_file_and_the_transcript(project):
    cursor = read_transcript(remember(project.root, "MEMORY.md", INDEX)).cursor
    old, new = "- Round last.", "- Round last.\n- Store UTC."
    [note] = read_transcript(remember(project.root, "MEMORY.md", INDEX.replace(old, new)), cursor).moments
    [written] = notes_written(Call("Edit", {"file_path": PATH, "old_string": old, "new_string": new}))
    assert (written, memory_moment(written, "s", "", "").keys) == ("- Store UTC.", note.keys)


@pytest.mark.parametrize("path", ["/work/shop/docs/memory/MEMORY.md", "/work/shop/README.md"])
def test_other_files_hold_no_notes(path):
    assert notes_written(Call("Write", {"file_path": path, "content": INDEX})) == []


@pytest.mark.parametrize(("settings", "found"), [("settings.local.json", 1), ("settings.json", 0)])
def test_only_local_settings_may_move_memory_out_of_the_repository(
    project, tmp_path_factory, settings, found
):
    folder = tmp_path_factory.mktemp("notes")
    (folder / "MEMORY.md").write_text("- Count cents.")
    project.write({f".claude/{settings}": json.dumps({"autoMemoryDirectory": str(folder)})})
    assert len(notes(project)) == found


def test_memory_is_stored_once_and_is_neither_a_session_nor_a_turn(laptop):
    for added in ("", "- Store UTC.\n"):
        remember(laptop.project.root, "MEMORY.md", INDEX + added)
        assert "Passed over" not in laptop.extract()
    assert laptop.read(lambda store: store.column("SELECT kind FROM items")) == ["memory"] * 4
    assert not any(day.sessions or day.corrections for day in laptop.days)


@given(st.lists(st.sampled_from(["---", "# a", "- b", "```", "type: x", "c", "", "  d"])))
def test_no_note_is_empty_or_holds_a_line_that_was_not_written(lines):
    for note in notes_written(Call("Write", {"file_path": PATH, "content": "\n".join(lines)})):
        assert note
        assert {line.strip() for line in note.split("\n")} <= {line.strip() for line in lines}
