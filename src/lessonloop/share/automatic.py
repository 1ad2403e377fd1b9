"""Sharing by the daily run, for a person who has opted in."""

from lessonloop.core.errors import Refused
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import count
from lessonloop.share.audience import READERS, Audience, audience_of
from lessonloop.share.outgoing import Outgoing, open_outgoing


def set_automatic(enrolment: Enrolment, on: bool) -> str:
    with open_outgoing(enrolment) as outgoing:
        readers = READERS[_closed_audience(outgoing)] if on else ""
        outgoing.outbox.set_automatic(on)
    if not on:
        return "Automatic sharing is off."
    return f"The daily run now sends your counts, and each proposal with no unfamiliar word. {readers}"


def share_automatically(enrolment: Enrolment) -> str:
    """What happened, in a line."""
    with open_outgoing(enrolment) as outgoing:
        if not outgoing.outbox.automatic:
            return "Automatic sharing is off."
        _closed_audience(outgoing)  # on every run, since a repository can be made public
        proposals = outgoing.proposals()
        kept = [each for each in proposals if outgoing.is_let_through(each) or not outgoing.unfamiliar(each)]
        outgoing.send(kept, outgoing.counts(kept))
    held = len(proposals) - len(kept)
    waiting = f" Held back {held} with unfamiliar words; run `lessonloop share`." if held else ""
    return f"Sent {count(len(kept), 'proposal')} and the counts.{waiting}"


def _closed_audience(outgoing: Outgoing) -> Audience:
    audience = audience_of(outgoing.remote)
    remedy = "Share by hand, with `lessonloop share`."
    if audience == "public":
        raise Refused("Nothing is shared automatically to a public repository.", remedy)
    if audience == "unknown":
        cause = (
            "Nothing is shared automatically unless GitHub can be reached and says the repository is private."
        )
        raise Refused(cause, remedy)
    return audience
