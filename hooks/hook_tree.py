"""A digest of the work tree, which shows an edit whatever made it. Staging and committing leave it alone."""

import hashlib
import os
import subprocess

GIT_SECONDS = 2
MAX_READ_BYTES = 4 * 1024 * 1024


def digest(root: str) -> str:
    """Of the content of each file that git does not ignore. Empty where git cannot tell in time."""
    if not os.path.exists(f"{root}/.git"):
        return ""
    try:
        files = _staged(root)
        for path, content in _unstaged(root).items():
            files[path] = content
    except (OSError, subprocess.SubprocessError):
        return ""
    return hashlib.sha256(b"\0".join(sorted(path + sha for path, sha in files.items() if sha))).hexdigest()


def _staged(root: str) -> dict[bytes, bytes]:
    entries = (entry.partition(b"\t") for entry in _git(root, "ls-files", "-z", "--stage").split(b"\0"))
    return {path: about.split()[1] for about, _, path in entries if about.startswith(b"100")}


def _unstaged(root: str) -> dict[bytes, bytes]:
    """The name that git would give to each changed or new file's content; empty for one that is gone."""
    listed = _git(root, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
    found = dict.fromkeys(listed.split(b"\0"), b"")
    paths = [path for path in found if _is_small_file(os.path.join(os.fsencode(root), path))]
    asked = b"".join(b"./" + path + b"\n" for path in paths)
    names = _git(root, "hash-object", "--stdin-paths", stdin=asked).split() if paths else []
    return {**found, **dict(zip(paths, names))}


def _is_small_file(path: bytes) -> bool:
    is_plain = os.path.isfile(path) and not os.path.islink(path) and path.splitlines() == [path]
    return is_plain and os.path.getsize(path) <= MAX_READ_BYTES


def _git(root: str, *words: str, stdin: bytes = b"") -> bytes:
    command = ["git", "-C", root, *words]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=GIT_SECONDS, check=True).stdout
