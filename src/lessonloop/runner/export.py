"""What every workspace starts from: the repository's files without lessons or cases, after `gate.setup`."""

import os
import shutil
from pathlib import Path
from shlex import join, quote

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import scratch_folder, write_files
from lessonloop.core.git import ANONYMOUS, Git, work_tree
from lessonloop.core.layout import Layout
from lessonloop.core.repo import GENERATED_FOLDERS, Repo
from lessonloop.core.terminal import progress
from lessonloop.lessons.loading import respellings
from lessonloop.lessons.registration import LOCAL_SETTINGS, SETTINGS
from lessonloop.lessons.sync import generated_paths
from lessonloop.runner.sandbox import HOME, PROJECT, Sandbox

SETUP_SECONDS = 1800

_PERSONAL = (LOCAL_SETTINGS, "CLAUDE.local.md")
# The person's own filters, hooks and line ends stay out; the fixed date lets the API cache the prompt.
_PLAIN_GIT = {
    **ANONYMOUS,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_DATE": "2020-01-01T00:00:00Z",
    "GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z",
}
# In an overlay or a copy every file has a new inode, and git would read them all again in each run.
_GIT_CONFIG = "[core]\ncheckStat = minimal\ntrustctime = false\nlogAllRefUpdates = false\n[gc]\nauto = 0\n"


def build_base(
    repo: Repo, commit: str | None, layout: Layout, setup: str, sandbox: Sandbox, base: Path
) -> Path:
    """Fill the folder `base` with a home and the exported project, run `setup` there, and return it."""
    _export(repo, commit, layout, base / PROJECT)
    # The agent's prompt quotes `git status`, and an agent may commit: neither may show the arm's lessons.
    hidden = "".join(f"/{folder}/\n" for folder in (".claude", *layout.lesson_folders))
    write_files(base / HOME, {".config/git/ignore": hidden.encode()})
    if setup.strip():
        progress("Running `gate.setup`")
        with sandbox.in_base(base) as box:
            script = f'exec env {join(_proxies())} "$(command -v bash || echo sh)" -ec {quote(setup)}'
            done = box.shell.run(script, "`gate.setup`", SETUP_SECONDS)
        if done.code:
            raise CouldNotRun(f"`gate.setup` failed ({done.ending}).", f"Correct it in {layout.config}.")
    return base


def _export(repo: Repo, commit: str | None, layout: Layout, target: Path) -> None:
    """Make `target` a new repository of one commit, with no trace of lessons or cases.

    `commit=None` is the work tree: tracked and untracked files, but not ignored ones.
    """
    target.mkdir(parents=True)
    git, hashes = Git(target), repo.git.run("rev-parse", "--show-object-format")
    git.run("init", "--template=", "--initial-branch=main", f"--object-format={hashes}", env=_PLAIN_GIT)
    with open(target / ".git" / "config", "a") as config:
        config.write(_GIT_CONFIG)
    with scratch_folder(target.parent) as objects:
        (objects / "info").mkdir()
        _borrow_objects(objects, repo.git_folder / "objects")
        tree = repo.git.run("rev-parse", f"{commit}^{{tree}}") if commit else work_tree(repo.git, objects)
        alternates = _borrow_objects(target / ".git" / "objects", objects)
        _commit_without_lessons(git, tree, layout)
        git.run("repack", "-a", "-d", "-n", "--window=0", env=_PLAIN_GIT)  # takes only what the commit holds
        alternates.unlink()
    git.run("update-index", "-q", "--refresh", env=_PLAIN_GIT)
    _load_as_on_a_mac(git)


def _load_as_on_a_mac(git: Git) -> None:
    """Copy each `claude.md` to `CLAUDE.md`, so that a case meets the text which a Mac would load."""
    for path, respelled in respellings(git.entries("ls-files", "-z")).items():
        if not os.path.lexists(git.root / respelled):
            shutil.copyfile(git.root / path, git.root / respelled, follow_symlinks=False)
            write_files(git.root / ".git" / "info", {"exclude": b"CLAUDE.md\n"})


def _borrow_objects(objects: Path, other: Path) -> Path:
    """Let the git object folder `objects` read those of `other`. Returns the file that says so."""
    alternates = objects / "info" / "alternates"
    alternates.write_bytes(os.fsencode(other) + b"\n")
    return alternates


def _commit_without_lessons(git: Git, tree: str, layout: Layout) -> None:
    git.run("read-tree", tree, env=_PLAIN_GIT)
    left_out = [layout.evals, *layout.lesson_folders, *_PERSONAL]
    paths = {
        *git.entries("ls-files", "-z", "--", *left_out),
        *generated_paths(git.files(tree, GENERATED_FOLDERS)),
    }
    listed = os.fsencode("".join(f"{path}\0" for path in paths))
    git.run("update-index", "--force-remove", "-z", "--stdin", stdin=listed, env=_PLAIN_GIT)
    commit = git.run(
        "commit-tree", "-m", "Initial commit", git.run("write-tree", env=_PLAIN_GIT), env=_PLAIN_GIT
    )
    git.run("update-ref", "HEAD", commit, env=_PLAIN_GIT)
    git.run("checkout-index", "--all", "--index", env=_PLAIN_GIT)
    # Set aside while an agent runs, which `git status` should not show. It fails where there is none.
    git.attempt("update-index", "--skip-worktree", SETTINGS, env=_PLAIN_GIT)


def _proxies() -> list[str]:
    """The proxy variables, as `name=value`, without which a network may be out of reach.

    One that holds a password is a secret, and is left out.
    """
    proxies = (name for name in os.environ if name.lower() in ("http_proxy", "https_proxy", "no_proxy"))
    return [f"{name}={os.environ[name]}" for name in proxies if "@" not in os.environ[name]]
