"""The inbox: the proposals and counts that each laptop has shared, in a ref of its own on the remote.

Anyone who can push can write there, so sizes are checked before anything is read, and a bad entry costs only
itself.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec

from lessonloop import counts, proposal
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.formats import decode, encode
from lessonloop.core.git import Blob, Git
from lessonloop.core.marks import is_one_persons
from lessonloop.core.text import clip
from lessonloop.counts import Counts
from lessonloop.hosts.remote import RefStore, Remote
from lessonloop.proposal import Proposal
from lessonloop.threads import Reviewed, Thread

_REF_PREFIX = "inbox/"
COUNTS_FILE = "counts.json"
_PROPOSAL_SUFFIX = ".proposal.json"

_MAX_TREE_BYTES = 512 * 1024
_MAX_PROPOSAL_BYTES = 256 * 1024
_MAX_COUNTS_BYTES = 8 * 1024 * 1024
_MAX_INBOX_BYTES = 32 * 1024 * 1024

_LAPTOP = re.compile(r"[0-9a-f]{16}")
_FILE_NAME = re.compile(rf"{re.escape(COUNTS_FILE)}|[a-z0-9][a-z0-9-]{{0,63}}{re.escape(_PROPOSAL_SUFFIX)}")


@dataclass(frozen=True)
class Shared:
    """A proposal in the inbox, with the laptop that shared it."""

    laptop: str
    proposal: Proposal
    person: str = ""
    """The laptop that stands for all of its author's, once the whole inbox has been read."""
    threads: tuple[Thread, ...] = ()
    """Where it came from, if that was code review and no laptop."""

    @property
    def author(self) -> str:
        return self.person or self.laptop


@dataclass(frozen=True)
class SetAside:
    """Something in the inbox that cannot be used, and why."""

    laptop: str
    name: str
    """The entry's name; empty where all of the laptop's inbox is set aside."""
    reason: str


@dataclass
class Inbox:
    """All that was read from the inbox. The counts are by laptop."""

    proposals: list[Shared] = field(default_factory=list)
    counts: dict[str, Counts] = field(default_factory=dict)
    set_aside: list[SetAside] = field(default_factory=list)

    @cached_property
    def people(self) -> dict[str, str]:
        """For each laptop, the one that stands for all of its person's.

        They have a person's mark in common, or a session, as when a new clone has read the same transcripts.
        """
        marks = {laptop: {*one.person} for laptop, one in self.counts.items() if one.person}
        for laptop, own in marks.items():
            own.update(*(day.by_session for day in self.counts[laptop].days.values()))
        for shared in self.proposals:
            marks.get(shared.laptop, set()).update(filter(is_one_persons, shared.proposal.sessions))
        people = {laptop: laptop for laptop in {*self.counts, *(one.laptop for one in self.proposals)}}
        first_with: dict[str, str] = {}
        for laptop, own in marks.items():
            same = {people[laptop], *(people[first_with.setdefault(mark, laptop)] for mark in own)}
            people |= {other: min(same) for other, person in people.items() if person in same}
        return people

    def counts_by_person(self, is_usable: Callable[[Counts], bool] = lambda _: True) -> dict[str, Counts]:
        found = defaultdict(list)
        for laptop, one in self.counts.items():
            if is_usable(one):
                found[self.people[laptop]].append(one)
        copies = Counter((one.author, one.proposal.id) for one in self.proposals)
        twice = Counter(person for (person, _), number in copies.items() for _ in range(number - 1))
        return {person: counts.added_up(own, twice[person]) for person, own in found.items()}

    def put_aside(self, laptop: str, name: str, reason: str) -> None:
        self.set_aside.append(SetAside(_printable_name(laptop), _printable_name(name), clip(reason, 200)))


@dataclass(frozen=True)
class _TreeEntry:
    name: str
    blob: Blob | None
    """Its file; None for a folder, a link or a submodule."""


def inbox_of(remote: Remote, laptop: str) -> RefStore:
    """No clone keeps a copy to put back: only its author may send it again."""
    return RefStore(remote, _REF_PREFIX + laptop, recovery=None)


def send_to_inbox(
    remote: Remote, laptop: str, proposals: Iterable[Proposal], counts: Counts | None = None
) -> str | None:
    """Push proposals and counts, and return the commit.

    Each replaces its earlier version, so sending twice doubles nothing.
    """
    files = {file_of(proposal.id): encode(proposal) for proposal in proposals}
    if counts:
        files[COUNTS_FILE] = msgspec.json.encode(counts)
    return inbox_of(remote, laptop).update(lambda _: files, "Share")


def file_of(proposal_id: str) -> str:
    return proposal_id + _PROPOSAL_SUFFIX


