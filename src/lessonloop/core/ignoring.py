"""Keeps what git ignores out of git's sight, wherever lessonloop writes."""

import contextlib
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from lessonloop.core.files import read_or_empty, write_atomically
from lessonloop.core.git import Git
from lessonloop.core.terminal import count, say

_COMMENT = b"# lessonloop keeps this out of git:\n"


def unseen(git: Git, paths: Collection[str]) -> set[str]:
    """Those of the files at `paths` that `git add` would not take: ignored, or in another repository."""
    tops = sorted({path.partition("/")[0] for path in paths})
    seen = git.entries("ls-files", "-z", "-co", "--exclude-standard", "--", *tops) if tops else []
    return set(paths).difference(seen)


def would_be_ignored(git: Git, paths: Iterable[str]) -> set[str]:
    """Those of `paths` that a rule matches, whether or not they exist or are tracked."""
    asked = os.fsencode("".join(f"./{path}\0" for path in paths))
    said = git.attempt("--no-literal-pathspecs", "check-ignore", "-z", "--no-index", "--stdin", stdin=asked)
    return {path.removeprefix("./") for path in os.fsdecode(said.stdout).split("\0")[:-1]}


def set_excluded(git_folder: Path, *, add: Iterable[str] = (), drop: Iterable[str] = ()) -> None:
    """Change our entries in the clone's own list of ignored files."""
    file = git_folder / "info" / "exclude"
    rules = before = read_or_empty(file)
    for path in drop if _COMMENT in rules else ():
        rules = rules.replace(_entry(path), b"")
    for entry in map(_entry, sorted(add)):
        if entry not in rules:
            rules += entry if rules.endswith(b"\n") or not rules else b"\n" + entry
    if rules != before:
        write_atomically(file, rules)


@contextlib.contextmanager
def keeping_ignored(git: Git, git_folder: Path, changed: Iterable[str]) -> Iterator[None]:
    """While `changed` is written: what a `.gitignore` among those files hid stays hidden."""
    folders = [posixpath.dirname(path) or "." for path in changed if posixpath.basename(path) == ".gitignore"]
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--")
    hidden = set(git.entries(*listing, *folders)) if folders else set()
    try:
        yield
    finally:
        left = {path for path in hidden if os.path.lexists(git.root / path)}
        if exposed := left and left - would_be_ignored(git, left):
            # A folder is listed too where only its files are ignored, and may get others later.
            files = {path for path in exposed if not any(_lies_in(other, path) for other in left)}
            set_excluded(git_folder, add=files)
            if files:
                what = f"{count(len(files), 'file')}, such as {min(files)}"
                say(f"Added {what}, to .git/info/exclude, since the .gitignore that hid it has changed.")


def _lies_in(path: str, folder: str) -> bool:
    return folder.endswith("/") and path != folder and path.startswith(folder)


def _entry(path: str) -> bytes:
    literal = re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))
    return _COMMENT + os.fsencode(f"/{literal}\n")
