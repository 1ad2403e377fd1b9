import json
import os
import subprocess
import sys
import zipfile
from importlib.metadata import distribution

import jsonschema
import pytest
import yaml

from lessonloop.core import shipped
from lessonloop.core.files import read_files
from lessonloop.core.layout import Layout
from lessonloop.core.state import Enrolment
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.instructions import NOTE_SKILL_PATH, is_bundled
from lessonloop.lessons.registration import hook_command
from lessonloop.lessons.schemas import case_header
from lessonloop.setup.init import MANIFEST, checksum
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
    assert {path.split("/")[0] for path in first} == {
        *(
            "hooks",
            "extractor",
            "standards",
            "skills",
            "known-cases",
            "evals",
            ".claude",
            ".github",
            "README.md",
        )
    }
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
def test_a_taken_folder_is_refused_and_dir_is_the_way_out(project, path):
    project.write({path: "Theirs.\n"})
    refusal = project.run("init", "--yes", exits=1).stderr
    assert f"`{path.split('/')[0]}`" in refusal
    assert "--dir" in refusal
    project.run("init", "--yes", "--dir", "./tools/lessons/")
    assert project.read(path) == "Theirs.\n"
    assert project.repo.snapshot().layout == Layout("tools/lessons")


@pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")
def test_nested_folders_work_and_are_remembered(project):
    project.run("init", "--yes", "--dir", "lessons")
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
    manifest = json.loads(fresh[MANIFEST])
    manifest["files"] |= {path: checksum(content) for path, content in older.items() if content}
    project.write({**older, MANIFEST: json.dumps(manifest)})
    edited = {"hooks/recall.py": b"mine\n", WORKFLOW: fresh[WORKFLOW] + b"# mine\n"}
    project.write(edited | {"hooks/guard.py": b"old\r\n"})
    project.write({WORKFLOW: edited[WORKFLOW].replace(source.encode(), old_wheel.encode())})

    warnings = project.run("init", "--yes").stderr

    assert files(project) == fresh | edited
    assert [line.split()[4] for line in warnings.splitlines()] == ["hooks/recall.py."]


def test_a_run_that_stops_part_way_is_finished_by_the_next(project, tmp_path):
    project.run("init", "--yes")
    for number, path in enumerate(["evals/README.md", "hooks/recall.py", WORKFLOW, MANIFEST]):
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
    project.write(
        {
            "lessons/evals/a/b/case.yaml": case_header(Layout("lessons"), "lessons/evals/a/b/case.yaml")
            + REPLAY
        }
    )
    for path in ("lessons/extractor/config.yaml", "lessons/evals/a/b/case.yaml"):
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
    subprocess.run(init, cwd=other.root, env=environment, check=True, capture_output=True)
    assert other.read("extractor/extra.md") == "Only in the wheel."
    (tmp_path / "site/lessonloop/shipped/extractor/extra.md").unlink()
    subprocess.run(init, cwd=other.root, env=environment, check=True, capture_output=True)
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
