"""A file that a sparse checkout leaves out is not gone."""

import pytest

from tests.gate.lessons import gate
from tests.support.hooks import LESSONS
from tests.support.project import Project

FILES = {
    **LESSONS,
    "api/app.py": "",
    "standards/cents.md": "Use cents.\n",
    "skills/release/SKILL.md": "---\ndescription: Cuts a release.\n---\nRun tag.sh.\n",
    "skills/release/tag.sh": "git tag\n",
    "CLAUDE.md": "## Tests\n\nRun them.\n",
    ".claude/rules/own.md": "Own.\n",
}


@pytest.fixture
def full(project):
    project.run("init", "--yes")
    project.write(FILES)
    project.run("adopt", "CLAUDE.md", "--yes")
    project.commit()
    return project


@pytest.mark.parametrize(
    ("where", "patterns"),
    [
        ("clone", ["api", ".claude"]),
        ("worktree", ["--sparse-index", "api", "standards"]),
        ("blobless", ["--no-cone", "/api/", "/.claude/skills/", "SKILL.md"]),
    ],
)
def test_nothing_is_deleted_written_or_called_stale(full, tmp_path, where, patterns):
    sparse = full if where == "clone" else Project(tmp_path / where)
    if where == "worktree":
        full.git("worktree", "add", sparse.root)
    if where == "blobless":
        full.git("config", "uploadpack.allowFilter", "true")
        full.git("clone", "--filter=blob:none", "--sparse", full.root.as_uri(), sparse.root)
    sparse.git("sparse-checkout", "set", *patterns)
    assert sparse.run("sync", "--check").stdout == sparse.run("sync").stdout == "5 lessons in step.\n"
    assert "Nothing to change." in sparse.run("init", "--yes").stdout
    assert sparse.git("status", "--porcelain") == ""


def test_a_change_outside_the_checkout_is_one_that_git_sees(full):
    full.git("sparse-checkout", "set", "standards")
    full.write({"standards/cents.md": None, "standards/new.md": "New."})
    assert "git add --sparse" in full.run("sync").stderr
    full.run("adopt", ".claude/rules/own.md", "--yes")
    full.write({"standards/new.md": None})
    full.run("sync")
    assert gate(full)["unproven"] == ["own"]
    full.git("add", "--sparse", "--all")
    assert full.git("diff", "--cached", "--name-status", "--no-renames").split() == [
        *("D", ".claude/rules/cents.md", "M", ".claude/rules/own.md"),
        *("D", "standards/cents.md", "A", "standards/own.md"),
    ]


def test_remove_gives_the_same_result(full, tmp_path):
    sparse = full.clone(tmp_path / "sparse")
    sparse.git("sparse-checkout", "set", "api", ".claude")
    for project in (full, sparse):
        project.run("remove", "--yes")
        project.git("add", "--sparse", "--all")
    assert sparse.git("write-tree") == full.git("write-tree")


def test_init_sees_the_teams_folders_and_settings(project):
    web = {"web/package.json": "{}", "web/package-lock.json": "{}"}
    project.commit({"hooks/useCart.ts": "", ".claude/settings.json": '{"model": "opus"}', **web})
    project.git("sparse-checkout", "set", "api")
    project.run("init", "--yes")
    assert "npm ci" in project.read("lessons/extractor/config.yaml")
    assert "opus" in project.read(".claude/settings.json")
