import json
import os
import re
import subprocess
import sys
import zipfile
from importlib.metadata import distribution
from typing import get_args

import jsonschema
import pytest
import yaml

from lessonloop.core import shipped
from lessonloop.core.files import read_files
from lessonloop.core.layout import Layout
from lessonloop.core.manifest import MANIFEST
from lessonloop.core.state import Enrolment
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.instructions import NOTE_SKILL_PATH, is_bundled
from lessonloop.lessons.registration import hook_command
from lessonloop.models.kinds import Family
from lessonloop.setup.owned import checksum
from lessonloop.setup.package import find_package
from tests.support.hooks import NO_PIP, call
from tests.support.project import Project

WORKFLOW = ".github/lessonloop/action.yml"
REPLAY = "replay:\n  blocks: [{tool: Bash, input: {command: pip}}]\n  allows: [{tool: Bash, input: {}}]\n"


def files(project):
    return read_files(project.root, [name for name in os.listdir(project.root) if name != ".git"])


def source_in(project):
    return yaml.safe_load(project.read(WORKFLOW))["runs"]["steps"][0]["env"]["LESSONLOOP_SOURCE"]


def test_lays_out_a_repository_and_a_second_run_changes_nothing(project):
    project.run("init", "--yes")
    first = files(project)
    assert {path.split("/")[0] for path in first} == {"hooks", "extractor", ".claude", ".github", "README.md"}
    assert read_catalog(project.repo.snapshot()) == Catalog()
    assert is_bundled(NOTE_SKILL_PATH, first[NOTE_SKILL_PATH])
    project.run("sync", "--check")
    assert project.run("init").output == "Nothing to change.\n"
    assert files(project) == first


def test_changes_nothing_without_consent(project):
    assert "--yes" in project.run("init", exits=2).stderr
    assert list(files(project)) == ["README.md"]


def test_keeps_what_is_there(project):
    own = {
        "AGENTS.md": b"Be brief.\n",
        "extractor/config.yaml": b"# ours\ngate: {strict: true}\n",
        "hooks/guards/no-pip.md": NO_PIP.encode(),
        "evals/no-pip/case.yaml": REPLAY.encode(),
        ".github/workflows/ci.yml": b"on: push\n",
    }
    settings = '{\n\t"permissions": {"deny": ["Bash(rm *)"]}'
    project.write({**own, ".claude/settings.json": (settings + "\n}\n").encode()})
    project.run("init", "--yes")
    assert own.items() <= files(project).items()
    assert project.read(".claude/settings.json").startswith(settings)
    assert not [path for path in files(project) if path.endswith("CLAUDE.md")]


def test_unreadable_settings_stop_it_before_any_write(project):
    project.write({".claude/settings.json": '{\n"a": 1,\n// b\n}'})
    assert ".claude/settings.json:3" in project.run("init", "--yes", exits=1).stderr
    assert len(files(project)) == 2


@pytest.mark.parametrize(
    "path", ["hooks/useCart.ts", "hooks/guard.py", "standards/iso.md", "evals/a/data.json", "skills"]
)
def test_it_nests_itself_where_a_folder_is_taken_and_says_so(project, path):
    project.write({path: "Theirs.\n"})
    assert f"`{path.split('/')[0]}`" in project.run("init", "--yes", "--dir", ".", exits=1).stderr
    said = project.run("init", "--yes").stdout.splitlines()[0]
    assert f"`{path.split('/')[0]}`" in said
    assert "`lessons/`" in said
    assert project.read(path) == "Theirs.\n"
    assert project.repo.snapshot().layout == Layout("lessons")


def test_it_nests_in_no_folder_of_the_teams(project):
    project.write({"Skills/a.cs": "", "lessons/one.md": "# One\n", "lessons-2": ""})
    project.run("init", "--yes")
    assert project.repo.snapshot().layout == Layout("lessons-3")


@pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")
def test_nested_folders_work_and_are_remembered(project):
    project.run("init", "--yes", "--dir", "./lessons/")
    project.write({"lessons/hooks/guards/no-pip.md": NO_PIP})
    project.run("sync")
    command = json.loads(project.read(".claude/settings.json"))["hooks"]["PreToolUse"][0]["hooks"][0][
        "command"
    ]
    assert command == hook_command("guard", Layout("lessons"))
    environment = os.environ | {"CLAUDE_PROJECT_DIR": str(project.root)}
    assert b'"deny"' in subprocess.check_output(
        command, shell=True, input=call("pip install a"), env=environment
    )
    assert "Nothing to change" in project.run("init").stdout
    assert "`lessons`" in project.run("init", "--dir", "other", exits=1).stderr


@pytest.mark.parametrize(
    "folder", ["../out", "/tmp/x", "a b", "$(x)", ".GIT/x", ".claude", ".claude/rules/x"]
)
def test_an_unsafe_dir_is_refused(project, folder):
    project.run("init", "--yes", "--dir", folder, exits=2)


def test_upgrades_unedited_files_and_keeps_edited_ones(project):
    project.run("init", "--yes")
    fresh, source = files(project), source_in(project)
    old_wheel = ".github/lessonloop/old/lessonloop-0.0.1-py3-none-any.whl"
    older = {"hooks/guard.py": b"old\n", "hooks/recall.py": b"old\n", old_wheel: b"\0", source: None}
    manifest = json.loads(fresh[MANIFEST]) | {"version": "0.1.9"}
    manifest["files"] |= {path: checksum(path, content) for path, content in older.items() if content}
    project.write({**older, MANIFEST: json.dumps(manifest)})
    edited = {"hooks/recall.py": b"mine\n", WORKFLOW: fresh[WORKFLOW] + b"# mine\n"}
    project.write(edited | {"hooks/guard.py": b"old\r\n"})
    project.write({WORKFLOW: edited[WORKFLOW].replace(source.encode(), old_wheel.encode())})

    warnings = project.run("init", "--yes").stderr

    assert files(project) == fresh | edited
    assert [line.split()[4] for line in warnings.splitlines()] == ["hooks/recall.py."]


def test_a_run_that_stops_part_way_is_finished_by_the_next(project, tmp_path):
    project.run("init", "--yes")
    for number, path in enumerate(["extractor/config.yaml", "hooks/recall.py", WORKFLOW, MANIFEST]):
        other = Project.create(tmp_path / str(number))
        obstacle = other.root / path
        obstacle.mkdir(parents=True)
        other.run("init", "--yes", exits=3)
        obstacle.rmdir()
        other.run("init", "--yes")
        assert files(other) == files(project)


@pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")
def test_the_note_skills_command_passes_any_words_on_as_text(project):
    project.run("init", "--yes")
    Enrolment.create(project.repo)
    words = 'Don\'t run `touch a` or "$(touch b)" here.'
    lines = project.read(NOTE_SKILL_PATH).split("```")[1].splitlines()
    subprocess.run("\n".join([lines[1], words, *lines[3:]]), shell=True, cwd=project.root, check=True)
    assert "noted already" in project.run("note", words).stdout


def test_warns_of_files_that_git_would_hide(project):
    project.write({".gitignore": "*.pyc\n.claude/\n"})
    said = project.run("init", "--yes").output.splitlines()
    assert "  .claude/settings.json" in said
    assert "the rule `.claude/` (.gitignore:2)," in said[-1]


def test_the_wheel_is_committed_whole_whatever_the_repositorys_rules(project):
    project.git("config", "filter.lfs.clean", "git hash-object --stdin")
    project.write({".gitignore": "*.whl\n", ".gitattributes": "* text eol=lf\n*.whl filter=lfs\n"})
    project.run("init", "--yes")
    project.commit()
    wheel = source_in(project)
    assert project.repo.git.files("HEAD", [wheel]) == {wheel: (project.root / wheel).read_bytes()}


