"""Lesson requests as pull requests on GitHub."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice, takewhile

from msgspec.structs import replace

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.schema import Record
from lessonloop.core.text import clip
from lessonloop.github.checks import gate_status
from lessonloop.github.client import GitHub
from lessonloop.github.inert import as_written, inert
from lessonloop.github.payloads import Issue, Pull, Remark
from lessonloop.github.refstore import RefStore, decode, encode
from lessonloop.github.remote import Move, Moved
from lessonloop.github.request import BRANCHES, GateStatus, LessonRequest, LessonRequests, State
from lessonloop.lessons.lesson import ID

FORMAT = 1
MAX_BODY = 65_000
FIRST_LOOK = 1000
"""Closed pull requests to look through where lessonloop has never opened one."""

_PROPOSED = re.compile(r"\s*<!-- lessonloop proposed ([0-9a-f]{40,64}) -->\s*\Z")
_CLOSING = re.compile(r"(Rejected|Withdrawn):\n(`{3,})text\n(.*)\n\2\s*", re.DOTALL)


class _History(Record):
    """The closed requests, so that a busy repository's whole past is not listed on every run."""

    format: int
    until: datetime
    requests: dict[int, LessonRequest]


@dataclass
class PullRequests(LessonRequests):
    github: GitHub
    _history: _History | None = None

    def all(self) -> list[LessonRequest]:
        # Open ones first: one that closes between the two lists is then in both, rather than in neither.
        requests = {request.number: request for request in self.waiting()}
        before = self._known().requests
        closed = self._catch_up().requests
        requests |= {n: each for n, each in closed.items() if n not in requests or each != before.get(n)}
        return [requests[number] for number in sorted(requests)]

    def waiting(self) -> list[LessonRequest]:
        pulls = [pull for pull in self.github.pages("pulls", Pull, state="open") if _is_ours(pull)]
        tips = self._tips()  # newer than the API, which lags behind a push
        requests = (_request(pull, "open") for pull in sorted(pulls, key=lambda pull: pull.number))
        return [replace(request, head=tips[request.id]) for request in requests if request.id in tips]

    def gate(self, request: LessonRequest) -> GateStatus:
        return gate_status(self.github, request)

    def ask_review(self, request: LessonRequest, login: str) -> str:
        try:
            self.github.post(f"pulls/{request.number}/requested_reviewers", reviewers=[login.lstrip("@")])
        except CouldNotRun as refusal:
            return refusal.cause
        return ""

    def fetch(self, request: LessonRequest) -> bool:
        return super().fetch(request) or self.remote.ref(f"refs/pull/{request.number}/head") == request.head

    def _create(self, lesson_id: str, branch: Move, proposed: str, title: str, body: str) -> LessonRequest:
        history = {"closed.json": encode(self._known())}
        self._store.update(
            lambda _: history, f"Open {lesson_id}", {f"refs/heads/{BRANCHES}{lesson_id}": branch}
        )
        pull = self.github.send(
            "POST",
            "pulls",
            Pull,
            head=BRANCHES + lesson_id,
            base=self.remote.default_branch,
            title=clip(title, 250),
            body=f"{clip(body, MAX_BODY)}\n\n<!-- lessonloop proposed {proposed} -->",
        )
        return _request(pull, "open")

    def _close(self, request: LessonRequest, state: State, reason: str) -> None:
        if self.remote.ref(request.ref) != request.head:
            raise Moved(request.branch)
        # The reason first, so that a closed request never lacks it.
        comment = f"{state.capitalize()}:\n{inert(clip(reason, 4000))}"
        self.github.post(f"issues/{request.number}/comments", body=comment)
        self.github.send("PATCH", f"pulls/{request.number}", Pull, state="closed")

    @property
    def _store(self) -> RefStore:
        return RefStore(self.remote, "pulls")

    def _known(self) -> _History:
        if self._history is None and (stored := self._store.read().get("closed.json")):
            self._history = decode(self._store.ref, stored, _History, FORMAT)
        return self._history or _History(FORMAT, datetime.fromtimestamp(0, UTC), {})

    def _catch_up(self) -> _History:
        known = self._known()
        listed = self.github.pages("pulls", Pull, state="closed", sort="updated", direction="desc")
        recent = takewhile(lambda pull: pull.updated_at >= known.until, listed)
        pulls = list(islice(recent, None if self._history else FIRST_LOOK))
        requests = {pull.number: self._closed(pull) for pull in pulls if _is_ours(pull)}
        until = max((pull.updated_at for pull in pulls), default=known.until)
        self._history = _History(FORMAT, until, known.requests | requests)
        return self._history

    def _closed(self, pull: Pull) -> LessonRequest:
        if pull.merged_at:
            return _request(pull, "merged")
        closer = self.github.get(f"issues/{pull.number}", Issue).closed_by
        said = self._last_words(pull, closer.login) if closer else ""
        ours = _CLOSING.fullmatch(said)
        withdrawn = (closer and closer.type == "Bot") or (ours and ours[1] == "Withdrawn")
        request = _request(pull, "withdrawn" if withdrawn else "rejected")
        return replace(request, reason=clip(as_written(ours[3]) if ours else said, 4000))

    def _last_words(self, pull: Pull, login: str) -> str:
        """Only the closer's: in a public repository, anybody can comment."""
        for path in (f"issues/{pull.number}/comments", f"pulls/{pull.number}/reviews"):
            remarks = self.github.pages(path, Remark)
            if said := [
                each.body for each in remarks if each.user and each.user.login == login and each.body
            ]:
                return said[-1].replace("\r\n", "\n").strip()
        return ""


def _is_ours(pull: Pull) -> bool:
    """A fork can name its branch as it likes, so only this repository's own count."""
    same = pull.head.repo and pull.base.repo and pull.head.repo.id == pull.base.repo.id
    return bool(same and pull.head.ref.startswith(BRANCHES) and ID.fullmatch(pull.head.ref[len(BRANCHES) :]))


def _request(pull: Pull, state: State) -> LessonRequest:
    body = (pull.body or "").replace("\r\n", "\n")
    proposed = _PROPOSED.search(body[-200:])
    return LessonRequest(
        id=pull.head.ref.removeprefix(BRANCHES),
        state=state,
        head=pull.head.sha,
        proposed=proposed[1] if proposed else pull.head.sha,
        title=pull.title,
        body=body.removesuffix(proposed[0]) if proposed else body,
        opened=pull.created_at,
        closed=pull.closed_at,
        number=pull.number,
        url=pull.html_url,
    )
