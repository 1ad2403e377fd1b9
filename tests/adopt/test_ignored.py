"""What git ignores stays ignored, wherever lessonloop moves or copies things."""

import pytest

from lessonloop.core.files import read_or_empty
from tests.gate.lessons import GUARD, gate

SKILL = "---\ndescription: Cut a release.\n---\nRun ./tag.sh.\n"
FOLDER = ".claude/skills/release"
PRIVATE = "only-on-this-laptop"


def assert_hidden(project):
    visible = project.git("ls-files", "--cached", "--others", "--exclude-standard").split("\n")
    assert [path for path in visible if PRIVATE.encode() in read_or_empty(project.root / path)] == []


@pytest.mark.parametrize(
    ("file", "rule", "options"),
    [
        (".gitignore", f"/{FOLDER}/.env", ()),
        (f"{FOLDER}/.gitignore", ".env", ("--id", "ship")),
        (".claude/.gitignore", "skills/*/.env", ()),
        (".git/info/exclude", f"{FOLDER}/.env", ()),
        ("~/.config/git/ignore", "**/.claude/**/.env", ()),
    ],
)
def test_a_skills_ignored_file_stays_beside_it_and_out_of_sight(project, home, file, rule, options):
    project.write({file.replace("~", str(home)): f"{rule}\n"})
    project.commit({f"{FOLDER}/SKILL.md": SKILL, f"{FOLDER}/.env": PRIVATE})
    project.run("init", "--yes")
    project.run("adopt", FOLDER, "--yes", *options)
    assert_hidden(project)
    assert "Run ./tag.sh." in project.read(f"{FOLDER}/SKILL.md")
    project.commit()
    project.git("rm", "-r", "skills")
    project.run("sync")
    assert_hidden(project)
    assert project.read(f"{FOLDER}/.env") == PRIVATE


def test_a_file_beside_a_lesson_is_not_copied_and_outlasts_remove(project):
    project.write({"skills/release/SKILL.md": SKILL, "skills/release/.gitignore": ".env\ncache/\n"})
    project.write({"skills/release/.env": PRIVATE, "skills/release/cache/a b[1]": PRIVATE})
    project.run("sync")
    project.commit()
    assert not (project.root / FOLDER / ".env").exists()
    project.run("remove", "--yes")
    assert_hidden(project)
    assert project.read("skills/release/.env") == PRIVATE


def test_a_repository_inside_an_ignored_folder_is_not_copied(project):
    project.commit({f"{FOLDER}/SKILL.md": SKILL, ".gitignore": f"/{FOLDER}/vendor\n"})
    project.git("init", f"{FOLDER}/vendor/tool")
    project.write({f"{FOLDER}/vendor/tool/key": PRIVATE})
    project.run("init", "--yes", "--adopt-skills")
    assert [file.name for file in (project.root / "skills/release").iterdir()] == ["SKILL.md"]


def test_a_tracked_file_stays_tracked_where_a_rule_matches_its_copy(project):
    project.write({f"{FOLDER}/SKILL.md": SKILL, f"{FOLDER}/sample.log": "x", ".gitignore": "*.log\n"})
    project.git("add", "--force", ".")
    project.commit()
    project.run("adopt", FOLDER, "--yes")
    project.run("sync", "--check")
    assert gate(project)["unproven"] == ["release"]


def test_a_personal_skill_or_rule_is_not_offered_or_adopted(project):
    project.commit({".gitignore": ".claude/*/mine*\n"})
    project.write({".claude/skills/mine/SKILL.md": PRIVATE, ".claude/rules/mine.md": PRIVATE})
    assert "nothing to adopt" in project.run("adopt").stdout
    project.run("init", "--yes", "--adopt-skills")
    project.run("adopt", ".claude/rules/mine.md", "--yes", exits=1)
    assert_hidden(project)


def test_a_personal_lesson_loads_and_its_copies_are_ignored_for_as_long_as_it_is(project):
    project.commit({".gitignore": "/standards/mine.md\n/skills/my/\n/hooks/guards/\n"})
    project.write({"standards/mine.md": PRIVATE, "hooks/guards/own.md": GUARD.replace("pip", PRIVATE)})
    project.write({"skills/my/SKILL.md": SKILL, "skills/my/.env": PRIVATE})
    project.run("sync")
    assert PRIVATE in project.read(".claude/skills/my/.env")
    assert project.git("status", "--porcelain") == ""
    project.write({"standards/mine.md": "For all.", ".gitignore": "/skills/my/\n/hooks/guards/\n"})
    project.run("sync")
    assert ".claude/rules/mine.md" in project.git("status", "--porcelain", "--untracked-files=all")
    project.run("remove", "--yes")
    assert_hidden(project)


def test_a_personal_lesson_is_not_copied_to_where_a_rule_would_show_it(project):
    project.commit({".gitignore": "/standards/mine.md\n!.claude/**\n"})
    project.write({"standards/mine.md": PRIVATE})
    assert "`!` rule" in project.run("sync", exits=1).stderr
    assert_hidden(project)
