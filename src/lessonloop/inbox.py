"""The inbox: the proposals and counts that each laptop has shared, in a ref of its own on the remote.

Anyone who can push can write there, so sizes are checked before anything is read, and a bad entry costs only
itself.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from lessonloop import counts, proposal
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.formats import decode, encode
from lessonloop.core.git import Blob, Git
from lessonloop.core.text import clip
from lessonloop.counts import Counts
from lessonloop.hosts.remote import RefStore, Remote
from lessonloop.proposal import Proposal

INBOX = "inbox/"
COUNTS = "counts.json"
PROPOSAL = ".proposal.json"

MAX_TREE_BYTES = 512 * 1024

MAX_PROPOSAL_BYTES = 256 * 1024
MAX_COUNTS_BYTES = 8 * 1024 * 1024
MAX_INBOX_BYTES = 32 * 1024 * 1024

_LAPTOP = re.compile(r"[0-9a-f]{16}")
_NAME = re.compile(rf"{re.escape(COUNTS)}|[a-z0-9][a-z0-9-]{{0,63}}{re.escape(PROPOSAL)}")


def send_to_inbox(
    remote: Remote, laptop: str, proposals: Iterable[Proposal], counts: Counts | None = None
) -> None:
    """A proposal replaces the earlier one with its id, so sending twice doubles nothing."""
    files = {proposal.id + PROPOSAL: encode(proposal) for proposal in proposals}
    if counts:
        files[COUNTS] = encode(counts)
    RefStore(remote, INBOX + laptop).update(lambda _: files, "Share")


@dataclass(frozen=True)
class TreeEntry:
    name: str
    blob: Blob | None
    """None for a folder, a link or a submodule."""


def top_levels(git: Git, commits: Mapping[str, str]) -> dict[str, list[TreeEntry]]:
    """The entries of each commit, by its key. What is no commit, or lists too much, is left out."""
    trees = _sizes(git, [f"{commit}^{{commit}}^{{tree}}" for commit in commits.values()], "tree")
    small = {
        key: tree for key, tree in zip(commits, trees, strict=True) if tree and tree.size <= MAX_TREE_BYTES
    }
    listed = {key: parse_tree(content, len(small[key].sha) // 2) for key, content in git.read(small).items()}
    wanted = list({sha for entries in listed.values() for _, sha in entries if sha})
    blobs = dict(zip(wanted, _sizes(git, wanted, "blob"), strict=True))
    return {
        key: [TreeEntry(name, blobs.get(sha)) for name, sha in entries] for key, entries in listed.items()
    }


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


@dataclass(frozen=True)
class Shared:
    laptop: str
    proposal: Proposal


@dataclass(frozen=True)
class SetAside:
    laptop: str
    name: str
    """Empty where the whole inbox is set aside."""
    reason: str


@dataclass
class Inbox:
    proposals: list[Shared] = field(default_factory=list)
    counts: dict[str, Counts] = field(default_factory=dict)
    set_aside: list[SetAside] = field(default_factory=list)

    def put_aside(self, laptop: str, name: str, reason: str) -> None:
        self.set_aside.append(SetAside(_tame(laptop), _tame(name), clip(reason, 200)))


def read_inbox(remote: Remote) -> Inbox:
    start = f"{remote.prefix}/{INBOX}"
    commits = {ref.removeprefix(start): commit for ref, commit in remote.refs(start).items()}
    listed = top_levels(remote.git, commits)
    inbox = Inbox()
    wanted: dict[str, Blob] = {}
    for laptop in commits:
        if not _LAPTOP.fullmatch(laptop):
            inbox.put_aside(laptop, "", "The ref is not named after a laptop.")
        elif laptop not in listed:
            inbox.put_aside(laptop, "", "The ref is not a commit, or holds too many entries.")
        else:
            wanted |= _readable(inbox, laptop, listed[laptop])
    for path, content in remote.git.read(wanted).items():
        laptop, name = path.split("/")
        try:
            _take(inbox, laptop, name, content)
        except CouldNotRun as problem:
            inbox.put_aside(laptop, name, problem.cause)
    return inbox


def _readable(inbox: Inbox, laptop: str, entries: list[TreeEntry]) -> dict[str, Blob]:
    found, room = {}, MAX_INBOX_BYTES
    for entry in entries:
        limit = MAX_COUNTS_BYTES if entry.name == COUNTS else MAX_PROPOSAL_BYTES
        if not _NAME.fullmatch(entry.name):
            inbox.put_aside(laptop, entry.name, "The name is not that of a proposal.")
        elif entry.blob is None:
            inbox.put_aside(laptop, entry.name, "It is not a regular file.")
        elif entry.blob.size > limit:
            inbox.put_aside(laptop, entry.name, f"It is over the limit of {limit // 1024:,} KB.")
        elif entry.blob.size > room:
            inbox.put_aside(laptop, entry.name, f"Its inbox is over the limit of {MAX_INBOX_BYTES >> 20} MB.")
        else:
            found[f"{laptop}/{entry.name}"] = entry.blob
            room -= entry.blob.size
    return found


def _take(inbox: Inbox, laptop: str, name: str, content: bytes) -> None:
    if name == COUNTS:
        inbox.counts[laptop] = decode("It", content, Counts, counts.FORMAT)
        return
    found = decode("It", content, Proposal, proposal.FORMAT)
    if found.id + PROPOSAL != name:
        inbox.put_aside(laptop, name, "Its id is not its name.")
    elif any(_climbs(path) for path in found.paths):
        inbox.put_aside(laptop, name, "One of its paths leads outside the repository's files.")
    else:
        inbox.proposals.append(Shared(laptop, found))


def _climbs(path: str) -> bool:
    parts = path.lower().replace("\\", "/").split("/")
    return ".." in parts or ".git" in parts or bool(re.match(r"[/\\~]|[A-Za-z]:", path))


def _tame(name: str) -> str:
    """A stranger's name for something, fit to be shown in a log or a job summary."""
    return clip(re.sub(r"[^\w./-]", "?", name), 100)


def member_key(shared: Shared) -> str:
    return f"{shared.laptop}/{shared.proposal.id}"
