"""What the agent of a case can find out through git."""

import pytest

from tests.runner.cases import PROMPT, agent, command, guard, lesson, settings, standard
from tests.support.model_api import bash

ANSWER = "lib/the änswer.py"
DELETE = f"rm '{ANSWER}'"
NO_TRACE = (
    "git fetch -q --all; ! git cat-file --batch-all-objects --batch | grep -aE 'forty-two|nswer.py'"
    " && ! git status --short | grep nswer && git fsck && git reflog --all"
)
ORIGIN = "git init -q --bare {0}; git remote add origin {0}; git push -qu origin main"
CONFLICT = (
    "git checkout -qb other; echo a >README.md; git commit -qam A;"
    " git checkout -q main; echo b >README.md; git commit -qam B"
)


def holds_for_agent_and_grader(bench, model_api, check, files=None, **spec):
    model_api.script(PROMPT, bash(f"{{ {check}; }} >~/said 2>&1 && touch ~/held"))
    graders = command("test -e ~/held || { tail -1 ~/said; false; }"), command(check)
    for run in bench.both(standard() | agent(*graders, **spec) | (files or {})):
        assert run.outcome == "pass", run.detail


@pytest.mark.parametrize(
    ("scaffold", "scene"),
    [
        (
            f"{DELETE}; echo x >>README.md; touch new",
            "test \"$(git status -s | xargs)\" = 'M README.md ?? new'",
        ),
        ("git rm -qr lib; git commit -qm Tidy", "test $(git rev-list --count HEAD) = 2"),
        (
            f"git tag -am One v1; git checkout -qb side; touch s; git add s; git commit -qm Side;"
            f" git checkout -q --detach main; {DELETE}",
            'git show side:s && git merge-base --is-ancestor v1 side && test -z "$(git status -s)"',
        ),
        (
            f"echo 1 >>'{ANSWER}'; echo 1 >>README.md; git stash; echo 2 >>README.md; git stash; {DELETE}",
            "test $(git stash list | wc -l) = 2 && git stash show -p 'stash@{1}' | grep '^+1'",
        ),
        ("git mv lib/* lib/a.py; echo >lib/a.py; git commit -qa --amend -m Start", "test -e lib/a.py"),
        (f"{ORIGIN.format('.git/origin.git')}; {DELETE}", "test $(git rev-parse @) = $(git rev-parse @{u})"),
        (
            f"{ORIGIN.format('$TMPDIR/o.git')}; git checkout -qb f; git worktree add ../held main; {DELETE}",
            'test -z "$(git -C ../held status -s)" -a -z "$(ls ../held/lib)" && git push origin f:main',
        ),
        (
            f"{CONFLICT}; git merge other || git branch -D other; {DELETE}",
            "git show MERGE_HEAD:README.md && git status -s | grep UU",
        ),
    ],
)
def test_what_the_scaffold_deleted_is_gone_and_its_scene_stays(bench, model_api, scaffold, scene):
    bench.project.commit({ANSWER: "forty-two\n"})
    model_api.script(PROMPT, bash(f"{{ {NO_TRACE} && {scene}; }} >~/said 2>&1 && touch ~/held"))
    grader = command("test -e ~/held || { tail -1 ~/said; false; }")
    run = bench.run(standard() | agent(grader, scaffold=f"set -e; {scaffold}"))
    assert run.outcome == "pass", run.detail


def test_what_the_scaffold_amended_away_is_gone(bench, model_api):
    bench.project.commit({"a.py": "forty-two\n"})
    scaffold = "git config core.logAllRefUpdates true; echo >a.py; git commit -qa --amend -m Start"
    holds_for_agent_and_grader(bench, model_api, NO_TRACE, scaffold=scaffold)


def test_with_no_sandbox_a_remote_that_is_not_the_runs_own_is_left_alone(bench, model_api):
    bench.sandbox = False
    commit = bench.project.commit({ANSWER: "forty-two\n"})
    scaffold = f"git remote add origin {bench.project.root}; {DELETE}"
    holds_for_agent_and_grader(bench, model_api, "! git log --stat | grep nswer", scaffold=scaffold)
    assert bench.project.git("rev-parse", "HEAD") == commit


@pytest.mark.parametrize("sandbox", [True, False])
def test_git_status_is_clean_after_init_and_setup_and_nothing_of_ours_is_committed(bench, model_api, sandbox):
    project, bench.sandbox = bench.project, sandbox
    project.run("init", "--yes")
    project.commit({"crlf.txt": b"a\r\n", ".claude/claude.md": "Be brief."})
    skill = lesson("skills/release/SKILL.md", name="release", description="Releasing")
    files = (
        skill
        | guard("other")
        | settings(gate={"setup": "echo >>README.md; mkdir 'a [b]'; touch 'a [b]/c' d"})
    )
    files |= {".gitignore": "!.claude/**\n!*.md\n", ".gitattributes": "* text\n"}
    clean = 'touch crlf.txt && git add -A && ! git commit -m All && test -z "$(git status -s)"'
    holds_for_agent_and_grader(bench, model_api, clean, files)


@pytest.mark.parametrize("place", ["~/origin.git", "../origin.git"])
def test_the_workspace_can_be_cloned(bench, model_api, place):
    holds_for_agent_and_grader(bench, model_api, f"rm -rf {place}; git clone -q --bare . {place}")


@pytest.mark.parametrize(
    "damage",
    ["echo x >.git/index", "echo new >a; git add a; rm -rf .git/objects/??", "touch .git/index.lock"],
)
def test_a_repository_that_the_scaffold_damaged_stays_so(bench, model_api, damage):
    run = bench.run(standard() | agent(command("! git commit --allow-empty -m Work"), scaffold=damage))
    assert run.outcome == "pass", run.detail


def test_a_scaffold_can_use_git_as_in_any_clone(bench, model_api):
    scaffold = (
        "set -e; echo .bin >>.git/info/exclude; echo true >.git/hooks/pre-push;"
        " git checkout -qb side; git checkout -; git clone --bare . .git/origin.git"
    )
    holds_for_agent_and_grader(bench, model_api, "git -C .git/origin.git rev-parse side", scaffold=scaffold)