def read_inbox(remote: Remote) -> Inbox:
    start = f"{remote.prefix}/{_REF_PREFIX}"
    commits = {ref.removeprefix(start): commit for ref, commit in remote.refs(start).items()}
    listed = _top_levels(remote.git, commits)
    inbox = Inbox()
    wanted: dict[str, Blob] = {}
    for laptop in commits:
        if not _LAPTOP.fullmatch(laptop):
            inbox.put_aside(laptop, "", "The ref is not named after a laptop.")
        elif laptop not in listed:
            inbox.put_aside(laptop, "", "The ref is not a commit, or holds too many entries.")
        else:
            wanted |= _files_to_read(inbox, laptop, listed[laptop])
    for path, content in remote.git.read(wanted).items():
        laptop, name = path.split("/")
        try:
            _decode_into(inbox, laptop, name, content)
        except CouldNotRun as problem:
            inbox.put_aside(laptop, name, problem.cause)
    inbox.proposals = [replace(one, person=inbox.people[one.laptop]) for one in inbox.proposals]
    return inbox


def shared_by_review(reviewed: Reviewed) -> list[Shared]:
    """Return the proposals that came from code review, which stands in for a laptop."""
    return [Shared("review", one.proposal, threads=one.threads) for one in reviewed.proposals.values()]


def member_key(shared: Shared) -> str:
    """Return the key that a proposal has in `Theme.members`."""
    return f"{shared.laptop}/{shared.proposal.id}"


def parse_tree(tree: bytes, hash_bytes: int) -> list[tuple[str, str]]:
    """Return the name of each entry in a raw git tree, with its hash if it is a regular file."""
    entry = re.compile(rb"(\d{1,6}) ([^\0]*)\0(.{%d})" % hash_bytes, re.DOTALL)
    entries, place = [], 0
    while found := entry.match(tree, place):
        entries.append((found[2].decode(errors="replace"), found[3].hex() if found[1][:3] == b"100" else ""))
        place = found.end()
    return entries


def _top_levels(git: Git, commits: Mapping[str, str]) -> dict[str, list[_TreeEntry]]:
    """Return each commit's top-level entries, by key. What is no commit, or lists too much, is left out."""
    trees = _look_up(git, [f"{commit}^{{commit}}^{{tree}}" for commit in commits.values()], "tree")
    small = {
        key: tree for key, tree in zip(commits, trees, strict=True) if tree and tree.size <= _MAX_TREE_BYTES
    }
    listed = {key: parse_tree(content, len(small[key].sha) // 2) for key, content in git.read(small).items()}
    wanted = list({sha for entries in listed.values() for _, sha in entries if sha})
    blobs = dict(zip(wanted, _look_up(git, wanted, "blob"), strict=True))
    return {
        key: [_TreeEntry(name, blobs.get(sha)) for name, sha in entries] for key, entries in listed.items()
    }


def _look_up(git: Git, names: list[str], kind: str) -> list[Blob | None]:
    """Return the hash and size of each named object, without reading it; None for one of another kind."""
    answers = git.run("cat-file", "--batch-check", stdin="".join(f"{name}\n" for name in names).encode())
    rows = (line.split() for line in answers.splitlines())
    return [Blob(row[0], int(row[2])) if row[1] == kind else None for row in rows]


def _files_to_read(inbox: Inbox, laptop: str, entries: list[_TreeEntry]) -> dict[str, Blob]:
    """Return a laptop's entries that have a valid name and size, by path, and set the others aside."""
    found, room = {}, _MAX_INBOX_BYTES
    for entry in entries:
        limit = _MAX_COUNTS_BYTES if entry.name == COUNTS_FILE else _MAX_PROPOSAL_BYTES
        if not _FILE_NAME.fullmatch(entry.name):
            inbox.put_aside(laptop, entry.name, "The name is not that of a proposal.")
        elif entry.blob is None:
            inbox.put_aside(laptop, entry.name, "It is not a regular file.")
        elif entry.blob.size > limit:
            inbox.put_aside(laptop, entry.name, f"It is over the limit of {limit // 1024:,} KB.")
        elif entry.blob.size > room:
            inbox.put_aside(
                laptop, entry.name, f"Its inbox is over the limit of {_MAX_INBOX_BYTES >> 20} MB."
            )
        else:
            found[f"{laptop}/{entry.name}"] = entry.blob
            room -= entry.blob.size
    return found


def _decode_into(inbox: Inbox, laptop: str, name: str, content: bytes) -> None:
    if name == COUNTS_FILE:
        inbox.counts[laptop] = decode("It", content, Counts, counts.FORMAT)
        return
    found = decode("It", content, Proposal, proposal.FORMAT)
    if found.id + _PROPOSAL_SUFFIX != name:
        inbox.put_aside(laptop, name, "Its id is not its name.")
    elif any(_leads_outside(path) for path in found.paths):
        inbox.put_aside(laptop, name, "One of its paths leads outside the repository's files.")
    else:
        inbox.proposals.append(Shared(laptop, found))


def _leads_outside(path: str) -> bool:
    parts = path.lower().replace("\\", "/").split("/")
    return ".." in parts or ".git" in parts or bool(re.match(r"[/\\~]|[A-Za-z]:", path))


def _printable_name(name: str) -> str:
    """Make a name that a stranger chose fit to be shown in a log or a job summary."""
    return clip(re.sub(r"[^\w./-]", "?", name), 100)