def test_editors_find_schemas_that_accept_good_files_and_refuse_a_misspelt_key(project):
    project.run("init", "--yes", "--dir", "lessons")
    project.run("new", "guard", "a")
    assert "$schema" not in project.read("lessons/evals/a/case.yaml")
    project.run("init", "--yes", "--copy", "schemas")
    project.run("new", "guard", "a", "--case", "b")
    assert project.run("init").output == "Nothing to change.\n"
    for path in ("lessons/extractor/config.yaml", "lessons/evals/a/case.yaml", "lessons/evals/a/b/case.yaml"):
        link = project.read(path).splitlines()[0].removeprefix("# yaml-language-server: $schema=")
        schema = json.loads((project.root / path).parent.joinpath(link).read_bytes())
        content = yaml.safe_load(project.read(path))
        jsonschema.validate(content, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(content | {"gatte": {}}, schema)


def test_the_vendored_wheel_is_the_whole_program_and_rebuilds_itself(project, tmp_path):
    project.run("init", "--yes")
    with zipfile.ZipFile(project.root / source_in(project)) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site/lessonloop/shipped/hooks/guard.py").read_bytes() == shipped.read(
        "hooks/guard.py"
    )
    (tmp_path / "site/lessonloop/shipped/extractor/extra.md").write_text("Only in the wheel.")
    other = Project.create(tmp_path / "other")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    init = [sys.executable, "-m", "lessonloop", "init", "--yes"]
    subprocess.run([*init, "--copy=extra"], cwd=other.root, env=environment, check=True, capture_output=True)
    assert other.read("extractor/extra.md") == "Only in the wheel."

    # That build has this one's version number, and may be the newer.
    before = files(other)
    assert "init --upgrade" in other.run("init", "--yes", exits=1).stderr
    assert files(other) == before

    (tmp_path / "site/lessonloop/shipped/extractor/extra.md").unlink()
    subprocess.run([*init, "--upgrade"], cwd=other.root, env=environment, check=True, capture_output=True)
    assert files(other) == files(project)


@pytest.mark.parametrize(
    ("url", "is_used"),
    [
        ("https://github.com/team/shop", True),
        ("https://github.com/team/private", False),
        ("https://someone:word@github.com/team/shop", False),
        ("ssh://git@github.com/team/shop", False),
        ("file:///home/dev/lessonloop", False),
    ],
)
def test_a_git_url_is_used_only_if_a_runner_can_read_it(project, tmp_path, monkeypatch, url, is_used):
    project.git("config", f"url.{tmp_path.as_uri()}/.insteadOf", "https://github.com/team/")
    info = tmp_path / "site" / f"lessonloop-{distribution('lessonloop').version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(distribution("lessonloop").read_text("METADATA"), encoding="utf-8")
    (info / "direct_url.json").write_text(json.dumps({"url": url, "vcs_info": {"commit_id": "a" * 40}}))
    monkeypatch.syspath_prepend(tmp_path / "site")
    source = find_package(project.repo)
    assert source.requirement == (f"git+{url}@{'a' * 40}" if is_used else next(iter(source.files)))


@pytest.mark.parametrize("credentials", get_args(Family))
def test_the_diff_is_at_most_20_files_and_400_lines(project, credentials):
    project.commit({"package.json": "{}", "pnpm-lock.yaml": "lockfileVersion: '9.0'\n"})
    project.run("init", "--yes", "--credentials", credentials)
    project.commit()
    rows = [row.split("\t") for row in project.git("show", "--numstat", "--format=").splitlines()]
    exempt = re.compile(r"hooks/\w+\.py|\.github/lessonloop/(requirements\.txt|.*\.whl)")
    lines = {path: int(added) for added, _, path in rows if not exempt.fullmatch(path)}
    assert len(rows) <= 20
    assert sum(lines.values()) <= 400, lines


def test_everything_works_without_the_lesson_folders(project, tmp_path):
    project.run("init", "--yes")
    project.commit()
    project.publish(tmp_path / "remote.git")
    for command in ("sync --check", "gate --base HEAD~1 --no-sandbox", "report --json", "adopt", "audit"):
        project.run(*command.split())
    project.run("new", "skill", "release")


def test_a_prompt_is_copied_to_be_edited_and_stays_until_it_is_deleted(project):
    project.run("init", "--yes")
    base = project.commit()
    assert "skeptic" in project.run("init", "--copy", "../x", exits=2).stderr
    project.run("init", "--yes", "--copy", "judge", "--copy", "defaults")
    assert "max_open: 5" in project.read("extractor/defaults.yaml")
    assert project.read("extractor/judge.md") == project.repo.snapshot(base).prompt("judge")
    assert project.run("init").output == "Nothing to change.\n"
    project.write({"extractor/judge.md": "Be strict.\n"})
    assert project.run("init", "--copy", "judge").output == "Nothing to change.\n"
    assert project.repo.snapshot().prompt("judge") == "Be strict.\n"
    project.write({"extractor/judge.md": None})
    project.run("init", "--yes")
    assert not (project.root / "extractor/judge.md").exists()


