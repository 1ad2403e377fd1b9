"""When numbers are enough to show, and when a difference is more than chance."""

import math

from lessonloop.report.model import Rate, Trend

MIN_SESSIONS = 10
"""For a rate per session."""
MIN_WEEKS = 4
"""With `MIN_SESSIONS` each, for a line through them."""
STANDARD_ERRORS = 2


def rate(events: int, sessions: int) -> Rate:
    return Rate(events, sessions, round(events / sessions, 4) if sessions >= MIN_SESSIONS else None)


def trend(before: Rate, after: Rate) -> Trend:
    """Were both rates the same, the events would fall to each side in proportion to its sessions."""
    if before.per_session is None or after.per_session is None:
        return "too-few"
    events = before.events + after.events
    share = after.sessions / (before.sessions + after.sessions)
    surplus = after.events - events * share
    # Half an event is taken off, since small counts move in whole steps.
    if abs(surplus) - 0.5 <= STANDARD_ERRORS * math.sqrt(events * share * (1 - share)):
        return "unclear"
    return "up" if surplus > 0 else "down"
