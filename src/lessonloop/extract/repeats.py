"""Records that a merged lesson's mistake was made again, and how a known case or a guard fared then."""

from collections.abc import Iterable
from contextlib import suppress

from lessonloop.core.errors import CouldNotRun
from lessonloop.extract.extraction import Extraction
from lessonloop.store.moments import StoredMoment


def record_repeat(
    extraction: Extraction, lesson_id: str, stored: StoredMoment, sessions: Iterable[str], *, by_model: bool
) -> None:
    """`by_model` says that only a model saw the likeness, so that no hook can have."""
    if stored.kind == "flow":
        return
    if stored.moment.thread:
        extraction.repeated_in_review.append((lesson_id, stored.moment))
        return
    if stored.kind == "review" and _job_reads_review(extraction):  # it would count there a second time
        return
    lesson = extraction.lessons.get(lesson_id)
    for session in sessions:
        extraction.proposals.add_repeats(lesson_id, [session])
        if lesson and lesson.destination in ("known-case", "guard"):
            is_recalled = lesson.destination == "known-case" and not by_model
            extraction.sessions.add_lesson_event(lesson_id, session, _outcome(stored, is_recalled))


def _job_reads_review(extraction: Extraction) -> bool:
    from lessonloop.hosts.github_api import GitHubClient  # late, since it brings an HTTP client

    config = extraction.snapshot.config
    with suppress(CouldNotRun):
        return config.propose.review_comments and bool(
            GitHubClient.for_repo(extraction.repo, config.share.remote)
        )
    return False


def _outcome(stored: StoredMoment, is_recalled: bool) -> str:
    moment = stored.moment
    if moment.kind in ("discovery", "memory"):
        return "mention"
    if not is_recalled:  # a person had to step in, or the call got past the pattern
        return "missed"
    return "cure" if moment.kind == "detour" or (moment.ending and moment.ending.passed) else "failure"