@pytest.mark.parametrize(
    "command", ["init --yes --upgrade", "sync", "new guard a", "adopt .claude/rules/own.md --yes"]
)
@pytest.mark.parametrize("newer", [{"version": "0.10.0"}, {"format": 3}])
def test_nothing_writes_where_a_newer_lessonloop_did(project, command, newer):
    manifest = {"format": 2, "version": "0.2.0"} | newer
    project.write({MANIFEST: json.dumps(manifest), ".claude/rules/own.md": "Be brief.\n"})
    before = files(project)
    assert "Upgrade lessonloop" in project.run(*command.split(), exits=3).stderr
    assert files(project) == before


def test_a_manifest_cannot_have_files_outside_the_work_tree_deleted(project):
    listed = {path: checksum(path, (project.root / path).read_bytes()) for path in [".git/HEAD"]}
    project.write({MANIFEST: json.dumps({"format": 2, "files": listed})})
    project.run("init", "--yes")
    assert (project.root / ".git/HEAD").exists()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# ours\n", "# ours\ngate:\n  setup: npm ci\n"),
        ("Gate:\r\n    strict: yes  # why\r\n", "Gate:\r\n    setup: npm ci\r\n    strict: yes  # why\r\n"),
        ("propose:\n  rota:\n    - 'a'\n", "propose:\n  rota:\n    - 'a'\ngate:\n  setup: npm ci\n"),
        ("gate: {setup: make}\n", None),
        ("gate:\n  setup: '' # we need none\n", None),
    ],
)
def test_setup_is_proposed_and_never_replaces_the_teams(project, before, after):
    project.write({"extractor/config.yaml": before.encode(), "package.json": "{}", "package-lock.json": "{}"})
    project.run("init", "--yes")
    assert files(project)["extractor/config.yaml"].decode() == (after or before)


def test_credentials_are_the_flags_then_the_last_choice_then_the_persons(project):
    def workflows():
        return b"".join(read_files(project.root, [".github/workflows"]).values()).decode()

    os.environ |= {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_API_KEY": "stray"}
    assert "AWS_REGION" in project.run("init", "--yes").stdout
    assert "CLAUDE_CODE_USE_BEDROCK" in workflows()
    assert "CLOUD_ML_REGION" in project.run("init", "--yes", "--credentials", "vertex").stdout
    assert "CLAUDE_CODE_USE_BEDROCK" not in workflows()
    assert project.run("init").output == "Nothing to change.\n"


@pytest.mark.parametrize("credentials", get_args(Family))
def test_the_next_steps_name_what_the_workflows_read(project, credentials):
    steps = project.run("init", "--yes", "--credentials", credentials).stdout.partition("Next:")[2]
    workflows = b"".join(read_files(project.root, [".github/workflows"]).values()).decode()
    read = set(re.findall(r"\b(?:secrets|vars)\.(\w+)", workflows))
    assert set(re.findall(r"\b[A-Z]+_[A-Z_]+\b", steps)) == read - {"LESSONLOOP_PRIVATE_NAMES"}
    assert "create and approve pull requests" in steps
    assert "`lessonloop gate`" in steps


def test_skills_are_adopted_only_when_asked_and_a_misfit_stays(project):
    skill = "---\ndescription: Cuts a release.\n---\nTag it.\n"
    project.commit({".claude/skills/release/SKILL.md": skill, ".claude/skills/odd/SKILL.md": b"Caf\xe9"})
    assert "--adopt-skills" in project.run("init", "--yes").stdout
    assert not (project.root / "skills").exists()
    assert ".claude/skills/odd" in project.run("init", "--yes", "--adopt-skills").stderr
    assert re.sub("provenance:\n(  .*\n)+", "", project.read("skills/release/SKILL.md")) == skill
    assert json.loads(project.run("gate", "--base", "HEAD", "--json").stdout)["unproven"] == ["release"]
