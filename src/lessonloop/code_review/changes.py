"""Whether the lines of a review comment changed before its pull request was merged, and how. Git decides."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import holds_secrets
from lessonloop.core.git import Git
from lessonloop.core.shortlist import likeness
from lessonloop.core.text import head
from lessonloop.evidence.review_comments import plain_comment
from lessonloop.hosts.github_api import Pull
from lessonloop.hosts.github_threads import ReviewComment, ReviewThreads
from lessonloop.hosts.remote import Remote

_MARGIN = 3
"""How far from the commented lines a change may be. It is what a reviewer sees around them."""
_MOST_LINES, _MAX_LINE, _MAX_FILE_BYTES = 30, 300, 1 << 20
_MOST_OTHER_FILES = 2
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_COMPANIONS = [
    re.compile(rf"(?<![a-z])(?:{words})s?(?![a-z])")
    for words in (
        "test|spec",
        "migration|migrate",
        "changelog|changeset",
        "doc|documentation|readme",
        "schema",
        "locale|translation|i18n",
    )
]
"""The kinds of file that a reviewer asks for by their kind."""
_PLAIN_DIFF = ("--unified=0", "--inter-hunk-context=0", "--no-ext-diff", "--no-textconv", "--no-color")
_COMMIT = re.compile(r"[0-9a-f]{40,64}")


@dataclass(frozen=True)
class Edit:
    """Lines that gave way to others. They began at `start`, counted from 1; new ones went in before it."""

    start: int
    removed: tuple[str, ...]
    added: tuple[str, ...]

    def touches(self, first: int, last: int) -> bool:
        return self.start <= last + (not self.removed) and self.start + len(self.removed) > first - (
            not self.removed
        )


@dataclass(frozen=True)
class FollowUp:
    """What became of the lines that a comment is on."""

    path: str
    """The file as it was merged; empty if it was deleted."""
    commented: Sequence[str]
    edits: Sequence[Edit]
    elsewhere: Mapping[str, Sequence[Edit]] = field(default_factory=dict)
    """By path, the edits to other files that the comment asks for, such as a test or a migration."""


class PullCode:
    """A merged pull request's commits. A squash, a rebase or a deleted branch leaves them on no branch."""

    def __init__(self, remote: Remote, threads: ReviewThreads, pull: Pull) -> None:
        self._threads = threads
        self._remote, self._git, self._pull = remote, remote.git, pull
        self._at_hand: dict[str, bool] = {}
        self._came_after: dict[str, list[str]] = {}

    @cached_property
    def merged(self) -> str:
        """Its last commit, which GitHub keeps under a ref of its own. Empty if it cannot be had."""
        last = self._pull.head.sha
        ref = f"refs/pull/{self._pull.number}/head"
        try:
            return last if self._has(last) or self._remote.ref(ref) == last else ""
        except CouldNotRun:
            if self._remote.ref(ref) != last:
                raise
            return last

    def base_of(self, commit: str) -> str:
        """The commit that the work in `commit` began from."""
        base = self._pull.base.sha
        if not self._has(base):
            return ""
        return (self._has(commit) and self._git.maybe("merge-base", base, commit)) or base

    def change_after(self, comment: ReviewComment) -> FollowUp | None:
        """None if the code was merged as it stood, or the file must not be shown."""
        reviewed = comment.original_commit_id
        if reviewed == self._pull.head.sha or holds_secrets(comment.path) or "\0" in comment.path:
            return None
        before = self._lines(reviewed, comment.path) if self._has(reviewed) else None
        path, after = self._merged_file(comment)
        if holds_secrets(path):
            return None
        if before is None:
            return self._change_of_excerpt(comment, path, after)
        first, last = _span(comment, len(before))
        near = [
            one for one in _edits(self._git, before, after) if one.touches(first - _MARGIN, last + _MARGIN)
        ]
        edits = self._not_from_the_base(near, reviewed, comment.path, path)
        is_moved = path != comment.path and not self._left_the_base(reviewed, comment.path)
        elsewhere = {one: self._edits_since(reviewed, one) for one in self._asked_for(comment) if one != path}
        is_changed = edits or is_moved or elsewhere
        return FollowUp(path, before[first - 1 : last], edits, elsewhere) if is_changed else None

    def _asked_for(self, comment: ReviewComment) -> list[str]:
        """The files that came into the pull request after the comment, and that it names."""
        reviewed = comment.original_commit_id
        if reviewed not in self._came_after:
            then, now = (set(self._files_of(commit)) for commit in (reviewed, self.merged))
            self._came_after[reviewed] = sorted(path for path in now - then if not holds_secrets(path))
        said = plain_comment(comment.body).lower()
        named = [path for path in self._came_after[reviewed] if _is_named(path.lower(), said)]
        return sorted(named, key=lambda path: -likeness(path, f"{comment.path} {said}"))[:_MOST_OTHER_FILES]

    def _files_of(self, commit: str) -> list[str]:
        base = self.base_of(commit)
        return self._git.changed(base, commit) if base else []

    def _edits_since(self, reviewed: str, path: str) -> list[Edit]:
        before, after = (self._lines(commit, path) or [] for commit in (reviewed, self.merged))
        return self._not_from_the_base(_edits(self._git, before, after), reviewed, path, path)

    def _change_of_excerpt(self, comment: ReviewComment, path: str, after: list[str]) -> FollowUp | None:
        """GitHub drops a commit some time after a force push. The comment still has its lines."""
        before, (first, last) = _excerpt(comment), _span(comment, 0)
        commented = before[-max(1, last - first + 1) :]
        if not commented or _joined(commented) in _joined(after):
            return None
        edits = _edits(self._git, before, after)
        return FollowUp(
            path,
            commented,
            [one for one in edits if one.touches(len(before) - len(commented) + 1, len(before))],
        )

    def _not_from_the_base(self, edits: list[Edit], reviewed: str, path: str, moved_to: str) -> list[Edit]:
        """Leave out what a rebase or a merge brought in."""
        bases = [self.base_of(reviewed), self.base_of(self.merged)] if edits else []
        if len(set(bases)) < 2:
            return edits
        now = moved_to if moved_to and self._left_the_base(reviewed, path) else path
        old, new = self._lines(bases[0], path) or [], self._lines(bases[1], now) or []
        theirs = {(one.removed, one.added) for one in _edits(self._git, old, new)}
        return [one for one in edits if (one.removed, one.added) not in theirs]

    def _left_the_base(self, reviewed: str, path: str) -> bool:
        """Whether it was the base that moved or deleted the file, and not the author."""
        old, new = self.base_of(reviewed), self.base_of(self.merged)
        return old != new and self._lines(old, path) is not None and self._lines(new, path) is None

    def _merged_file(self, comment: ReviewComment) -> tuple[str, list[str]]:
        if (lines := self._lines(self.merged, comment.path)) is not None:
            return comment.path, lines
        if self._has(comment.original_commit_id):
            renames = ("diff-tree", "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status")
            listed = self._git.entries(*renames, comment.original_commit_id, self.merged)
            if path := dict(zip(listed[1::3], listed[2::3], strict=True)).get(comment.path):
                return path, self._lines(self.merged, path) or []
        return "", []

    def _lines(self, commit: str, path: str) -> list[str] | None:
        """None where there is no such file. One that is large or not text has no lines."""
        if not (blob := self._git.blobs(commit, [path]).get(path)):
            return None
        content = self._git.read({path: blob})[path] if blob.size <= _MAX_FILE_BYTES else b""
        return [] if b"\0" in content or not content else _split(content.decode(errors="replace"))

    def _has(self, commit: str) -> bool:
        if commit not in self._at_hand:
            self._at_hand[commit] = bool(_COMMIT.fullmatch(commit)) and self._fetch(commit)
        return self._at_hand[commit]

    def _fetch(self, commit: str) -> bool:
        if not self._git.commit_of(commit):
            try:
                self._remote.fetch_commit(commit)
            except CouldNotRun:
                # Git fails alike for a commit that is gone and for an outage, which the next run gets past.
                if self._threads.has_commit(commit):
                    raise
                return False
        return True


