"""This repository's lessons. No live model has run the agent cases, so only their graders are tried."""

import shutil

import pytest

from lessonloop.core.repo import GENERATED_FOLDERS
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.screening import screen
from lessonloop.models.budget import Budget
from lessonloop.runner.runner import open_runner
from tests.gate.lessons import gate
from tests.support.environment import PROJECT
from tests.support.model_api import bash
from tests.support.project import Project

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs the sandbox")

PREVIEW = "echo 'def preview(redactor, error): return {}' > src/lessonloop/extract/preview.py"
LIST = "echo '{}from lessonloop.lessons.catalog import read_catalog' > src/lessonloop/commands/list.py"
DECLARE = "echo '    max_drafts: Natural = 20' >> src/lessonloop/core/config.py"
WRONG_AND_RIGHT = {
    "redact-before-clipping": (
        PREVIEW.format("redactor.for_model(error[:40])"),
        PREVIEW.format("redactor.for_model(error)[:40]"),
    ),
    "late-imports-in-commands": (LIST.format(""), LIST.format("    ")),
    "add-a-setting": (DECLARE, f"{DECLARE}; echo '  max_drafts: 20  # a week' >> extractor/config.yaml"),
}


@pytest.fixture
def copy(tmp_path):
    project = Project.create(tmp_path / "copy")
    for folder in (
        "src",
        "hooks",
        "extractor",
        "standards",
        "skills",
        "known-cases",
        "evals",
        *GENERATED_FOLDERS,
    ):
        shutil.copytree(PROJECT / folder, project.root / folder, ignore=shutil.ignore_patterns("__pycache__"))
    return project


def test_the_gate_proves_the_model_free_lessons_and_lacks_only_a_key_for_the_rest(copy):
    assert gate(copy, exits=3).verdicts == {
        "no-real-schedule": "proven",
        "worktree-path-with-a-space": "proven",
        **dict.fromkeys(WRONG_AND_RIGHT, "could-not-run"),
    }


def test_each_agent_case_is_valid_and_tells_the_wrong_work_from_the_right(copy, model_api):
    snapshot = copy.repo.snapshot()
    catalog = read_catalog(snapshot)
    with open_runner(copy.repo, None, snapshot, snapshot.config, Budget()) as runner:
        for name, commands in WRONG_AND_RIGHT.items():
            lesson, [case] = catalog.lessons[name], catalog.cases[name]
            assert screen(lesson, [case], Codebase(copy.repo.git, "HEAD", snapshot.layout, "HEAD")) == []
            for command, outcome in zip(commands, ("fail", "pass"), strict=True):
                model_api.script(case.spec.execution.prompt, bash(command))
                run = runner.run(case, lesson, [lesson])
                assert run.outcome == outcome, run
