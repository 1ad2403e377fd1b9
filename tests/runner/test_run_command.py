"""`lessonloop run`."""

import contextlib
import os
import shutil

import pytest

from tests.runner.cases import (
    ADVICE,
    BUILD,
    PROMPT,
    agent,
    case,
    command,
    guard,
    known_case,
    lesson,
    replay,
    repro,
    settings,
    standard,
)
from tests.support.model_api import Error, Use, bash
from tests.support.project import lessonloop

pytestmark = pytest.mark.usefixtures("scratch")

IN_CENTS = command("grep cents order.py") | {"name": "cents"}
WRITTEN = command("test -e order.py") | {"name": "written"}


@pytest.fixture(params=[[], ["--no-sandbox"]], ids=["sandbox", "no sandbox"])
def options(request):
    if not (request.param or shutil.which("bwrap")):
        pytest.skip("needs bubblewrap")
    return request.param


def test_it_shows_an_agents_run_in_either_arm_and_records_nothing(project, model_api, home, options):
    def work(request):
        return [
            "I will write it.",
            bash(f"echo {'cents' if ADVICE in request.text else 'float'} | tee order.py"),
        ]

    model_api.script(PROMPT, work, bash(r"printf 'a\033[2Jb'"))
    project.write(standard() | agent(IN_CENTS, WRITTEN) | settings(models={"agent": "claude-haiku-5-5"}))
    before = project.git("status", "--short"), project.git("for-each-ref")
    shown = project.run("run", "subject", *options).stdout
    for part in (
        f"Task: {PROMPT}\nAgent: I will write it.\nBash: echo cents | tee order.py\n  | cents\n",
        "Grader `cents`: passed",
        "The lesson was loaded.\nsubject passes with the lesson",
        "$0.0",
    ):
        assert part in shown
    assert "\033" not in shown
    shown = project.run("run", "subject", "--without", *options, exits=1).stdout
    assert "Grader `cents`: failed: exit 1\nGrader `written`: passed" in shown
    assert model_api.requests[0].body["model"] == "claude-haiku-5-5"
    assert (project.git("status", "--short"), project.git("for-each-ref")) == before
    assert not (home / "state").exists()


@pytest.mark.parametrize(
    ("files", "loading"),
    [
        (lesson("standards/subject.md", ADVICE, paths=["*.md"]), Use("Read", {"file_path": "README.md"})),
        (
            lesson("skills/subject/SKILL.md", f"{ADVICE}\n\nSee $ARGUMENTS.", description=ADVICE),
            Use("Skill", {"skill": "subject"}),
        ),
        (known_case(), bash(BUILD)),
        (guard(), bash("pip install --help")),
    ],
    ids=["paths", "skill", "known case", "guard"],
)
def test_it_says_whether_the_lesson_reached_the_model(project, model_api, files, loading):
    project.write(files | agent())
    assert "The lesson was never loaded" in project.run("run", "subject", "--no-sandbox").stdout
    model_api.script(PROMPT, loading)
    assert "The lesson was loaded." in project.run("run", "subject", "--no-sandbox").stdout


def test_a_quiet_case_is_right_not_to_load_its_lesson(project, model_api):
    project.write(guard() | agent(tags=["quiet"]))
    assert "stayed unloaded, as it should" in project.run("run", "subject", "--no-sandbox").stdout


def test_a_run_that_broke_off_shows_how_far_it_got(project, model_api):
    model_api.script(PROMPT, bash("echo $((6 * 7))"), Error(400))
    project.write(standard() | agent())
    done = project.run("run", "subject", "--no-sandbox", exits=3)
    assert "  | 42" in done.stdout
    assert "subject could not run" in done.stderr


def test_a_repro_case_shows_each_commands_output_and_quotes_the_telling_line(project, options):
    stack = "".join(f"    at f{number} (/app/lib.js:{number}:1)\n" for number in range(40))
    project.write(known_case(error="Cannot find module", fix="touch schema.txt") | repro())
    failure = f"Error: Cannot find module 'schema'\n{stack}"
    project.write({"error.txt": failure, "build.sh": "test -e schema.txt || { cat error.txt; exit 2; }"})
    shown = project.run("run", "subject", "--without", *options, exits=1).stdout
    assert f"$ {BUILD} (exit 2)\n  | Error: Cannot find module 'schema'\n  |     at f0" in shown
    assert "fails (exit 2: Error: Cannot find module 'schema'), and no lesson" in shown
    assert "$ touch schema.txt (exit 0)" in project.run("run", "subject", *options).stdout


def test_a_case_is_named_by_its_id_or_a_path(project):
    project.write(guard() | replay() | replay(blocks="pip install more", lesson_id="subject/more"))
    for name in ("subject", "evals/subject/", "evals/subject/case.yaml", "hooks/guards/subject.md"):
        assert "Bash (blocked): pip install requests" in project.run("run", name).stdout
    for name in ("subject/more", "evals/subject/more", project.root / "evals/subject/more/case.yaml"):
        assert "pip install more" in project.run("run", name).stdout
    with contextlib.chdir(project.root / "evals/subject/more"):
        assert "subject/more fails without" in lessonloop("run", ".", "--without", exits=1).stdout


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["subjcet"], 2, "Did you mean `subject`?"),
        (["subject/other"], 2, "Did you mean `subject`?"),
        (["/"], 2, "Give a lesson's id"),
        (["bare"], 2, "has no case. Run `lessonloop new guard bare`"),
        (["orphan"], 2, "has no lesson"),
        (["typo"], 1, "evals/typo/case.yaml:1: unknown key"),
        (["subject", "--keep", "kept"], 2, "no workspace"),
    ],
)
def test_what_cannot_be_run_is_explained(project, arguments, code, said):
    project.write(guard() | replay() | guard("bare") | replay(lesson_id="orphan") | case("typo", reply={}))
    assert said in project.run("run", *arguments, exits=code).stderr


def test_the_workspace_is_kept_with_its_links_as_links_and_never_over_files(
    project, model_api, tmp_path, options
):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/key").write_text("mine")
    model_api.script(PROMPT, bash(f"echo cents >order.py; ln -s {tmp_path}/private out; mkfifo pipe"))
    project.write(standard() | agent(IN_CENTS))
    kept = tmp_path / "a" / "kept"
    assert f"Kept the workspace in {kept}" in project.run("run", "subject", "--keep", kept, *options).stdout
    assert sorted(os.listdir(kept)) == [".git", "README.md", "order.py", "out"]
    assert (kept / "out").is_symlink()
    for taken in (kept, kept / "order.py"):
        assert "not an empty folder" in project.run("run", "subject", "--keep", taken, exits=2).stderr
    assert len(model_api.requests) == 2


def test_a_workspace_that_became_a_link_is_not_followed(project, model_api, tmp_path, options):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/key").write_text("mine")
    swap = f"cd ..; mv project moved; ln -s {tmp_path}/private project"
    project.write(standard() | agent(command(swap)))
    project.run("run", "subject", "--keep", tmp_path / "kept", *options)
    assert os.listdir(tmp_path / "kept") == []


def test_new_names_the_command(project):
    assert (
        "`lessonloop run cents/more --without`"
        in project.run("new", "standard", "cents", "--case", "more").stdout
    )
