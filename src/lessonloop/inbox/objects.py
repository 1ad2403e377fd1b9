"""The top level of many untrusted commits, in a fixed number of git calls.

Nothing is checked out or walked into, and sizes are known before anything is read.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from lessonloop.core.git import Blob, Git

MAX_TREE_BYTES = 512 * 1024


@dataclass(frozen=True)
class Entry:
    name: str
    blob: Blob | None
    """None for a folder, a link or a submodule."""


def top_levels(git: Git, commits: Mapping[str, str]) -> dict[str, list[Entry]]:
    """The entries of each commit, by its key. What is no commit, or lists too much, is left out."""
    trees = _sizes(git, [f"{commit}^{{commit}}^{{tree}}" for commit in commits.values()], "tree")
    small = {
        key: tree for key, tree in zip(commits, trees, strict=True) if tree and tree.size <= MAX_TREE_BYTES
    }
    listed = {key: parse_tree(content, len(small[key].sha) // 2) for key, content in git.read(small).items()}
    wanted = list({sha for entries in listed.values() for _, sha in entries if sha})
    blobs = dict(zip(wanted, _sizes(git, wanted, "blob"), strict=True))
    return {key: [Entry(name, blobs.get(sha)) for name, sha in entries] for key, entries in listed.items()}


def _sizes(git: Git, names: list[str], kind: str) -> list[Blob | None]:
    answers = git.run("cat-file", "--batch-check", stdin="".join(f"{name}\n" for name in names).encode())
    rows = (line.split() for line in answers.splitlines())
    return [Blob(row[0], int(row[2])) if row[1] == kind else None for row in rows]


def parse_tree(tree: bytes, hash_bytes: int) -> list[tuple[str, str]]:
    """Each entry's name, with its object if it is a regular file."""
    entry = re.compile(rb"(\d{1,6}) ([^\0]*)\0(.{%d})" % hash_bytes, re.DOTALL)
    entries, place = [], 0
    while found := entry.match(tree, place):
        entries.append((found[2].decode(errors="replace"), found[3].hex() if found[1][:3] == b"100" else ""))
        place = found.end()
    return entries
