"""Takes things out of a workspace's git history, and keeps its branches, remotes and open merges."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_HASH = re.compile(rb"\b[0-9a-f]{40,64}\b")
_HEADER = re.compile(rb"(?m)^(tree|parent|object) (\w+)$")
_OPEN_OPERATIONS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD")
_MAX_STATE_BYTES = 100_000
_SUBMODULE = b"160000"
_STASH = "refs/stash"


@dataclass(frozen=True)
class GitFolder:
    """A repository, or one of its work trees."""

    program: str
    folder: Path

    def git(self, *args: str | bytes, stdin: bytes = b"", check: bool = True, **env: str) -> bytes:
        plain = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "--no-replace-objects")
        env |= {"GIT_CEILING_DIRECTORIES": str(self.folder.parent)}
        command = [self.program, "-C", str(self.folder), *plain, *args]
        done = subprocess.run(command, input=stdin, capture_output=True, env=os.environ | env)
        if done.returncode and check:
            raise SystemExit(f"git {args[0]!s} failed: {done.stderr.decode(errors='replace')}")
        return b"" if done.returncode else done.stdout

    def place(self, option: str) -> Path | None:
        found = self.git("rev-parse", option, check=False).rstrip(b"\n")
        return (self.folder / os.fsdecode(found)).resolve() if found else None

    def index(self, **env: str) -> Iterator[tuple[bytes, bytes, bytes, bytes]]:
        """The mode, object, stage and path of each entry."""
        for entry in self.git("ls-files", "-z", "--stage", stdin=b"", check=False, **env).split(b"\0")[:-1]:
            details, path = entry.split(b"\t", 1)
            mode, blob, stage = details.split()
            yield mode, blob, stage, path


@dataclass
class Purge:
    """What must go from a history."""

    paths: set[bytes] = field(default_factory=set)
    contents: Mapping[bytes, bytes] = field(default_factory=dict)
    """New contents for files, by the objects that they replace."""
    reword: Callable[[bytes], bytes] = bytes
    """Applied to each commit's message."""


def forget_deleted(program: str, start: str, own_folders: Sequence[str]) -> None:
    """Make it as if the files that the scaffold deleted had never been. `start` is the commit before it."""
    project = GitFolder(program, Path.cwd())
    if not project.place("--git-dir"):
        return
    tracked = {path for mode, _, _, path in project.index() if mode != _SUBMODULE}
    every_file = ("log", "--format=", "--name-only", "-z", "-m", "--root", "--no-renames", "--ignore-missing")
    tracked.update(project.git(*every_file, "--ignore-submodules", "HEAD", start, "--").split(b"\0"))
    deleted = {path for path in tracked if path and not (os.path.isfile(path) or os.path.islink(path))}
    purge_everywhere(project, Purge(deleted), own_folders)


def purge_everywhere(project: GitFolder, purge: Purge, own_folders: Sequence[str]) -> None:
    """Purge the project, and the remotes that the case made. Equal commits stay equal in all of them."""

    def is_own(place: Path | None) -> bool:
        # With no sandbox, a remote may be somebody's real repository.
        return bool(place and any(place.is_relative_to(Path(one).resolve()) for one in own_folders))

    urls = project.git("config", "-z", "--get-regexp", r"^remote\..*\.(push)?url$", check=False).split(b"\0")
    remotes = (os.fsdecode(url.partition(b"\n")[2]).removeprefix("file://") for url in urls if url)
    stores = [*(GitFolder(project.program, (project.folder / one).resolve()) for one in remotes), project]
    for place, store in {one.place("--git-common-dir"): one for one in stores if is_own(one.folder)}.items():
        if place and is_own(place):
            trees = [tree for tree in _work_trees(store) if is_own(tree.folder) and tree.folder.is_dir()]
            _Rewrite(store, trees, purge).run()


def _work_trees(store: GitFolder) -> Iterator[GitFolder]:
    for entry in store.git("worktree", "list", "--porcelain").split(b"\n\n"):
        if entry.startswith(b"worktree ") and not entry.rstrip().endswith(b"\nbare"):
            yield GitFolder(store.program, Path(os.fsdecode(entry.split(b"\n")[0][9:])).resolve())


