"""Every call to git goes through here."""

import io
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from lessonloop.core.errors import CouldNotRun, WrongUsage
from lessonloop.core.files import Changes, is_script, scratch_folder

# Set when we are started by a git hook; they would point every call at that hook's repository.
_REDIRECTS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}
# Git LFS's objects are never fetched: that needs a login which a job lacks, and a pointer serves us as well.
_ALWAYS = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", "GIT_LFS_SKIP_SMUDGE": "1"}
WITHOUT_LFS = {"process": "", "smudge": "", "clean": "", "required": "false"}
"""The settings of `filter.lfs` that turn it off."""
_REGULAR_MODES = {"100644", "100755"}
_PATIENCE = "LESSONLOOP_REMOTE_SECONDS"
_LOOKS = 10
"""How often, within the time limit, a slow git is looked at."""

ANONYMOUS = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "lessonloop"), ("EMAIL", "lessonloop@invalid"))
}
"""The environment for a commit that names no person."""


class NoAnswer(CouldNotRun):
    """A remote or an API has been silent for too long."""

    def __init__(self, who: str, seconds: float) -> None:
        super().__init__(
            f"{who} gave no answer for {seconds:g} s.",
            f"Check your network, and that `git fetch` works without asking for a login. {_PATIENCE}"
            " sets a longer limit.",
        )


@dataclass(frozen=True)
class Blob:
    """A file in a commit, not yet read."""

    sha: str
    size: int


