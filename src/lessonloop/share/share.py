"""`share`: the author sees what would leave, and decides."""

from typing import Literal

from lessonloop.core.errors import Refused, WrongUsage
from lessonloop.core.keys import choose
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import count, say
from lessonloop.records.proposal import Proposal
from lessonloop.share.audience import READERS, audience_of
from lessonloop.share.editing import edit_proposal
from lessonloop.share.outgoing import Outgoing, open_outgoing
from lessonloop.share.showing import show_counts, show_proposal

Mode = Literal["ask", "yes", "dry-run"]


def share(enrolment: Enrolment, mode: Mode) -> None:
    with open_outgoing(enrolment) as outgoing:
        proposals = outgoing.proposals()
        if not proposals and not outgoing.counts([]).days:
            say("Nothing to share.")
            return
        audience = audience_of(outgoing.remote)
        say(READERS[audience], bold=True, fg="red" if audience == "public" else None)
        kept = _go_through(outgoing, proposals, mode)
        counts = outgoing.counts(kept)
        show_counts(counts, in_full=mode == "dry-run")
        parts = [count(len(kept), "proposal")] * bool(kept) + ["the counts"] * bool(counts.days)
        what = " and ".join(parts) or "all"
        if mode == "dry-run":
            say(f"\nThat is {what}. Nothing was sent.")
        elif kept or counts.days:
            _confirm(f"\nSend {what}? {READERS[audience]}", mode)
            outgoing.send(kept, counts)
            say(f"Sent {what} to {outgoing.remote.name or 'the inbox'}.", fg="green")


def _go_through(outgoing: Outgoing, proposals: list[Proposal], mode: Mode) -> list[Proposal]:
    kept = []
    for place, proposal in enumerate(proposals, 1):
        say(f"\n{place} of {len(proposals)}, seen in {count(len(proposal.sessions), 'session')}", bold=True)
        if outgoing.is_let_through(proposal) and mode != "dry-run":
            say(f"  You have let this text through already: {proposal.summary}")
            kept.append(proposal)
        elif decided := _decide(outgoing, proposal, mode):
            kept.append(decided)
    return kept


def _decide(outgoing: Outgoing, proposal: Proposal, mode: Mode) -> Proposal | None:
    show_proposal(outgoing.as_sent(proposal), outgoing.unfamiliar(proposal))
    if mode == "dry-run":
        return proposal
    match "keep" if mode == "yes" else _ask("keep", "edit", "drop", "later"):
        case "keep":
            outgoing.let_through(proposal)
            return proposal
        case "edit":
            edited = edit_proposal(proposal, outgoing.redactor)
            return _decide(outgoing, outgoing.outbox.edit(edited), mode)
        case "drop":
            outgoing.outbox.drop(proposal.id)
    return None


def _confirm(question: str, mode: Mode) -> None:
    if mode == "ask":
        say(question)
        if _ask("yes", "no") == "no":
            raise Refused("Nothing was sent.", "Run `lessonloop share` to be asked again.")


def _ask(*choices: str) -> str:
    if choice := choose(*choices):
        return choice
    raise WrongUsage(
        "There was no answer, so nothing was sent.", "Use a terminal, or pass --yes to send all."
    )
