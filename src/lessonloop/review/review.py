"""`lessonloop review`: shows each request and failed draft, and takes a decision with one key."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import click
from msgspec.structs import replace

from lessonloop.core.errors import CouldNotRun, Failure, Refused
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import ask_line, choose, count, say, warn
from lessonloop.drafting.publish import unfinished_drafts
from lessonloop.hosts import host_of
from lessonloop.hosts.host import Gist, Host, Request, RunGate
from lessonloop.hosts.remote import Remote
from lessonloop.ledger import read_ledger
from lessonloop.records import restore_records
from lessonloop.redaction.redactor import Redactor
from lessonloop.review.editing import edit, settle
from lessonloop.review.submission import Submission, show_submission
from lessonloop.reviews import FORMAT, Decision, Review, record_reviews

_DRAFTS_OFFERED = 2


@dataclass
class _Reviewer:
    """One sitting of a reviewer: it takes their decisions, and times each."""

    host: Host
    base: str
    reviews: list[Review] = field(default_factory=list)
    has_quit: bool = False
    rejections: dict[str, str] = field(default_factory=dict)
    """The reasons that still stand against requests which were opened while the ledger was lost."""
    _reason: str = ""
    _started: float = field(default_factory=time.monotonic)
    _counted: int = 0
    """Seconds that earlier submissions have taken."""

    @property
    def time_used(self) -> str:
        minutes, seconds = divmod(self._seconds(), 60)
        return f"{minutes}:{seconds:02} used"

    def review(self, submission: Submission, place: str) -> None:
        show_submission(submission, place)
        if reason := self.rejections.get(submission.id):
            warn(f"This lesson was rejected before, and its evidence has not doubled since: {reason}")
        try:
            decision = self._decide(submission, place)
        except (KeyboardInterrupt, click.Abort):
            if submission.has_unpushed_edit:
                warn(f"Your edit is kept as a commit: `git show {submission.change.head[:12]}`.")
            raise
        if decision and not self.has_quit:
            self._record(submission, decision)

    def _decide(self, submission: Submission, place: str) -> Decision | None:
        decision = None
        while not (decision or self.has_quit):
            say(f"\n({self.time_used}) ", nl=False, dim=True)
            choice = choose("accept", "edit", "case", "reject", "skip", "quit")
            try:
                decision = self._act(choice, submission, place)
            except Refused as refusal:
                warn(str(refusal))
        return decision

    def _act(self, choice: str | None, submission: Submission, place: str) -> Decision | None:
        match choice:
            case "edit" | "case":
                self._edit(submission, place, cases=choice == "case")
                return None
            case "accept":
                return self._accept(submission, place)
            case "reject":
                return self._reject(submission)
        self.has_quit = choice != "skip"
        return self._skip(submission)

    def _edit(self, submission: Submission, place: str, *, cases: bool) -> None:
        self.host.check_editable()
        submission.sign_draft(self.host)
        layout = submission.change.after.layout
        paths = submission.change.files_in(*([layout.evals] if cases else layout.lesson_folders))
        commit = edit(self.host, submission.change, paths)
        if commit == submission.change.head:
            say("Nothing was changed." if paths else "It has no such file to edit.")
            return
        submission.move_to(commit)
        show_submission(submission, place)

    def _accept(self, submission: Submission, place: str) -> Decision | None:
        if merge := submission.merge:
            self.host.check_editable()
            commit = settle(self.host, submission.change, merge)
            if commit == submission.change.head:
                return None
            submission.move_to(commit)
            if merge.to_read:  # it is no longer what they have read
                show_submission(submission, place)
                return None
        self.host.accept(submission.publish(self.host))
        return "accepted"

    def _reject(self, submission: Submission) -> Decision | None:
        reason = ask_line("Why? It is shown if the lesson comes back (leave empty to go back)")
        if not reason:
            return None
        redactor = Redactor.for_repo(submission.change.repo, submission.change.before.config)
        (reason,) = redactor.for_team([reason]).texts
        self.host.reject(submission.request or submission.publish(self.host), reason)
        self._reason = reason
        say("Rejected.")
        return "rejected"

    def _skip(self, submission: Submission) -> Decision:
        if submission.has_unpushed_edit:
            say(f"Your edit is kept on {submission.publish(self.host).branch}.")
        return "skipped"

    def _record(self, submission: Submission, decision: Decision) -> None:
        lesson, seconds = submission.change.lesson, self._seconds()
        review = Review(
            format=1,
            request=submission.request.key if submission.request else "",
            lesson=lesson.id if lesson else submission.id,
            destination=lesson.destination if lesson else None,
            change=submission.change.kind,
            decision=decision,
            edited=submission.edited,
            seconds=seconds - self._counted,
            day=datetime.now(UTC).date(),
        )
        if decision == "rejected":
            review = replace(review, format=FORMAT, gist=lesson and Gist.of(lesson), reason=self._reason)
        self.reviews.append(review)
        self._counted = seconds

    def _seconds(self) -> int:
        return round(time.monotonic() - self._started)


def review(repo: Repo, run_gate: RunGate) -> int:
    """Go through the open requests and a few failed drafts, and return the exit code."""
    remote = Remote.of(repo, repo.snapshot().config.share)
    host, codes = host_of(remote), [0]
    with _continuing_on_failure(codes):
        restore_records(remote)
    waiting = host.waiting()
    say(f"{count(len(waiting), 'lesson')} to review." if waiting else "No lesson waits for review.")
    reviewer = _Reviewer(host, remote.base())
    with suppress(CouldNotRun):  # the failed drafts need it too, and tell of it
        reviewer.rejections = read_ledger(remote).standing_rejections() if waiting else {}
    try:
        for place, request in enumerate(waiting, 1):
            with _continuing_on_failure(codes):
                _review_request(reviewer, request, f"{place} of {len(waiting)}")
        with _continuing_on_failure(codes):
            _offer_drafts(reviewer, repo, {request.id for request in waiting})
    finally:
        with _continuing_on_failure(codes):
            _sum_up(reviewer, remote)
    return max(*codes, host.finish_review(run_gate))


def _review_request(reviewer: _Reviewer, request: Request, place: str) -> None:
    if reviewer.has_quit:
        return
    gate = reviewer.host.gate(request)
    submission = Submission.of_request(reviewer.host, reviewer.base, request, gate)
    if submission.merge or not reviewer.host.resume_accepted(request, gate):
        reviewer.review(submission, place)


def _offer_drafts(reviewer: _Reviewer, repo: Repo, seen: set[str]) -> None:
    drafts = [] if reviewer.has_quit else [draft for draft in unfinished_drafts(repo) if draft.id not in seen]
    for draft in drafts[:_DRAFTS_OFFERED]:
        if reviewer.has_quit:
            return
        if len(reviewer.host.waiting()) >= repo.snapshot(reviewer.base).config.propose.max_open:
            say("\nFailed drafts wait for a free place. Run `lessonloop review` again after a merge.")
            return
        reviewer.review(
            Submission.of_draft(reviewer.host, reviewer.base, draft),
            "A failed draft, to finish if you have time",
        )


def _sum_up(reviewer: _Reviewer, remote: Remote) -> None:
    if decisions := Counter(each.decision for each in reviewer.reviews):
        tally = ", ".join(f"{number} {decision}" for decision, number in sorted(decisions.items()))
        say(f"\n{tally}; {reviewer.time_used}.", bold=True)
        record_reviews(remote, reviewer.reviews)


@contextmanager
def _continuing_on_failure(codes: list[int]) -> Iterator[None]:
    """Show a failure and add its exit code to `codes`, so that one request does not cost the others."""
    try:
        yield
    except Failure as failure:
        warn(str(failure))
        codes.append(failure.exit_code)