class _Rewrite:
    def __init__(self, store: GitFolder, trees: Sequence[GitFolder], purge: Purge) -> None:
        self.store, self.trees, self.purge = store, trees, purge
        self.new: dict[bytes, bytes] = {}
        self.states = [place for one in (store, *trees) if (place := one.place("--git-dir"))]

    def run(self) -> None:
        store = self.store
        for blob, content in self.purge.contents.items():
            self.new[blob] = store.git("hash-object", "-w", "--stdin", stdin=content).strip()
        stashes = store.git("log", "-g", "--format=%H %gs", _STASH, "--", check=False).splitlines()
        if self.purge != Purge():
            for tree in self.trees:
                self._purge_work_tree(tree)
            roots = [*self._open_operations(), *(line.split()[0] for line in stashes)]
            for commit in store.git("rev-list", "--all", "--topo-order", "--reverse", *roots).split():
                self._rewrite("commit", commit)
            self._move_refs()
        self._drop_unreachable(stashes)

    def _purge_work_tree(self, tree: GitFolder) -> None:
        for path in self._purge_index(tree):
            if (file := tree.folder / os.fsdecode(path)).is_symlink() or file.is_file():
                file.unlink()

    def _purge_index(self, store: GitFolder, **env: str) -> list[bytes]:
        """Returns the paths that it removed."""
        changes, removed = b"", []
        for mode, blob, stage, path in store.index(**env):
            if path in self.purge.paths and mode != _SUBMODULE:
                changes += b"0 %s\t%s\0" % (blob, path)
                removed.append(path)
            elif blob in self.purge.contents:
                changes += b"%s %s %s\t%s\0" % (mode, self.new[blob], stage, path)
        if changes:
            options = ("--clear-resolve-undo", "-z", "--index-info")
            store.git("update-index", *options, stdin=changes, check=True, **env)
        return removed

    def _rewrite(self, kind: str, name: bytes) -> None:
        def replaced(found: re.Match[bytes]) -> bytes:
            is_tree = found[1] == b"tree"
            return b"%s %s" % (
                found[1],
                self._tree(found[2]) if is_tree else self.new.get(found[2], found[2]),
            )

        header, _, message = self.store.git("cat-file", kind, name).partition(b"\n\n")
        content = _HEADER.sub(replaced, header) + b"\n\n" + self.purge.reword(message)
        self.new[name] = self.store.git("hash-object", "-w", "-t", kind, "--stdin", stdin=content).strip()

    def _tree(self, tree: bytes) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            index = os.path.join(scratch, "index")
            self.store.git("read-tree", tree, GIT_INDEX_FILE=index)
            self._purge_index(self.store, GIT_INDEX_FILE=index)
            return self.store.git("write-tree", "--missing-ok", GIT_INDEX_FILE=index).strip()

    def _move_refs(self) -> None:
        listed = self.store.git("for-each-ref", "--format=%(objectname) %(objecttype) %(refname) %(symref)")
        for name, kind, ref, *is_symbolic in map(bytes.split, listed.splitlines()):
            if kind == b"tag":
                self._rewrite("tag", name)
            if not is_symbolic:
                self.store.git("update-ref", ref, self.new.get(name, name))
        # A detached HEAD, an open merge or rebase, and a hash that the scaffold noted for a grader.
        for file in (
            file for state in self.states for file in (*state.glob("*"), *state.glob("[rs]e[bq]*/*"))
        ):
            if file.is_file() and not file.is_symlink() and file.stat().st_size < _MAX_STATE_BYTES:
                old = file.read_bytes()
                new = _HASH.sub(lambda found: self.new.get(found[0], found[0]), old)
                if new != old and b"\0" not in old:
                    file.write_bytes(new)

    def _open_operations(self) -> list[bytes]:
        files = (state / name for state in self.states for name in _OPEN_OPERATIONS)
        return [name for file in files if file.is_file() for name in _HASH.findall(file.read_bytes())]

    def _drop_unreachable(self, stashes: Sequence[bytes]) -> None:
        git = self.store.git
        for state in self.states:
            for leftover in ("ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG"):
                (state / leftover).unlink(missing_ok=True)
        git("update-ref", "-d", _STASH)
        git("reflog", "expire", "--expire=now", "--expire-unreachable=now", "--all")
        for name, _, message in (line.partition(b" ") for line in reversed(stashes)):
            git("update-ref", "--create-reflog", "-m", message, _STASH, self.new.get(name, name))
        held = {b"refs/held/" + name: name for name in self._open_operations()}
        for ref, name in held.items():
            git("update-ref", ref, name)
        # A damaged repository may be the very scene of the case, so these may fail.
        if self.new or git("fsck", "--unreachable", "--connectivity-only", "--no-progress", check=False):
            git("repack", "-a", "-d", "-n", "-q", "--window=0", check=False)
            git("prune", "--expire=now", check=False)
        for ref in held:
            git("update-ref", "-d", ref)
