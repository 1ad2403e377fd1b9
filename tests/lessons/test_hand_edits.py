"""An uncommitted edit of a generated file is kept, and anything else is brought in step."""

import subprocess

import pytest

from tests.support.hooks import NO_PIP

RULE, SKILL = ".claude/rules/cents.md", ".claude/skills/release/SKILL.md"
LESSONS = {
    "standards/cents.md": "Use cents.\n",
    "skills/release/SKILL.md": "---\ndescription: Cuts a release.\n---\nUse tag.sh.\n",
    "skills/release/tag.sh": "Use=1\n",
    "hooks/guards/no-pip.md": NO_PIP,
}
GENERATED = [RULE, SKILL, ".claude/skills/release/tag.sh", ".claude/lessonloop/guards/no-pip.json"]


@pytest.fixture
def synced(project):
    project.write(LESSONS)
    project.run("sync")
    project.commit()
    return project


def change(project, paths, old, new):
    project.write({path: project.read(path).replace(old, new) for path in paths})


@pytest.mark.parametrize("meanwhile", ["nothing", "staged", "lesson edited", "lesson deleted", "no commit"])
def test_an_edit_is_kept_with_its_lesson_named_and_the_rest_is_synced(synced, meanwhile):
    if meanwhile == "no commit":
        synced.git("update-ref", "-d", "HEAD")
    change(synced, GENERATED, "Use", "Mine")
    if meanwhile == "staged":
        synced.git("add", "--all")
    if meanwhile == "lesson edited":
        change(synced, LESSONS, "Use", "Take")
    synced.write({"standards/new.md": "New."} | (dict.fromkeys(LESSONS) if "deleted" in meanwhile else {}))
    said = synced.run("sync", exits=1).stderr
    for path, source in zip(GENERATED, LESSONS, strict=True):
        assert "Mine" in synced.read(path)
        assert f"{path}, a generated file. It belongs in {source}." in said
    assert "New." in synced.read(".claude/rules/new.md")
    synced.run("sync", "--discard-edits")
    synced.run("sync", "--check")


def test_an_edit_that_was_moved_into_the_lesson_needs_nothing_more(synced):
    change(synced, [RULE, "standards/cents.md"], "Use", "Mine")
    synced.run("sync")
    change(synced, ["standards/cents.md"], "Mine", "Ours")
    synced.run("sync")
    assert "Ours" in synced.read(RULE)


def test_a_skills_other_files_wait_for_its_edited_one(synced):
    change(synced, [SKILL], "Use", "Mine")
    synced.write({"skills/release/more.txt": "More."})
    synced.run("sync", exits=1)
    synced.git("restore", SKILL)
    synced.run("sync")
    assert synced.read(".claude/skills/release/more.txt") == "More."


def test_other_commands_keep_it_too(synced):
    synced.write({".claude/rules/own.md": "Own.", "hooks/guards/no-pip.md": "---\ntol: Bash\n---\nNo."})
    change(synced, [RULE], "Use", "Mine")
    assert "standards/cents.md" in synced.run("adopt", ".claude/rules/own.md", "--yes").stderr
    synced.run("new", "standard", "cents")
    assert all((synced.root / path).exists() for path in GENERATED)
    synced.git("restore", "hooks")
    synced.run("remove", "--yes")
    assert "Mine" in synced.read(RULE)


def test_lessons_are_edited_again_and_again_with_no_commit(synced):
    for old, new in (("Use", "Take *a*"), ("Take", "Have"), ("Have", "Keep")):
        change(synced, LESSONS, old, new)
        assert synced.run("sync").stderr == ""
        assert all(new in synced.read(path) for path in GENERATED)
        change(synced, [RULE], "*a*", "_a_")  # a formatter
        synced.git("stash")
        synced.run("sync")
        synced.git("stash", "pop")


@pytest.mark.parametrize("way", ["reset HEAD~", "checkout other -- .", "merge other"])
def test_what_git_brought_from_a_teammate_is_no_edit(synced, tmp_path, way):
    change(synced, LESSONS, "Use", "Theirs")
    synced.run("sync")
    synced.commit()
    clone = synced.clone(tmp_path / "clone")
    clone.git("branch", "other")
    if not way.startswith("reset"):
        clone.git("reset", "--hard", "HEAD~")
    if way.startswith("merge"):
        change(clone, ["standards/cents.md", RULE], "Use", "Ours")
        clone.commit()
    subprocess.run(["git", *way.split()], cwd=clone.root, capture_output=True)
    clone.write({path: text.replace("Use", "Both") for path, text in LESSONS.items()})
    clone.run("sync")
    assert all("Both" in clone.read(path) for path in GENERATED)


def test_a_committed_edit_is_undone_aloud_and_a_damaged_file_is_mended(synced):
    change(synced, [RULE], "Use", "Mine")
    synced.commit()
    synced.write({GENERATED[-1]: synced.read(GENERATED[-1])[:80]})
    assert "It belongs in standards/cents.md" in synced.run("sync").stderr
    synced.run("sync", "--check")


def test_a_file_that_was_rewritten_without_its_mark_is_kept_with_its_lesson_named(synced):
    synced.write({RULE: "Mine.\n"})
    assert "it belongs in standards/cents.md" in synced.run("sync", exits=1).stderr
    assert synced.read(RULE) == "Mine.\n"