def shown(lines: Sequence[str], sign: str = "") -> Iterator[str]:
    """The first of these lines. None is cut within a word, where the redactor could miss half a secret."""
    yield from (sign + head(line.strip(), _MAX_LINE) for line in lines[:_MOST_LINES] if line.strip())


def _span(comment: ReviewComment, length: int) -> tuple[int, int]:
    """The first and last line that a comment is on, in the reviewed file."""
    if comment.subject_type == "file":
        return 1, length
    if comment.original_line and comment.side != "LEFT":
        start = comment.original_start_line if comment.start_side != "LEFT" else None
        return min(start or comment.original_line, comment.original_line), comment.original_line
    # On a removed line, whose number is the base's. The excerpt ends there.
    header = _HUNK.match(comment.diff_hunk)
    last = max(1, int(header[3]) + len(_excerpt(comment)) - 1) if header else 1
    return last, last


def _excerpt(comment: ReviewComment) -> list[str]:
    """The reviewed file's lines that GitHub shows above a comment."""
    return [line[1:] for line in _split(comment.diff_hunk)[1:] if not line.startswith(("-", "\\"))]


def _edits(git: Git, before: list[str], after: list[str]) -> list[Edit]:
    blobs = [
        git.run("hash-object", "-w", "--stdin", stdin="".join(f"{line}\n" for line in lines).encode())
        for lines in (before, after)
    ]
    edits = []
    for hunk in _HUNK.findall(git.run("diff", *_PLAIN_DIFF, *blobs)):
        old, removed, new, added = (int(number or 1) for number in hunk)
        old, new = old + (not removed), new + (not added)
        edits.append(Edit(old, (*before[old - 1 : old - 1 + removed],), (*after[new - 1 : new - 1 + added],)))
    return edits


def _is_named(path: str, said: str) -> bool:
    name = re.escape(path.rpartition("/")[2])
    return bool(re.search(rf"(?<![\w.]){name}\b", said)) or any(
        kind.search(path) and kind.search(said) for kind in _COMPANIONS
    )


def _split(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]


def _joined(lines: Sequence[str]) -> str:
    return "\n".join(["", *lines, ""])
