"""The proposals behind one theme."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import get_args

from lessonloop.inbox.reading import Shared
from lessonloop.lessons.lesson import Evidence, Provenance, Trust
from lessonloop.propose.ledger import Theme, today
from lessonloop.records.proposal import Proposal


def member_key(shared: Shared) -> str:
    return f"{shared.laptop}/{shared.proposal.id}"


@dataclass(frozen=True)
class Support:
    shared: list[Shared]

    @classmethod
    def of(cls, theme: Theme, inbox: Mapping[str, Shared]) -> "Support":
        """A proposal that has expired, or has left the inbox, no longer counts."""
        found = (inbox[key] for key in theme.members if key in inbox)
        return cls([one for one in found if (one.proposal.provenance.expires or date.max) >= today()])

    @property
    def evidence(self) -> Evidence:
        sessions = {(one.laptop, mark) for one in self.shared for mark in one.proposal.sessions}
        return Evidence(sessions=len(sessions), people=len({one.laptop for one in self.shared}))

    @property
    def reports(self) -> list[Proposal]:
        """The most trusted first, and among those the most often seen."""
        return sorted(
            (one.proposal for one in self.shared),
            key=lambda proposal: (get_args(Trust).index(proposal.provenance.trust), -len(proposal.sessions)),
        )

    @property
    def needs_one_session(self) -> bool:
        return any(one.severity == "high" or one.provenance.source == "note" for one in self.reports)

    @property
    def provenance(self) -> Provenance:
        reports = self.reports
        first = reports[0].provenance
        signatures = dict.fromkeys(signature for one in reports for signature in one.provenance.signatures)
        return Provenance(first.scope, first.source, first.trust, first.expires, tuple(signatures)[:10])
