"""The gate in clones as people really have them, and what it leaves in them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile

import pytest

from lessonloop.core.files import scratch_folder
from lessonloop.core.work_tree import work_tree
from tests.gate.lessons import CONFIG, edit, gate, guard, known_case, merged
from tests.support.project import Project

PROVEN = {"schema": "proven"}


@pytest.fixture
def temporary(home, tmp_path, monkeypatch):
    folder = tmp_path / "temp:orary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    os.environ["TMPDIR"] = str(folder)
    return folder


def cloned(shop, root, *options):
    shop.git("config", "uploadpack.allowFilter", "true")
    shop.git("clone", *options, shop.root.as_uri(), root)
    return Project(root)


def in_git(project):
    files = (project.root / ".git").rglob("*")
    return {file: file.is_file() and file.read_bytes() for file in files}


def files_of(project):
    with work_tree(project.repo) as (repo, commit):
        return repo.git.files(commit)


@pytest.mark.parametrize("options", ["--filter=blob:none --sparse", "--filter=tree:0 --sparse", "--depth=1"])
def test_a_case_gets_the_code_that_a_partial_clone_lacks(shop, tmp_path, options):
    merged(shop, guard() | {f"tools/{n}.txt": str(n) for n in range(30)} | {"tools/make.sh": ">schema.gen"})
    clone = cloned(shop, tmp_path / "clone", *options.split())
    if "--sparse" in options:
        clone.git("sparse-checkout", "set", "--sparse-index", "api", ".claude")
    edit(shop, known_case("sh tools/make.sh"))
    shop.git("add", "--intent-to-add", ".")
    clone.write({path: shop.read(path) for path in shop.git("diff", "--name-only").split()})
    found = gate(clone, "--no-sandbox", base="origin/main")
    assert (found.verdicts, found["still_pass"], found["removed"]) == (PROVEN, ["no-pip"], [])
    assert len(list(clone.root.glob(".git/objects/pack/*.pack"))) < 15  # and not one for each file
    clone.run("run", "schema", "--no-sandbox")
    clone.git("fsck")


def test_a_partial_clone_whose_remote_is_away_says_so(shop, tmp_path):
    merged(shop, guard())
    clone = cloned(shop, tmp_path / "clone", "--filter=blob:none", "--sparse")
    clone.git("remote", "set-url", "origin", tmp_path / "away")
    assert "when its remote can be reached" in clone.run("gate", "--base", "main", exits=3).output


def test_a_commit_that_a_shallow_clone_lacks_is_no_refusal(shop, tmp_path):
    old = shop.commit()
    shop.commit()
    clone = cloned(shop, tmp_path / "clone", "--depth=1")
    files = known_case()
    files["evals/schema/case.yaml"] += f"context: {{commit: '{old}'}}\n"
    edit(clone, files)
    assert "git fetch --unshallow" in gate(clone, "--no-sandbox", exits=3).lesson["message"]


def test_what_git_cannot_add_is_left_out(shop, tmp_path, monkeypatch):
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", Project.create(tmp_path / "lib").root)
    shop.commit({"was-a-file": "x"})
    shop.git("init", "empty")
    Project.create(shop.root / ".claude/skills/cloned")
    shop.write({"was-a-file": None, "empty/notes.txt": "x", "lib/README.md": "dirty", "locked": "x"})
    os.mkfifo(shop.root / "was-a-file")
    os.mkfifo(shop.root / "pipe")
    monkeypatch.chdir(shop.root)
    with socket.create_server("socket", family=socket.AF_UNIX):
        (shop.root / "locked").chmod(0)
        edit(shop, known_case())
        assert gate(shop, "--no-sandbox").verdicts == PROVEN
        assert "empty/ (a repository of its own)" in shop.run("run", "schema", "--no-sandbox").stderr


def test_files_folders_and_links_may_take_each_others_place(shop):
    shop.commit({"a/file": "1", "b": "2", "c/file": "3", "gone": "4", ".gitignore": "hidden\n"})
    shutil.rmtree(shop.root / "a")
    (shop.root / "c").rename(shop.root / "d")
    (shop.root / "c").symlink_to("d")
    shop.write({"b": None, "gone": None, "a": "5", "hidden": "6", "new\nline": "7"})
    shop.write({"b/file": "8"})
    with work_tree(shop.repo) as (repo, commit):
        tree = repo.git.run("rev-parse", f"{commit}^{{tree}}")
    shop.git("add", "--all")
    assert tree == shop.git("write-tree")


def test_a_merge_in_progress_is_judged_as_it_would_be_committed(shop):
    shop.git("switch", "--create", "mine")
    shop.commit({"README.md": "mine"})
    shop.git("switch", "main")
    merged(shop, guard() | {"README.md": "theirs"})
    shop.git("switch", "mine")
    assert shop.repo.git.attempt("merge", "main").returncode
    assert gate(shop).verdicts == {}
    assert b"<<<<" in files_of(shop)["README.md"]


@pytest.mark.parametrize("lfs", [False, True])
def test_nothing_is_left_behind(shop, temporary, lfs):
    if lfs and not shutil.which("git-lfs"):
        pytest.skip("needs git-lfs")
    if lfs:
        shop.git("lfs", "install", "--skip-repo")
        shop.git("lfs", "track", "*.bin")
        shutil.rmtree(shop.root / ".git/hooks")
    shop.git("config", "core.splitIndex", "true")
    edit(shop, known_case() | {"data.bin": os.urandom(100_000)})
    before = in_git(shop)
    assert gate(shop, "--no-sandbox").verdicts == PROVEN
    shop.run("gate", "--base", "main", "--plan")
    shop.run("run", "schema", "--no-sandbox")
    assert (in_git(shop), list(temporary.iterdir())) == (before, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_nor_after_a_signal_while_files_are_read(shop, temporary, tmp_path, number):
    os.mkfifo(tmp_path / "begun")
    shop.git("config", "filter.slow.clean", f"echo >'{tmp_path}/begun'; exec sleep 5 >/dev/null 2>&1")
    shop.write({".gitattributes": "*.bin filter=slow\n", "data.bin": "x", CONFIG: "format: 1 # a change\n"})
    before, command = in_git(shop), [sys.executable, "-m", "lessonloop", "gate", "--base", "main"]
    with subprocess.Popen(command, cwd=shop.root, start_new_session=True) as process:
        (tmp_path / "begun").read_text()
        os.killpg(process.pid, number)
    assert (process.returncode, in_git(shop), list(temporary.iterdir())) == (3, before, [])


def test_the_next_gate_removes_what_a_killed_one_left(shop, temporary):
    (temporary / "lessonloop-demo-kept").mkdir(0o700)
    shop.git("config", "filter.end.clean", f"kill -9 $(cat '{shop.root}/.git/pid'); cat")
    shop.write({".gitattributes": "*.bin filter=end\n", "data.bin": "x"})
    line = f"echo $$ >.git/pid; exec '{sys.executable}' -m lessonloop gate --base main"
    assert subprocess.run(["sh", "-c", line], cwd=shop.root).returncode == -signal.SIGKILL
    assert len(list(temporary.iterdir())) == 2
    shop.write({".gitattributes": None})
    with scratch_folder() as in_use:
        gate(shop)
        assert sorted(temporary.iterdir()) == sorted([in_use, temporary / "lessonloop-demo-kept"])
