"""What a stranger installs: the wheel, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support.environment import PROJECT


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment in which `python -m lessonloop` is the unpacked wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(PROJECT)).build(directory=str(folder), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return {"PYTHONPATH": str(folder / "site")}


def run(installed, *args, cwd):
    done = subprocess.run(
        [sys.executable, *args],
        cwd=cwd,
        env={**os.environ, **installed},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_lays_out_our_hooks_prompts_and_workflows_and_none_of_our_lessons(installed, project):
    source = run(
        installed, "-c", "from lessonloop.core import shipped; print(shipped.ROOT)", cwd=project.root
    )
    assert source.startswith(installed["PYTHONPATH"])
    run(installed, "-m", "lessonloop", "init", "--yes", "--copy", "extract", cwd=project.root)
    for path in ("hooks/guard.py", "extractor/extract.md"):
        assert project.read(path) == (PROJECT / path).read_text(encoding="utf-8")
    assert not (project.root / "hooks/guards").exists()
    assert not (project.root / ".github/workflows/ci.yml").exists()
    run(installed, "-m", "lessonloop", "gate", "--base", "HEAD", cwd=project.root)


@pytest.mark.skipif(os.name == "nt" or not shutil.which("python3"), reason="needs a POSIX shell and python3")
def test_the_demo_shows_every_step_and_writes_only_to_its_folder(tmp_path, home):
    before = set(home.rglob("*"))
    (tmp_path / "scratch").mkdir()
    shown = run({"TMPDIR": str(tmp_path / "scratch")}, "-m", "lessonloop", "demo", cwd=home)
    began, _, rest = shown.partition("$ lessonloop extract")
    for private in (re.search(r"ghp_\w+", began)[0], re.search(r"\S+@\S+\w", began)[0]):
        assert private not in rest
    steps = [
        "<EMAIL_1>",
        "sessions: 2",
        "proven (repro)",
        "not-reproduced (repro)",
        "tells the agent",
        "codegen",
    ]
    assert re.search(".*".join(map(re.escape, steps)), rest, re.DOTALL)
    [folder] = (tmp_path / "scratch").iterdir()
    assert list(Path(re.search(r"generated files are in (\S+)\.", rest)[1]).glob("evals/*/case.yaml"))
    assert f"kept in {folder.resolve()}" in shown
    assert set(home.rglob("*")) == before
