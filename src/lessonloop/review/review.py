"""`review`: the week's lessons, one key each."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from lessonloop.core.errors import Failure
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import count, say, warn
from lessonloop.github.lesson_requests import for_remote
from lessonloop.github.pull_requests import PullRequests
from lessonloop.github.remote import Remote
from lessonloop.github.request import LessonRequest
from lessonloop.inbox.reviews import record_reviews
from lessonloop.propose.unfinished import unfinished_drafts
from lessonloop.review.item import Item
from lessonloop.review.on_branches import OnBranches
from lessonloop.review.on_github import OnGitHub
from lessonloop.review.walk import Walk

DRAFTS_OFFERED = 2


def review(repo: Repo, *, sandbox: bool) -> int:
    """Returns the exit code."""
    remote = Remote.of(repo, repo.snapshot().config.share)
    requests = for_remote(remote)
    desk = OnGitHub(requests) if isinstance(requests, PullRequests) else OnBranches(requests, sandbox)
    waiting = requests.waiting()
    say(f"{count(len(waiting), 'lesson')} to review." if waiting else "No lesson waits for review.")
    walk, codes = Walk(desk, remote.base()), [0]
    try:
        for place, request in enumerate(waiting, 1):
            with _going_on(codes):
                _look_at(walk, request, f"{place} of {len(waiting)}")
        with _going_on(codes):
            _offer_drafts(walk, repo, {request.id for request in waiting})
    finally:
        with _going_on(codes):
            _sum_up(walk, remote)
    return max(*codes, desk.finish())


def _look_at(walk: Walk, request: LessonRequest, place: str) -> None:
    if walk.has_quit:
        return
    gate = walk.desk.requests.gate(request)
    if not walk.desk.settle(request, gate):
        walk.review(Item.of_request(walk.desk, walk.base, request, gate), place)


def _offer_drafts(walk: Walk, repo: Repo, seen: set[str]) -> None:
    drafts = [] if walk.has_quit else [draft for draft in unfinished_drafts(repo) if draft.id not in seen]
    for draft in drafts[:DRAFTS_OFFERED]:
        if walk.has_quit:
            return
        if len(walk.desk.requests.waiting()) >= repo.snapshot(walk.base).config.propose.max_open:
            say("\nFailed drafts wait for a free place. Run `lessonloop review` again after a merge.")
            return
        walk.review(Item.of_draft(walk.desk, walk.base, draft), "A failed draft, to finish if you have time")


def _sum_up(walk: Walk, remote: Remote) -> None:
    if decisions := Counter(each.decision for each in walk.reviews):
        tally = ", ".join(f"{number} {decision}" for decision, number in sorted(decisions.items()))
        say(f"\n{tally}; {walk.time_used}.", bold=True)
        record_reviews(remote, walk.reviews)


@contextmanager
def _going_on(codes: list[int]) -> Iterator[None]:
    """One request's trouble does not cost the reviewer the others."""
    try:
        yield
    except Failure as failure:
        warn(str(failure))
        codes.append(failure.exit_code)
