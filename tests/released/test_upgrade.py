"""`init` in a repository that 0.1.0 laid out."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support.formatters import ODDER_SETTINGS, needs_prettier, prettier, reformat, ruff_format

CONFIG = "agent/extractor/config.yaml"
GATE = ".github/workflows/lessonloop-gate.yml"
with tarfile.open(Path(__file__).with_name("0.1.0-laid-out.tar.gz")) as archive:
    LAID_OUT = {member.name: archive.extractfile(member).read() for member in archive}


@pytest.fixture
def old(clone):
    clone.commit({path: content for path, content in LAID_OUT.items() if path != CONFIG})
    return clone


def real_formatters(project):
    prettier(project, "--write", *ODDER_SETTINGS)
    ruff_format(project)


def names_in(project, folder):
    return sorted(file.name for file in (project.root / folder).iterdir())


@pytest.mark.parametrize("formatter", [id, reformat, pytest.param(real_formatters, marks=needs_prettier)])
def test_unedited_copies_go_however_they_were_formatted(old, formatter):
    formatter(old)
    old.commit()
    old.run("sync", "--check")
    assert old.run("init", "--yes").stderr == ""
    assert names_in(old, "agent/extractor") == ["config.yaml"]
    assert old.git("ls-files", "*/README.md") == old.git("ls-files", "--deleted", "*/README.md")
    assert "0.1.0" not in old.read(GATE)
    assert "project-x" in old.read(CONFIG)
    old.commit()
    assert not [path for path in old.git("ls-files", "*.yaml").splitlines() if "$schema" in old.read(path)]
    report = json.loads(old.run("gate", "--base", "HEAD~1", "--no-sandbox", "--json").stdout)
    assert (report["lessons"], report["findings"]) == ([], [])
    assert old.run("init").output == "Nothing to change.\n"


def test_edited_copies_stay(old):
    edited = {
        "agent/extractor/judge.md": LAID_OUT["agent/extractor/judge.md"] + b"\nBe strict.\n",
        "agent/extractor/case.schema.json": b"{}\n",
        "agent/standards/README.md": b"Ask the leads first.\n",
        GATE: LAID_OUT[GATE].replace(b"ubuntu-24.04", b"self-hosted"),
    }
    old.write(edited)
    reformat(old)
    warnings = old.run("init", "--yes").stderr
    assert all(f"Kept your version of {path}" in warnings for path in edited)
    assert names_in(old, "agent/extractor") == ["case.schema.json", "config.yaml", "judge.md"]
    assert "Be strict." in old.read("agent/extractor/judge.md")
    assert "self-hosted" in old.read(GATE)
    assert "0.1.0" not in old.read(GATE)
    assert "$schema" in old.read("agent/evals/generated-txt-is-missing/case.yaml")
    assert old.run("init").output == "Nothing to change.\n"


def test_the_blank_setup_of_the_old_settings_is_filled_in_and_their_comments_stay(old):
    settings = LAID_OUT[CONFIG].replace(b"max_open: 5", b"max_open: 2")
    old.write({CONFIG: settings, "package.json": "{}", "package-lock.json": "{}"})
    old.run("init", "--yes")
    changed = set(old.read(CONFIG).splitlines()) ^ set(settings.decode().splitlines()[1:])
    assert sorted(line.split("#")[0].strip() for line in changed) == ['setup: ""', 'setup: "npm ci"']
    assert len({line.split("#")[1] for line in changed}) == 1


def test_the_release_refuses_the_upgraded_repository(old):
    old.run("init", "--yes")
    # Each of its commands reads the pointer first, and stops at a format above 1.
    assert json.loads(old.read(".claude/lessonloop.json")) == {"format": 2, "dir": "agent"}
