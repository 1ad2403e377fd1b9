import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runner.cases import lesson, settings, shell_check, standard


def passes(run):
    assert run.outcome == "pass", run.detail


def test_a_workspace_is_one_commit_with_no_trace_of_lessons_or_cases(bench):
    skill = lesson("skills/release/SKILL.md", "hidden text", name="release", description="Releasing")
    bench.project.write(skill | {"skills/release/steps.txt": "hidden text", "standards/a.md": "hidden text"})
    bench.project.run("sync")
    bench.project.commit({".claude/rules/by-hand.md": "Kept.", "CLAUDE.md": "Kept."}, "Add hidden text")
    check = (
        'test "$(git ls-files | xargs)" = ".claude/rules/by-hand.md CLAUDE.md README.md"'
        ' && test $(git rev-list --all --count) = 1 && test -z "$(git status --short --ignored)"'
        " && git fsck && ! git cat-file --batch-all-objects --batch | grep -aq 'hidden text'"
    )
    commit = bench.project.commit(shell_check(check))
    for source in (commit, None):
        with bench.open(source):
            passes(bench.arm(True))


def test_the_work_tree_is_taken_as_it_stands_and_left_untouched(bench):
    check = "grep -q edited README.md && test -e 'new ü' -a -L link -a -x run.sh -a ! -e ignored -a ! -e gone"
    bench.project.commit({".gitignore": "ignored", "gone": ""})
    bench.project.write({"README.md": "edited", "new ü": "", "ignored": "", "gone": None, "run.sh": ""})
    (bench.project.root / "run.sh").chmod(0o755)
    (bench.project.root / "link").symlink_to("nowhere")
    bench.project.write(shell_check(check))
    before = bench.project.git("status", "--short"), bench.project.git("count-objects")
    passes(bench.run())
    assert (bench.project.git("status", "--short"), bench.project.git("count-objects")) == before


def test_a_commit_is_taken_without_the_work_tree_and_the_case_need_not_be_in_it(bench):
    commit = bench.project.git("rev-parse", "HEAD")
    bench.project.write(shell_check("grep -q Shop README.md") | {"README.md": "edited"})
    with bench.open():
        bench.runner.commit = commit
        passes(bench.arm(True))


def test_a_linked_worktree_of_a_shallow_clone_is_exported(bench, tmp_path):
    bench.project.commit(standard())
    bench.project.git("clone", "--depth=1", bench.project.root.as_uri(), tmp_path / "shallow")
    bench.project.git("-C", tmp_path / "shallow", "worktree", "add", tmp_path / "linked")
    bench.project.root = tmp_path / "linked"
    passes(bench.run(shell_check("git log && test -e README.md") | {"standards/subject.md": None}))


@pytest.mark.parametrize("sandbox", [True, False])
def test_setup_runs_once_with_network_and_no_secrets_and_every_run_gets_its_results(bench, sandbox):
    bench.sandbox = sandbox
    os.environ.update(DEPLOY_TOKEN="planted", HTTP_PROXY="http://token@proxy", no_proxy="localhost")
    with socket.create_server(("127.0.0.1", 0)) as registry:
        setup = f"""
            test "$DEPLOY_TOKEN$HTTP_PROXY$no_proxy" = localhost
            : >/dev/tcp/127.0.0.1/{registry.getsockname()[1]}
            mkdir -p ~/.local/bin
            echo "echo run >>$PWD/log" >~/.local/bin/tool; chmod +x ~/.local/bin/tool
        """
        files = shell_check("tool && test $(wc -l <log) = 1", requires=["tool"])
        bench.project.write(files | settings(gate={"setup": setup}))
        with bench.open(), ThreadPoolExecutor(3) as pool:
            for run in pool.map(bench.arm, [True] * 3):
                passes(run)
        registry.setblocking(False)
        registry.accept()[0].close()
        with pytest.raises(BlockingIOError):
            registry.accept()


def test_a_failed_setup_could_not_run(bench):
    run = bench.run(shell_check("true") | settings(gate={"setup": "echo no registry; false\ntrue"}))
    assert (run.outcome, run.broken_case) == ("could-not-run", False)
    assert "`gate.setup` failed (exit 1: no registry)" in run.detail
