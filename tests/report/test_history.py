"""Merge dates and reverts, however a team uses git; and the printed commands, really run."""

import json
import os
import subprocess

import pytest

from lessonloop.core.layout import Layout
from lessonloop.report.history import read_history

CENTS = "standards/cents.md"
TEXT = "Store money as whole cents.\n" + "A float loses a cent now and then.\n" * 5
GUARD = "---\ntool: Bash\nmatch: {command: '^float '}\n---\nNo floats.\n"
CASE = {"evals/cents/case.yaml": "execution: {prompt: Go.}\ngraders: [{type: file_exists, path: done}]\n"}


def on(day):
    os.environ["GIT_COMMITTER_DATE"] = f"2026-{day}T12:00:00+0000"


def history(project, layout=""):
    found = read_history(project.repo.git, "main", Layout(layout))
    return {name: [(event.kind, f"{event.day:%m-%d}") for event in events] for name, events in found.items()}


def test_a_lesson_dates_from_its_merge_and_not_from_its_branch(project):
    project.git("switch", "-c", "lesson")
    on("03-01")
    project.commit({CENTS: TEXT})
    project.git("switch", "main")
    on("03-09")
    project.git("merge", "--no-ff", "lesson")
    on("08-01")
    project.git("revert", "--no-edit", "-m", "1", "HEAD")
    on("08-02")
    project.git("revert", "--no-edit", "HEAD")
    assert history(project) == {"cents": [("added", "03-09"), ("reverted", "08-01"), ("added", "08-02")]}


@pytest.mark.parametrize(
    ("day", "subject", "kind"),
    [
        ("03-20", "Tidy up", "reverted"),
        ("05-01", "Tidy up", "removed"),
        ("05-01", "Merge pull request #9 from acme/revert-8-lessonloop/cents", "reverted"),
        ("03-20", "Retire cents (#9)", "removed"),
        ("03-20", "Merge pull request #9 from acme/lessonloop/cents-retire", "removed"),
    ],
)
def test_a_revert_is_told_from_a_retirement(project, day, subject, kind):
    on("03-01")
    project.commit({CENTS: TEXT})
    on(day)
    project.commit({CENTS: None}, subject)
    assert history(project)["cents"][-1] == (kind, day)


def test_a_lesson_keeps_its_past_through_an_edit_a_rename_and_a_move(project):
    project.git("config", "diff.renames", "copies")
    project.git("config", "log.showSignature", "true")
    on("03-01")
    project.commit({"team/standards/größe.md": TEXT, "team/standards/README.md": "No lesson."})
    on("03-02")
    project.commit({"team/standards/größe.md": TEXT + "More."})
    on("03-03")
    project.commit({"team/standards/größe.md": None, "team/standards/cents.MD": TEXT + "More."})
    on("03-04")
    project.commit({"team/standards/cents.MD": None, "team/hooks/guards/cents.md": GUARD})
    kinds = [("added", "03-01"), ("edited", "03-02"), ("renamed", "03-03"), ("moved", "03-04")]
    assert history(project, "team") == {"cents": kinds}


def run_printed(project, purpose):
    """From a subfolder, as a person might."""
    command = json.loads(project.run("report", "--lesson", "cents", "--json").stdout)["commands"][purpose]
    assert command in project.run("report", "--lesson", "cents").stdout
    subprocess.run(command, shell=True, cwd=project.root / "src", check=True, capture_output=True)
    project.commit(message="Revert cents")
    return project.git("ls-files").split()


def test_the_printed_commands_work_and_touch_nothing_else(project):
    project.commit({CENTS: TEXT, **CASE, "src/app.py": "pass"})
    project.write({CENTS: None, "hooks/guards/cents.md": GUARD, "src/more.py": "pass"})
    project.run("sync")
    project.commit()
    others = ["README.md", "src/app.py", "src/more.py"]
    as_standard = sorted([".claude/rules/cents.md", CENTS, *CASE, *others])
    assert run_printed(project, "undo its last change") == as_standard
    assert run_printed(project, "take it out") == others
    assert run_printed(project, "bring it back") == as_standard
    kinds = [kind for kind, _ in history(project)["cents"]]
    assert kinds == ["added", "moved", "reverted", "reverted", "added"]
