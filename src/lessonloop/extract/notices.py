"""The line that the next session starts with, when the daily run fails or proposals wait."""

from lessonloop.capture.notice import set_notice
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import count
from lessonloop.store.database import Store
from lessonloop.store.health import read_health


def update_notices(enrolment: Enrolment, store: Store) -> None:
    health = read_health(store)
    failing = f"lessonloop: the daily run is failing. {health.problem}"
    waiting = f"lessonloop: {count(health.unshared, 'proposal')} to look at. Run `lessonloop share`."
    set_notice(enrolment, "failing", failing if health.problem else None)
    set_notice(enrolment, "waiting", waiting if health.unshared else None)
