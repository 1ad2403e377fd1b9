import os

import pytest
import yaml

from lessonloop.core.files import with_changes
from lessonloop.core.repo import Snapshot
from lessonloop.lessons.sync import generated_paths, sync_changes
from tests.support.hooks import LESSONS

SKILL = """---
Name: release
description: "Cuts a release: tag, push."
disable_model_invocation: true
evidence: {sessions: 2}
---
Run tag.sh.
"""
ALL = {
    **LESSONS,
    "standards/cents.md": "Money is in cents (€).\n",
    "standards/scoped.md": "---\npaths: '*.py'\n---\nUse types.\n",
    "skills/release/SKILL.md": SKILL,
    "skills/release/bin/tag.sh": "#!/bin/sh\ngit tag\n",
    "skills/release/logo.png": b"\x89PNG\r\n\0",
}
GENERATED = {
    ".claude/lessonloop/guards/no-pip.json",
    ".claude/lessonloop/known-cases/stale-schema.json",
    ".claude/rules/cents.md",
    ".claude/rules/scoped.md",
    ".claude/skills/release/SKILL.md",
    ".claude/skills/release/bin/tag.sh",
    ".claude/skills/release/logo.png",
}


def loaded(project):
    return {
        path: content for path, content in project.repo.snapshot().files.items() if path.startswith(".claude")
    }


@pytest.fixture
def synced(project):
    project.write(ALL)
    project.run("sync")
    return project


def test_writes_files_of_its_own_for_each_lesson(synced):
    assert loaded(synced).keys() == generated_paths(loaded(synced)) == GENERATED
    assert loaded(synced)[".claude/skills/release/logo.png"] == ALL["skills/release/logo.png"]
    assert yaml.safe_load(synced.read(".claude/rules/scoped.md").split("---\n")[1]) == {"paths": ["*.py"]}
    assert yaml.safe_load(synced.read(".claude/skills/release/SKILL.md").split("---\n")[1]) == {
        "name": "release",
        "description": "Cuts a release: tag, push.",
        "disable-model-invocation": True,
    }


def test_check_names_what_is_out_of_step_and_writes_nothing(synced):
    synced.run("sync", "--check")
    before = loaded(synced)
    synced.write({"standards/cents.md": "Cents.\n", "skills/release/SKILL.md": SKILL.replace("2", "9")})
    assert synced.run("sync", "--check", exits=1).stdout == "out of step: .claude/rules/cents.md\n"
    assert loaded(synced) == before


def test_a_bom_and_crlf_give_the_same_bytes(synced):
    before = loaded(synced)
    texts = {path: text for path, text in ALL.items() if path.endswith(".md")}
    synced.write({path: text.replace("\n", "\r\n").encode("utf-8-sig") for path, text in texts.items()})
    synced.write(dict.fromkeys(GENERATED))
    synced.run("sync")
    assert loaded(synced) == before


def test_is_in_step_in_a_clone_with_autocrlf(synced, tmp_path):
    synced.commit()
    synced.git("config", "--global", "core.autocrlf", "true")
    clone = synced.clone(tmp_path / "windows")
    assert b"\r\n" in loaded(clone)[".claude/rules/cents.md"]
    clone.run("sync", "--check")


def test_removes_its_stale_files_and_no_others(synced):
    own = {".claude/rules/own.md": b"Mine.\n", ".claude/skills/release/notes.txt": b"Mine.\n"}
    synced.write(own | dict.fromkeys(ALL))
    synced.run("sync")
    assert loaded(synced) == own


@pytest.mark.parametrize("name", ["cents.md", "Cents.md"])
def test_refuses_to_overwrite_a_file_that_it_did_not_write(project, name):
    project.write({**ALL, f".claude/rules/{name}": "Mine.\n"})
    assert f".claude/rules/{name}" in project.run("sync", exits=1).stderr
    assert loaded(project) == {f".claude/rules/{name}": b"Mine.\n"}


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_refuses_to_write_through_a_link_to_the_sources(project):
    project.write({**ALL, ".claude/keep": ""})
    (project.root / ".claude/rules").symlink_to("../standards")
    assert ".claude/rules is a link" in project.run("sync", exits=1).stderr
    assert project.read("standards/cents.md") == ALL["standards/cents.md"]


@pytest.mark.parametrize("front_matter", ["tol: Bash", "tool: Bash\nmatch: {command: (a+)+b}"])
def test_a_broken_lesson_is_switched_off_alone(synced, front_matter):
    synced.write({"hooks/guards/no-pip.md": f"---\n{front_matter}\n---\nNo.\n", "standards/new.md": "New.\n"})
    assert "hooks/guards/no-pip.md" in synced.run("sync", exits=1).stderr
    assert loaded(synced).keys() ^ GENERATED == {
        ".claude/lessonloop/guards/no-pip.json",
        ".claude/rules/new.md",
    }


def test_warns_when_git_would_hide_what_it_wrote(project):
    project.write({**ALL, ".gitignore": ".claude/\n"})
    assert ".claude/rules/cents.md" in project.run("sync").stderr


@pytest.mark.parametrize(
    "edit", [{"skills/release/logo.png": None, "skills/release/new.txt": b"a"}, dict.fromkeys(ALL)]
)
def test_stopping_after_any_write_leaves_nothing_that_the_next_run_cannot_finish(synced, edit):
    start = synced.repo.snapshot().changed(edit)
    steps = list(sync_changes(start).items())
    for done in range(len(steps)):
        stopped = Snapshot(start.layout, with_changes(start.files, dict(steps[:done])))
        assert stopped.changed(sync_changes(stopped)) == start.changed(dict(steps))
