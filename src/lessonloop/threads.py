"""What the ledger keeps of code review: the place reached, and the proposals and repeats that it gave."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Annotated

import msgspec

from lessonloop.core.formats import Commit, Natural, Record
from lessonloop.core.terminal import count
from lessonloop.proposal import Id, Passage, Proposal

Link = tuple[Natural, Natural]
"""The number of a pull request, and that of the comment which opens one of its threads."""


def pulls_of(links: Iterable[Link]) -> int:
    """How many pull requests these threads are on."""
    return len({pull for pull, _ in links})


def seen_in(sessions: int, links: Iterable[Link]) -> str:
    """Say how many of a theme's `sessions` are real ones, and how many are pull requests."""
    pulls = pulls_of(links)
    own = [count(sessions - pulls, "session")] * (sessions > pulls or not pulls)
    return " and ".join(own + [count(pulls, "reviewed pull request")] * bool(pulls))


class Thread(Record):
    """A review thread that counted. It holds no text and no login."""

    pull: Natural
    comment: Natural
    day: date
    by_bot: bool = False
    base: Commit = ""
    """The commit that the reviewed work began from."""
    marks: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{0,1000}\Z")] = ""
    """The `comment_marks` of its first comment, by which a session that quoted it is recognised."""

    @property
    def link(self) -> Link:
        return self.pull, self.comment


class ReviewProposal(Record):
    """A proposal that came from review threads. Each of its sessions stands for a pull request."""

    proposal: Proposal
    threads: tuple[Thread, ...]


class Reviewed(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """How far the merged pull requests have been read, and what came of them."""

    since: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    """What was merged before this is done with. None before the first run."""
    read: list[Natural] = []
    """The pull requests, merged since then, that are done with too."""
    failed: list[Natural] = []
    """Those that could not be read, in the order of their last failure."""
    proposals: dict[Id, ReviewProposal] = {}
    repeats: dict[str, list[Thread]] = {}
    """By merged lesson, the threads that asked for it again."""
    last_run: Passage = ""
    """What the last run read, or why it could not, for the job's summary."""

    def add_repeat(self, lesson_id: str, thread: Thread) -> None:
        known = self.repeats.setdefault(lesson_id, [])
        if all(one.link != thread.link for one in known):
            known.append(msgspec.structs.replace(thread, marks=""))

    def take_over(self, lost: "Reviewed") -> None:
        """Add what a lost ledger knew. The place stays this one's, since reading twice doubles nothing."""
        self.proposals = lost.proposals | self.proposals
        for lesson_id, threads in lost.repeats.items():
            for thread in threads:
                self.add_repeat(lesson_id, thread)
