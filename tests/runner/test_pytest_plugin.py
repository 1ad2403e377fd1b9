import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.runner.cases import (
    PROMPT,
    agent,
    case,
    command,
    guard,
    known_case,
    lesson,
    replay,
    repro,
    standard,
)
from tests.support.model_api import bash

FILES = {
    **guard() | replay(),
    **known_case("wrong", fix="true") | repro(lesson_id="wrong"),
    "standards/cents.md": standard()["standards/subject.md"],
    **agent(lesson_id="cents"),
    **case("subject/misspelt", reply={}),
    "evals/wrong/test_fixture.py": "raise SystemExit('a fixture was imported')",
    "tests/test_own.py": "import sys\ndef test_own(): assert 'lessonloop.core' not in sys.modules",
}


@pytest.fixture
def run_pytest(project, scratch):
    project.write(FILES)

    def run(*args, folder=""):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "lessonloop", *args]
        env = os.environ | {"TMPDIR": str(scratch), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=project.root / folder, env=env, capture_output=True, text=True)

    return run


def test_each_case_is_a_test_and_one_that_could_not_run_is_an_error(run_pytest, tmp_path):
    done = run_pytest("evals/", "--lessonloop-no-sandbox", f"--junitxml={tmp_path}/cases.xml")
    reported = {
        test.get("name"): [part.tag for part in test if part.tag != "properties"]
        for test in ElementTree.parse(tmp_path / "cases.xml").iter("testcase")
    }
    assert reported == {
        "subject": [],
        "wrong": ["failure"],
        "cents": ["error"],
        "subject/misspelt": ["error"],
    }
    assert done.returncode == 1
    for said in ("still fails", "Set ANTHROPIC_API_KEY", "Did you mean `replay`?"):
        assert said in done.stdout


def test_a_failure_shows_the_run_on_its_commit_and_says_that_the_lesson_was_never_loaded(
    run_pytest, project, model_api
):
    model_api.script(PROMPT, bash("cat README.md"))
    context = {"commit": project.git("rev-parse", "HEAD")}
    project.commit({"README.md": "# Later"} | agent(command("false"), lesson_id="cents", context=context))
    project.write(lesson("standards/cents.md", paths=["*.py"]))
    shown = run_pytest("evals/cents", "--lessonloop-no-sandbox").stdout
    for said in ("Bash: cat README.md\n  | # Shop", "The lesson was never loaded", "lessonloop run cents"):
        assert said in shown


def test_cases_are_chosen_by_keyword_from_any_folder(run_pytest):
    assert "1 passed, 3 deselected" in run_pytest("../evals", "-k", "replay", folder="tests").stdout


@pytest.mark.parametrize("args", [[], ["."]])
def test_a_bare_pytest_collects_no_case_and_loads_nothing_more(run_pytest, args):
    done = run_pytest(*args)
    assert done.stdout.splitlines()[-1].startswith("1 passed in"), done.stdout
