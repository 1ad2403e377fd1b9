"""The team's state as one run finds it: the default branch, the lesson requests and the ledger."""

import re
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from lessonloop.core.errors import Refused
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.github.lesson_requests import for_remote
from lessonloop.github.remote import Remote
from lessonloop.github.request import LessonRequest, LessonRequests
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.propose.draft import belongs_to
from lessonloop.propose.instructions import Instruction, read_instructions
from lessonloop.propose.ledger import Ledger, read_ledger
from lessonloop.redaction.redactor import Redactor

_REFUSAL = re.compile(r"[\w-]+: (not-reproduced|does-not-help) \(")
"""The gate's verdicts on the lesson itself. Its other failures can pass with a second run or a rebase."""


@dataclass
class Team:
    remote: Remote
    requests: LessonRequests
    latest: dict[str, LessonRequest]
    """By id."""
    commit: str
    base: Snapshot
    ledger: Ledger

    @classmethod
    def find(cls, repo: Repo) -> "Team":
        here = repo.snapshot()
        remote = Remote.of(repo, here.config.share)
        requests = for_remote(remote)
        # Requests first: whatever they show as merged is then in the commit.
        found = sorted(requests.all(), key=lambda request: request.state == "open")
        commit = remote.base()
        base = repo.snapshot(commit)
        if base.layout != here.layout:
            cause = f"`{remote.default_branch}` keeps lessons in other folders than this work tree does."
            raise Refused(cause, "Merge what `lessonloop init` wrote, or pull, and run this again.")
        return cls(remote, requests, {one.id: one for one in found}, commit, base, read_ledger(remote))

    @cached_property
    def catalog(self) -> Catalog:
        return read_catalog(self.base)

    @cached_property
    def instructions(self) -> dict[str, Instruction]:
        return read_instructions(self.base, self.catalog.lessons.values())

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor.for_repo(self.remote.repo, self.base.config.redaction)

    @property
    def names_in_use(self) -> set[str]:
        own = (re.match(r"\.claude/(?:rules|skills)/([^/.]+)", path) for path in self.base.files)
        catalog = self.catalog
        return {*catalog.lessons, *catalog.cases, *catalog.broken, *self.latest, *(m[1] for m in own if m)}

    @cached_property
    def refused(self) -> dict[str, str]:
        """The gate's reason, for each open request of ours that it refused and that nobody has edited."""
        reasons = {}
        for request in self.latest.values():
            theme = self.ledger.themes.get(request.id)
            if request.state == "open" and not request.edited and theme and theme.draft:
                status = self.requests.gate(request)
                if status.state == "failed" and (notes := list(filter(_REFUSAL.match, status.notes))):
                    reasons[request.id] = f"The gate refused it. {self.redactor.for_model(notes[0])}"
        return reasons

    def withdraw_refused(self) -> None:
        while self.refused:
            name, reason = self.refused.popitem()
            self.requests.withdraw(self.latest[name], reason)
            self.latest[name] = replace(self.latest[name], state="withdrawn")

    @property
    def open_requests(self) -> list[LessonRequest]:
        return [one for one in self.latest.values() if one.state == "open" and one.id not in self.refused]

    @property
    def free_places(self) -> int:
        return self.base.config.propose.max_open - len(self.open_requests)

    def open_on(self, lessons: set[str]) -> str:
        """The branch of an open request that changes one of these lessons: a second would conflict."""
        for request in self.open_requests:
            span = f"{self.commit}...{request.head}"
            paths = self.remote.git.entries("diff", "--name-only", "--no-renames", "-z", span, "--")
            if any(belongs_to(self.base, lesson_id, path) for lesson_id in lessons for path in paths):
                return request.branch
        return ""
