import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.adopt import outermost, sections
from lessonloop.core.layout import POINTER, Layout

TESTING = "## Testing\n\nRun `make test`.\n\n```sh\n# not a heading\n```\n\n### Flaky tests\n\nNever retry.\n"
CLAUDE_MD = f"# Shop\n\nAn online shop.\n\n{TESTING}\n## Größen\n\nUse metres.\n\n## More\n\n@docs/more.md\n"
SKILL = "---\ndescription: Cut a release.\nallowed-tools: Bash\n---\nRun ./tag.sh.\n"


@pytest.fixture
def team(project):
    project.commit(
        {
            POINTER: Layout().pointer(),
            "CLAUDE.md": CLAUDE_MD,
            ".claude/rules/api/errors.md": "---\npaths: ['api/**']\n---\nReturn problem+json.\n",
            ".claude/skills/release/SKILL.md": SKILL,
            ".claude/skills/release/tag.sh": "#!/bin/sh\ngit tag\n",
        }
    )
    return project


def gate(project, exits=0):
    return json.loads(project.run("gate", "--base", "HEAD", "--json", exits=exits).stdout)


def test_with_no_path_it_lists_what_can_move(team):
    listed = team.run("adopt").stdout
    assert 'CLAUDE.md  --section "Flaky tests"' in listed
    assert ".claude/skills/release\n" in listed
    assert "not a heading" not in listed


def test_everything_moves_word_for_word_and_passes_the_gate_unproven_with_no_key(team):
    for path in ("CLAUDE.md", ".claude/rules/api/errors.md", ".claude/skills/release/SKILL.md"):
        team.run("adopt", path, "--yes")
    assert team.read("standards/testing.md").endswith(f"---\n\n{TESTING}")
    assert re.sub("<!--.*-->\n\n", "", team.read("CLAUDE.md")) == CLAUDE_MD
    assert re.sub("provenance:\n(  .*\n)+", "", team.read("skills/release/SKILL.md")) == SKILL
    assert team.read(".claude/skills/release/tag.sh") == team.read("skills/release/tag.sh")
    assert "standards/api-errors.md" in team.read(".claude/rules/api/errors.md")
    assert sorted(gate(team)["unproven"]) == ["api-errors", "größen", "release", "testing"]


def test_its_next_edit_needs_a_case(team):
    team.run("adopt", "CLAUDE.md", "--section", "## flaky TESTS", "--id", "flaky", "--yes")
    team.commit()
    team.write({"standards/flaky.md": team.read("standards/flaky.md") + "Delete them.\n"})
    team.run("sync")
    assert [lesson["verdict"] for lesson in gate(team, exits=1)["lessons"]] == ["no-case"]


def test_a_400_line_file_is_not_refused_for_tokens_that_it_already_cost(project):
    parts = (
        f"## Part {n}\n" + "".join(f"Rule {n}.{m} is a long sentence.\n" for m in range(39))
        for n in range(10)
    )
    project.commit({"CLAUDE.md": "".join(parts)})
    project.run("adopt", "CLAUDE.md", "--yes")
    assert len(gate(project)["unproven"]) == 10


def test_the_rest_of_a_file_saved_on_windows_keeps_its_bytes(project):
    project.commit({"CLAUDE.md": "\ufeff# A\r\nStay.\r\n# B\r\nGo.\r\n# C\r\nStay.".encode()})
    project.run("adopt", "CLAUDE.md", "--section", "B", "--yes")
    assert gate(project)["unproven"] == ["b"]
    project.run("adopt", "CLAUDE.md", "--yes")
    assert gate(project)["unproven"] == ["a", "b", "c"]
    assert b"\n" not in (project.root / "CLAUDE.md").read_bytes().replace(b"\r\n", b"")
    project.run("remove", "--yes")
    assert project.git("diff") == ""


def test_a_move_that_was_killed_half_way_is_finished_by_the_next(team):
    team.write({"standards/testing.md": TESTING})
    team.run("adopt", "CLAUDE.md", "--section", "Testing", "--yes")
    assert gate(team)["unproven"] == ["testing"]


def test_init_accepts_what_was_adopted_before_it(team):
    team.write({POINTER: None})
    for path in ("CLAUDE.md", ".claude/skills/release"):
        team.run("adopt", path, "--yes")
    team.run("init", "--yes")
    team.run("sync", "--check")


def test_nothing_moves_to_folders_that_init_would_refuse(team):
    team.commit({POINTER: None, "hooks/useCart.ts": "export {}"})
    assert "init --dir" in team.run("adopt", "CLAUDE.md", "--yes", exits=1).stderr
    assert team.git("status", "--porcelain") == ""


def test_it_says_who_would_lose_the_text(project):
    project.commit({"AGENTS.md": TESTING, ".gitignore": "standards"})
    assert "never get them:\n  standards/" in project.run("adopt", "AGENTS.md", "--yes").stderr


def test_agents_md_is_refused_where_claude_code_does_not_load_it(team):
    team.commit({"AGENTS.md": TESTING})
    assert "`@AGENTS.md`" in team.run("adopt", "AGENTS.md", "--yes", exits=1).stderr


def test_sections_with_one_name_are_numbered_and_a_second_run_finds_nothing(project):
    project.commit(
        {".claude/claude.md": "## Notes\nOne.\n## Notes\nTwo.\n", ".claude/rules/notes.md": "Own."}
    )
    assert "On Linux" in project.run("adopt", ".claude/claude.md", "--yes").stderr
    assert gate(project)["unproven"] == ["notes-2", "notes-3"]
    assert "nothing more" in project.run("adopt", ".claude/claude.md", "--yes").stdout


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["README.md"], 2, "not a hand-written rule"),
        (["CLAUDE.md", "--section", "Tesing"], 2, "Did you mean `testing`?"),
        (["CLAUDE.md", "--section", "Testing", "--section", "Flaky tests"], 2, "inside another"),
        (["CLAUDE.md", "--section", "More"], 1, "imports @docs/more.md"),
        (["CLAUDE.md", "--section", "Testing", "--id", "../x"], 1, "cannot be a lesson's id"),
        (["CLAUDE.md", "--section", "Testing", "--id", "taken"], 1, "another lesson called `taken`"),
    ],
)
def test_what_cannot_move_is_refused_and_nothing_changes(team, args, code, message):
    team.commit({"standards/taken.md": "Other advice."})
    assert message in team.run("adopt", *args, "--yes", exits=code).stderr
    assert team.git("status", "--porcelain") == ""


@given(st.lists(st.sampled_from(["# a", "## b", "### c", "text", "```", "~~~", "", "#no"])))
def test_outermost_sections_never_share_a_line(lines):
    taken = [number for section in outermost(sections(lines)) for number in section.lines]
    assert taken == list(range(len(lines) - len(taken), len(lines)))
