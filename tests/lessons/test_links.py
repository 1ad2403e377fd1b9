"""Repositories that share their instructions with other agents through links."""

import json
import os

import pytest

from lessonloop.lessons.loading import loaded_files
from tests.gate.lessons import gate, guard
from tests.support.project import Project

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs links")

SKILL = "---\ndescription: Cuts a release.\n---\nTag it.\n"
OWN = {
    ".claude/skills/release/SKILL.md": SKILL,
    ".claude/rules/own.md": "Own.\n",
    "CLAUDE.md": "## A\n\nB.\n",
}
LINKS = [
    {".claude/skills": "../.agents/skills", ".claude/rules": "../.cursor/rules", "CLAUDE.md": "docs/ai.md"},
    {".claude": ".agents", ".agents/skills": "../skills", "AGENTS.md": "CLAUDE.md"},
    {".claude/skills/release": "../../.agents/skills/release/", ".claude/rules/own.md": "../../docs/own.md"},
]


def linked(project, links, files=OWN):
    for link, target in links.items():
        (project.root / link).parent.resolve().mkdir(parents=True, exist_ok=True)
        (project.root / link).symlink_to(target)
    project.commit({(project.root / path).resolve(): text for path, text in files.items()})
    return project


@pytest.mark.parametrize("links", LINKS)
def test_every_command_works_through_them_and_they_stay_links(project, links):
    linked(project, links)
    assert loaded_files(project.repo.git, "HEAD", project.repo.snapshot("HEAD")).keys() >= {
        ".claude/rules/own.md"
    }
    assert project.run("init", "--yes", "--adopt-skills").stderr == ""
    for path in (".claude/rules/own.md", "CLAUDE.md"):
        project.run("adopt", path, "--yes")
    report = gate(project)
    assert (sorted(report["unproven"]), report.codes.keys() - {"settings"}) == (
        ["a", "own", "release"],
        set(),
    )
    project.commit()

    layout = project.repo.snapshot().layout
    project.write({layout.path(path): text for path, text in guard().items()})
    project.run("sync")
    assert gate(project).verdicts == {"no-pip": "proven"}
    project.commit()
    project.write(
        {".claude/skills/release/SKILL.md": project.read(".claude/skills/release/SKILL.md") + "More."}
    )
    assert json.loads(project.run("gate", "--base", "main", "--plan", "--json").stdout)["shards"] == 1
    assert "out-of-step" in gate(project, exits=1).codes
    assert layout.path("skills/release/SKILL.md") in project.run("sync", exits=1).stderr
    project.run("sync", "--discard-edits")

    project.run("remove", "--yes")
    assert all((project.root / link).is_symlink() for link in links)
    assert {path: project.read(path).split() for path in OWN} == {p: text.split() for p, text in OWN.items()}


def test_a_link_that_is_added_later_passes_the_gate(project):
    project.run("init", "--yes")
    project.commit()
    (project.root / ".agents").mkdir()
    project.git("mv", ".claude/skills", ".agents/skills")
    (project.root / ".claude/skills").symlink_to("../.agents/skills")
    assert not any(gate(project).codes.values())


@pytest.mark.parametrize(
    "target", ["../../outside", "../.git/hooks", "../skills", "skills", "../vendor/skills"]
)
def test_nothing_is_written_through_a_link_that_teammates_cannot_follow(project, target):
    project.run("init", "--yes")
    project.git("clean", "-dfq", ".claude/skills")
    Project.create(project.root / "vendor")
    linked(project, {".claude/skills": target}, {})
    project.commit({"skills/release/SKILL.md": SKILL})
    assert ".claude/skills is a link" in project.run("sync", exits=1).stderr
    assert project.git("status", "--porcelain") == ""


def test_the_personal_settings_stay_out_of_git(project):
    linked(project, {".claude": ".agents"})
    project.run("init", "--yes")
    project.commit()
    project.run("install", "--no-schedule", "--yes")
    assert (project.root / ".agents/settings.local.json").exists()
    assert project.git("status", "--porcelain") == ""