@dataclass(frozen=True)
class Git:
    """Runs git in one folder."""

    root: Path

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, patience: float = 0
    ) -> subprocess.CompletedProcess[bytes]:
        """Run git, and return the finished process, whatever its exit code.

        Raises `NoAnswer` once it has waited for a remote for `patience` seconds, by default the usual limit.
        """
        inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
        command = ["git", "--literal-pathspecs", *_lfs_options(), "-C", str(self.root), *args]
        is_remote, pipe = _asks_a_remote(args), subprocess.PIPE
        with ExitStack() as stack:
            traces = stack.enter_context(_traces()) if is_remote else {}
            variables = {**traces, **inherited, **_ALWAYS, **(env or {})}
            try:
                process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables)
            except FileNotFoundError:
                raise CouldNotRun("git was not found.", "Install git and put it on PATH.") from None
            return _finish(process, stdin, is_remote, patience or remote_seconds())

    def output(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """Run git, and return its raw output. Raises `CouldNotRun` if it fails."""
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise CouldNotRun(f"git {args[0]} failed: {said}", "Fix that, and run the command again.")
        return done.stdout

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """Like `output`, as text with no space around it."""
        return os.fsdecode(self.output(*args, stdin=stdin, env=env)).strip()

    def maybe(self, *args: str) -> str | None:
        """Like `run`, but None if git fails."""
        done = self.attempt(*args)
        return None if done.returncode else os.fsdecode(done.stdout).strip()

    def entries(self, *args: str) -> list[str]:
        """The NUL-separated entries that a command with `-z` prints."""
        return os.fsdecode(self.output(*args)).split("\0")[:-1]

    def commit_of(self, ref: str) -> str | None:
        return self.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def changed(self, *commits: str) -> list[str]:
        """The paths that differ between two commits, or within a span such as `base...head`."""
        despite_settings = ("--no-renames", "--ignore-submodules=none", "-O/dev/null")
        return self.entries("diff", "--name-only", *despite_settings, "-z", *commits, "--")

    def worktrees(self) -> dict[Path, str]:
        """Each work tree of this clone, the main one first, with the ref that it has checked out, if any."""
        found = {}
        for entry in self.run("worktree", "list", "--porcelain").split("\n\n"):
            fields = dict(line.partition(" ")[::2] for line in entry.split("\n"))
            found[Path(fields["worktree"])] = fields.get("branch", "")
        return found

    def blobs(self, commit: str, paths: Iterable[str] = ()) -> dict[str, Blob]:
        """The regular files of a commit at or below `paths`, unread, so that a caller can check sizes."""
        found, paths = {}, list(paths)
        self.fetch_files(commit, paths)
        for entry in self.entries("ls-tree", "-r", "-l", "-z", "--full-tree", commit, "--", *paths):
            details, path = entry.split("\t", 1)
            mode, _, sha, size = details.split()
            if mode in _REGULAR_MODES:
                found[path] = Blob(sha, int(size))
        return found

    def fetch_files(self, commit: str, paths: Iterable[str] = ()) -> None:
        """In a partial clone, get the files at or below `paths` at once. Git would fetch each on its own."""
        if not self.maybe("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"):
            return
        empty = self.run("hash-object", "-t", "tree", "--stdin")
        if (done := self.attempt("diff-tree", "-r", "--shortstat", empty, commit, "--", *paths)).returncode:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise CouldNotRun(
                f"This partial clone lacks files that are needed, and could not fetch them ({said}).",
                "Run the command again when its remote can be reached.",
            )

    def blobs_at_hand(self, commit: str) -> dict[str, Blob]:
        """Like `blobs`, but without those that a partial clone would have to fetch."""
        objects = self.run("rev-list", "--objects", "--no-walk", "--missing=print", "--quiet", commit).split()
        if not (missing := {line[1:] for line in objects}):
            return self.blobs(commit)
        entries = (
            entry.split("\t", 1) for entry in self.entries("ls-tree", "-r", "-z", "--full-tree", commit)
        )
        modes = ((path, *details.split()) for details, path in entries)
        shas = {path: sha for path, mode, _, sha in modes if mode in _REGULAR_MODES and sha not in missing}
        sizes = self.run("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(shas.values()).encode())
        return {
            path: Blob(sha, int(size)) for (path, sha), size in zip(shas.items(), sizes.split(), strict=True)
        }

    def read(self, blobs: Mapping[str, Blob]) -> dict[str, bytes]:
        """The contents of `blobs`, under the same keys."""
        wanted = "".join(f"{blob.sha}\n" for blob in blobs.values()).encode()
        stream = io.BytesIO(self.output("cat-file", "--batch", stdin=wanted))
        contents = {}
        for path, blob in blobs.items():
            stream.readline()
            contents[path] = stream.read(blob.size + 1)[:-1]
        return contents

    def files(self, commit: str, paths: Iterable[str] = ()) -> dict[str, bytes]:
        """The contents of a commit's regular files at or below `paths`."""
        return self.read(self.blobs(commit, paths))

    def commit(
        self, parents: Sequence[str], changes: Changes, message: str, env: Mapping[str, str] = ANONYMOUS
    ) -> str:
        """Commit `changes` on top of the first parent's files. No ref, index or work tree is touched."""
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            self.run("read-tree", parents[0] if parents else "--empty", env=index)
            blobs = zip(changes, self._write_blobs(list(changes.values()), Path(scratch)), strict=True)
            entries = "".join(f"{blob}\t{path}\0" for path, blob in blobs)
            self.run("update-index", "-z", "--index-info", stdin=os.fsencode(entries), env=index)
            tree = self.run("write-tree", env=index)
        options = [word for parent in parents for word in ("-p", parent)]
        return self.run("commit-tree", "--no-gpg-sign", *options, tree, stdin=message.encode(), env=env)

    def _write_blobs(self, contents: Sequence[bytes | None], scratch: Path) -> list[str]:
        """Store `contents`, and return the mode and object of each index entry. Mode 0 removes the entry."""
        files = [scratch / str(number) for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content or b"")
        names = b"".join(os.fsencode(file) + b"\n" for file in files)
        shas = self.run("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names).split()
        return [
            f"{0 if content is None else 100755 if is_script(content) else 100644} {sha}"
            for content, sha in zip(contents, shas, strict=True)
        ]


def remote_seconds() -> float:
    """How long a remote, or GitHub's API, may be silent."""
    given = os.environ.get(_PATIENCE) or "30"
    with suppress(ValueError):
        if 0 < float(given) <= 86400:
            return float(given)
    raise WrongUsage(f"{_PATIENCE} is `{given}`.", "Set it to a number of seconds up to 86400, or unset it.")


def _asks_a_remote(args: Sequence[str]) -> bool:
    while args[0] == "-c":
        args = args[2:]
    return args[0] in ("fetch", "push", "ls-remote", "clone")


@contextmanager
def _traces() -> Iterator[dict[str, str]]:
    """The variables that make git write down what arrives, keep-alives too: it shows no other sign."""
    with scratch_folder() as scratch:
        yield dict.fromkeys(("GIT_TRACE_PACKET", "GIT_TRACE_PACKFILE"), str(scratch / "trace"))


def _finish(
    process: subprocess.Popen[bytes], stdin: bytes, is_remote: bool, patience: float
) -> subprocess.CompletedProcess[bytes]:
    printed: list[bytes] = []
    # In a thread, since a stray child can hold the pipes open after git has been ended.
    talking = threading.Thread(target=lambda: printed.extend(process.communicate(stdin)), daemon=True)
    started, progress = time.monotonic(), None
    try:
        talking.start()
        talking.join(patience / _LOOKS)
        while talking.is_alive():
            from lessonloop.core.git_processes import Progress  # late, since few calls take so long

            progress = progress or Progress(process.pid, is_remote, started)
            if progress.idle_seconds() >= patience:
                raise NoAnswer("The remote", patience)
            talking.join(patience / _LOOKS)
    except BaseException:
        from lessonloop.core.git_processes import end_with_children

        if process.poll() is None:
            end_with_children(process.pid)
        raise
    return subprocess.CompletedProcess(process.args, process.returncode, *printed)


def _lfs_options() -> list[str]:
    """Turn the filter off where it is set up but its program is out of reach, as on a scheduler's PATH."""
    settings = {} if shutil.which("git-lfs") else WITHOUT_LFS
    return [word for name, value in settings.items() for word in ("-c", f"filter.lfs.{name}={value}")]


def default_branch(git: Git, remote: str) -> str | None:
    """Its tip as last fetched. A clone with no remote serves as its own."""
    if git.run("remote"):
        names = [f"refs/remotes/{remote}/{name}" for name in ("HEAD", "main", "master")]
    else:
        names = ["refs/heads/main", "refs/heads/master"]
    return next(filter(None, map(git.commit_of, names)), None)


def ignored(git: Git, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that `git add` would pass over."""
    wanted = set(paths)
    tops = sorted({path.partition("/")[0] for path in wanted})
    hidden = git.entries("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *tops)
    return sorted(wanted.intersection(hidden)) if wanted else []


def how_to_unhide(git: Git, hidden: Iterable[str]) -> str:
    """The remedy for ignored files. It says where each rule is, since that may be a global file."""
    asked = os.fsencode("\0".join(hidden))
    said = git.output("--no-literal-pathspecs", "check-ignore", "-zv", "--stdin", stdin=asked)
    fields = os.fsdecode(said).split("\0")
    rules = {f"`{fields[at + 2]}` ({fields[at]}:{fields[at + 1]})" for at in range(0, len(fields) - 1, 4)}
    return (
        f"Delete or narrow the rule {' and '.join(sorted(rules))}, and commit them. "
        "Of lessonloop's files, only .claude/settings.local.json is personal."
    )


def identity(git: Git) -> dict[str, str]:
    """The environment for a commit by the person running this; anonymous where git does not know them."""
    return {} if git.maybe("var", "GIT_COMMITTER_IDENT") else ANONYMOUS


def anonymous_today() -> dict[str, str]:
    """The environment for a commit that gives away no name, time zone or working hours."""
    day = f"{datetime.now(UTC):%Y-%m-%d}T00:00:00+0000"
    return {**ANONYMOUS, "GIT_AUTHOR_DATE": day, "GIT_COMMITTER_DATE": day}


def is_machine(email: str) -> bool:
    """Whether a commit's author is lessonloop or one of GitHub's bots, and so no person."""
    return email == ANONYMOUS["GIT_AUTHOR_EMAIL"] or "[bot]@" in email
