"""What reviewers decided and how long it took, for the team's report. It names no reviewer."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Literal

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.formats import Natural, Record, decode, encode
from lessonloop.hosts.host import Gist
from lessonloop.hosts.remote import RefStore, Remote
from lessonloop.lessons.lesson import Destination

FORMAT = 2
"""Format 2 adds `gist` and `reason`, to a rejection."""

Kind = Literal["add", "edit", "escalate", "retire", "other"]
Decision = Literal["accepted", "rejected", "skipped"]


class Review(Record, kw_only=True):
    """One look that a reviewer took at a request. A request can have several."""

    format: int
    request: str
    """The request's key; empty for a failed draft that was skipped."""
    lesson: str
    destination: Destination | None
    change: Kind
    decision: Decision
    edited: bool
    seconds: Natural
    day: date
    gist: Gist | None = None
    """What was rejected, so that it stays away even if the ledger and the requests are lost."""
    reason: str = ""


def reviews_store(remote: Remote) -> RefStore:
    return RefStore(remote, "reviews")


def record_reviews(remote: Remote, reviews: Iterable[Review]) -> None:
    files = {f"{review.day}-{secrets.token_hex(6)}.json": encode(review) for review in reviews}
    reviews_store(remote).update(lambda _: files, "Review")


def read_reviews(remote: Remote) -> list[Review]:
    """Return all reviews, by day. A record that cannot be read is left out of the figures."""
    reviews = []
    for name, content in reviews_store(remote).read().items():
        with suppress(CouldNotRun):
            reviews.append(decode(name, content, Review, FORMAT))
    return reviews
