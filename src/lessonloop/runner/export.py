"""What every workspace starts from: the repository's files without lessons or cases."""

import contextlib
import os
import shutil
from pathlib import Path

from lessonloop.core.files import write_files
from lessonloop.core.git import ANONYMOUS, WITHOUT_LFS, Git
from lessonloop.core.layout import Layout
from lessonloop.core.repo import Repo
from lessonloop.core.work_tree import object_folders, work_tree, write_alternates
from lessonloop.lessons.loading import respellings
from lessonloop.lessons.paths import LOADED_FOLDERS
from lessonloop.runner.sandbox import HOME, PROJECT
from lessonloop.runner.tree import Entries, workspace_entries

# The person's own filters, hooks and line ends stay out; the fixed date lets the API cache the prompt.
DATE = "2020-01-01T00:00:00Z"
_PLAIN_GIT = {
    **ANONYMOUS,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_DATE": DATE,
    "GIT_COMMITTER_DATE": DATE,
}
# In an overlay or a copy every file has a new inode, and git would read them all again in each run.
_GIT_CONFIG = "[core]\ncheckStat = minimal\ntrustctime = false\n[gc]\nauto = 0\n"
# A sandbox without mounts shows the system's git settings, and a workspace has pointers with no objects.
_NO_LFS = '[filter "lfs"]\n' + "".join(f"{name} = {value}\n" for name, value in WITHOUT_LFS.items())


def export(repo: Repo, commit: str | None, earlier: str | None, layout: Layout, base: Path) -> None:
    """Fill the folder `base` with a home, and a repository of one commit with no trace of lessons or cases.

    `commit=None` is the work tree: tracked and untracked files, but not ignored ones. With `earlier`, the
    code is that commit's.
    """
    with contextlib.nullcontext((repo, commit)) if commit else work_tree(repo) as (source, today):
        for each in filter(None, (today, earlier)):
            source.git.fetch_files(each)  # the new repository could not
        _export(source, today, earlier, layout, base)


def _export(repo: Repo, commit: str, earlier: str | None, layout: Layout, base: Path) -> None:
    # For a folder that has a `.gitignore` of the team's, so that a run cannot give it one.
    hidden = "".join(f"/{folder}/\n" for folder in LOADED_FOLDERS)
    write_files(base / HOME, {".config/git/ignore": hidden.encode(), ".config/git/config": _NO_LFS.encode()})
    target = base / PROJECT
    target.mkdir()
    git, hashes = Git(target), repo.git.run("rev-parse", "--show-object-format")
    git.run("init", "--template=", "--initial-branch=main", f"--object-format={hashes}", env=_PLAIN_GIT)
    with open(target / ".git" / "config", "a") as config:
        config.write(_GIT_CONFIG)
    write_files(target / ".git", {"info/exclude": b""})  # scaffolds expect what a template would make
    (target / ".git" / "hooks").mkdir()
    alternates = write_alternates(target / ".git" / "objects", object_folders(repo))
    today = repo.git.run("rev-parse", f"{commit}^{{tree}}")
    then = repo.git.run("rev-parse", f"{earlier}^{{tree}}") if earlier else None
    _check_out(git, workspace_entries(git, today, then, layout, store=True))
    # Only what the commit holds. From a partial clone, `git repack` would take the whole history.
    git.run("pack-objects", "--revs", "--window=0", ".git/objects/pack/pack", stdin=b"HEAD\n", env=_PLAIN_GIT)
    git.run("prune-packed", env=_PLAIN_GIT)
    alternates.unlink()
    git.run("update-index", "-q", "--refresh", env=_PLAIN_GIT)


def _load_as_on_a_mac(git: Git) -> None:
    """Copy each `claude.md` to `CLAUDE.md`, so that a case meets the text which a Mac would load."""
    for path, respelled in respellings(git.entries("ls-files", "-z")).items():
        if not os.path.lexists(git.root / respelled):
            shutil.copyfile(git.root / path, git.root / respelled, follow_symlinks=False)
            git.run("update-index", "--add", "--", respelled, env=_PLAIN_GIT)


def _check_out(git: Git, entries: Entries) -> None:
    listed = os.fsencode("".join(f"{details}\t{path}\0" for path, details in entries.items()))
    git.run("update-index", "-z", "--index-info", stdin=listed, env=_PLAIN_GIT)
    git.run("checkout-index", "--all", "--index", env=_PLAIN_GIT)
    _load_as_on_a_mac(git)
    if any(path.endswith(".gitattributes") for path in entries):
        # A file whose line ends defy its attributes would show as modified for ever.
        git.attempt("add", "--renormalize", ".", env=_PLAIN_GIT)
    tree = git.run("write-tree", env=_PLAIN_GIT)
    commit = git.run("commit-tree", "-m", "Initial commit", tree, env=_PLAIN_GIT)
    git.run("update-ref", "HEAD", commit, env=_PLAIN_GIT)
