"""Evidence enters the ledger: proposals join themes, and repeats of merged lessons start escalations."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from typing import get_args

import msgspec

from lessonloop.core.errors import BadFile, CouldNotRun
from lessonloop.core.text import clip, one_line
from lessonloop.counts import HISTORY_DAYS, Counts
from lessonloop.drafting.naming import unused_name
from lessonloop.drafting.team import Team
from lessonloop.evidence.moment import Cost
from lessonloop.evidence.review_comments import is_copied_from, is_quoted_from
from lessonloop.inbox import Inbox, SetAside, Shared, member_key, shared_by_review
from lessonloop.ledger import Theme, today
from lessonloop.lessons.catalog import catalog_of
from lessonloop.lessons.draft import change_id
from lessonloop.lessons.lesson import Destination, Evidence, Lesson, Provenance, Standard, Trust
from lessonloop.proposal import Proposal, Severity, id_of, signature_of, stands_for_a_proposal
from lessonloop.threads import Thread, pulls_of

_REASONS_KEPT = 20
_FAILURE_SIGNATURES = 10
_FOUND_OUT = ("discovery", "detour", "failure", "review")
"""The sources of what the agent had to find out for itself."""


@dataclass(frozen=True)
class Support:
    """The shared proposals behind a theme, and what they add up to."""

    shared: list[Shared]

    @classmethod
    def of(cls, theme: Theme, inbox: Mapping[str, Shared]) -> "Support":
        """Collect a theme's proposals. One that has expired, or has left the inbox, no longer counts."""
        found = (inbox[key] for key in theme.members if key in inbox)
        return cls([one for one in found if (one.proposal.provenance.expires or date.max) >= today()])

    @property
    def evidence(self) -> Evidence:
        """A pull request counts as a session. Who reviewed it is not kept."""
        sessions = {(one.author, mark) for one in self.shared for mark in self._sessions_of(one)}
        people = {one.author for one in self.shared if not one.threads}
        return Evidence(sessions=len(sessions), people=len(people))

    @property
    def threads(self) -> list[Thread]:
        return [thread for one in self.shared for thread in one.threads]

    @property
    def is_a_bots_word(self) -> bool:
        """Whether review bots are all that speaks for it."""
        from_laptops = any(self._unfetched(one) for one in self.shared if not one.threads)
        return bool(self.threads) and all(one.by_bot for one in self.threads) and not from_laptops

    def _sessions_of(self, one: Shared) -> list[str]:
        """The sessions that count. A quote that was pasted from a thread stands for one that does not."""
        is_pasted = one.proposal.provenance.source in ("correction", "note") and any(
            is_copied_from(one.proposal.quote, thread.marks) for thread in self.threads
        )
        return self._unfetched(one)[is_pasted:]

    def _unfetched(self, one: Shared) -> list[str]:
        """Its sessions, but for those that only read a comment which is counted as a thread."""

        def is_counted(quote: str) -> bool:
            return any(is_quoted_from(quote, thread.marks) for thread in self.threads)

        quoted = one.proposal.quoted
        return [mark for mark in one.proposal.sessions if not any(map(is_counted, quoted.get(mark, ())))]

    @property
    def proposals(self) -> list[Proposal]:
        """The proposals, most trusted first, and among those the most often seen."""
        return sorted(
            (one.proposal for one in self.shared),
            key=lambda proposal: (get_args(Trust).index(proposal.provenance.trust), -len(proposal.sessions)),
        )

    @property
    def cost(self) -> Cost:
        """What the misses cost. A session that two proposals share counts once, at the larger share."""
        dearest: dict[tuple[str, str], Proposal] = {}
        for one in sorted(self.shared, key=lambda one: one.proposal.cost.effort / len(one.proposal.sessions)):
            dearest |= {(one.author, mark): one.proposal for mark in self._sessions_of(one)}
        shares = (
            [Fraction(amount, len(one.sessions)) for amount in msgspec.structs.astuple(one.cost)]
            for one in dearest.values()
        )
        return Cost(*(round(sum(amounts)) for amounts in zip(*shares, strict=True)))

    @property
    def severity(self) -> Severity:
        return max((one.severity for one in self.proposals), key=get_args(Severity).index, default="medium")

    @property
    def is_urgent(self) -> bool:
        """Whether it is a note or a severe mistake, which need neither a repeat nor a cost."""
        return self.severity == "high" or any(one.provenance.source == "note" for one in self.proposals)

    @property
    def is_a_slip(self) -> bool:
        """Whether all that it cost is known, and is too little for a reviewer's time."""
        is_known = bool(self.shared) and all(one.cost != Cost() for one in self.proposals)
        # Steps that have to be found are missing in every session, however quickly the agent finds them.
        lacked_a_step = any(one.flow or (one.trigger and one.trigger.fix) for one in self.proposals)
        return is_known and not (self.cost.is_worth_a_review or self.is_urgent or lacked_a_step)

    @property
    def needs_one_session(self) -> bool:
        """Whether a single session is evidence enough to fill a free place."""
        # A proposal of format 1 was shared on the terms that it would wait for a second session.
        origins = [one.provenance for one in self.proposals if one.format > 1]
        was_stated = any(one.trust == "reported" or one.source == "memory" for one in origins)
        was_found_out = any(one.source in _FOUND_OUT for one in origins) and self.cost.is_worth_a_review
        return self.is_urgent or was_stated or was_found_out

    @property
    def provenance(self) -> Provenance:
        proposals = self.proposals
        failures = dict.fromkeys(signature for one in proposals for signature in _failure_signatures(one))
        own = dict.fromkeys(signature_of(one.id) for one in proposals)
        signatures = (*list(failures)[:_FAILURE_SIGNATURES], *own)
        return msgspec.structs.replace(proposals[0].provenance, signatures=signatures)


def take_in(team: Team, inbox: Inbox) -> dict[str, Shared]:
    """File each shared proposal under a theme, and return the usable ones by member key."""
    sorter = _Sorter(team)
    usable, set_aside = {}, list(inbox.set_aside)
    for shared in (*inbox.proposals, *shared_by_review(team.ledger.reviewed)):
        if reason := sorter.objection(shared):
            set_aside.append(SetAside(shared.laptop, shared.proposal.id, reason))
        else:
            usable[member_key(shared)] = shared
            sorter.file(shared)
    team.ledger.this_week.set_aside = len(set_aside)
    team.ledger.set_aside = [
        clip(team.redactor.for_model(f"{one.laptop}/{one.name}: {one.reason}"), 400)
        for one in set_aside[:_REASONS_KEPT]
    ]
    return usable


def count_repeats(team: Team, counts: Mapping[str, Counts]) -> None:
    """Keep an escalation theme for each lesson that did not hold. `counts` are by person."""
    themes = team.ledger.themes
    for theme in themes.values():
        if theme.made_by == "escalation" and theme.state not in ("open", "merged"):
            theme.weigh(0)
    _find_repeats_in_review(team)
    in_sessions = _repeats_by_person(team, counts)
    for lesson_id, lesson in team.catalog.lessons.items():
        by_person, threads = in_sessions.get(lesson_id, Counter()), themes[lesson_id].repeated_in
        if (by_person or threads) and (stronger := stronger_form(lesson)):
            name = change_id(lesson_id, "as-guard" if stronger == "guard" else "always")
            summary = f"The mistake keeps coming back in spite of {lesson_id}."
            theme = themes.setdefault(name, Theme(name, summary, stronger, "escalation", lesson=lesson_id))
            if theme.made_by == "escalation":
                theme.count_repeats(lesson_id, by_person.total() + pulls_of(threads), len(by_person))
                theme.link(threads)
    for theme in team.ledger.heaviest("ready"):
        if theme.made_by == "escalation" and theme.sessions < team.base.config.propose.min_sessions:
            theme.drop_draft()


def stronger_form(lesson: Lesson) -> Destination | None:
    """Return what a lesson escalates to: an always-loaded standard, and from there a guard."""
    if lesson.destination == "guard":
        return None
    return "guard" if isinstance(lesson.meta, Standard) and not lesson.meta.paths else "standard"


class _Sorter:
    """Files proposals under themes, by their member key or a failure's signature, with no model."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self.ledger = team.ledger
        # Where two themes have one signature, the merged lesson gets the evidence.
        themes = sorted(self.ledger.themes.values(), key=lambda theme: theme.state == "merged")
        self.by_member = {key: theme for theme in themes for key in theme.members}
        self.by_signature = {signature: theme for theme in themes for signature in theme.signatures}
        self.taken = team.names_in_use
        # Made from a request after the ledger was lost, so their proposals have yet to find them again.
        orphans = (
            one for one in themes if one.state in ("open", "rejected") and not (one.members or one.made_by)
        )
        self.orphans = {clue: theme for theme in orphans for clue in (theme.id, *theme.signatures)}

    def objection(self, shared: Shared) -> str:
        """Return why a new proposal must be set aside, or "".

        What came in earlier is not scanned every week: whatever is drafted from it will be.
        """
        if member_key(shared) in self.by_member:
            return ""
        leaks = self.team.redactor.leaks("\n".join(_texts(msgspec.to_builtins(shared.proposal))))
        return f"It holds private text ({leaks[0].kind})." if leaks else ""

    def file(self, shared: Shared) -> None:
        key, proposal = member_key(shared), shared.proposal
        signatures = [clip(one, 2000) for one in _failure_signatures(proposal)]
        alike = next((self.by_signature[one] for one in signatures if one in self.by_signature), None)
        orphan = self.orphan_of(proposal, signatures)
        theme = self.by_member.get(key) or alike or orphan or self.new_theme(key, proposal)
        if orphan and not theme.was_put_forward:  # as in a ledger rewound to before its request
            self.ledger.fold(theme, orphan)
            self.by_member |= dict.fromkeys(theme.members, orphan)
            self.by_signature |= dict.fromkeys(theme.signatures, orphan)
            theme = orphan
        self.ledger.this_week.proposals += len(proposal.sessions) > theme.members.get(key, 0)
        theme.add_member(key, len(proposal.sessions))
        for signature in signatures:
            if signature not in self.by_signature:
                self.by_signature[signature] = theme
                theme.add_signatures([signature])

    def orphan_of(self, proposal: Proposal, signatures: list[str]) -> Theme | None:
        clues = (*signatures, signature_of(proposal.id), id_of(proposal)) if self.orphans else ()
        return next((self.orphans[clue] for clue in clues if clue in self.orphans), None)

    def new_theme(self, key: str, proposal: Proposal) -> Theme:
        summary = one_line(proposal.summary)
        name = unused_name(id_of(proposal), key, self.taken)
        self.taken.add(name)
        if proposal.flow and proposal.flow.extends:
            summary = f"A step that the skill {one_line(proposal.flow.extends)} lacks: {summary}"
        theme = Theme(name, clip(summary, 400), proposal.destination, first_seen=today(), compared=False)
        self.ledger.themes[name] = theme
        return theme


def _failure_signatures(proposal: Proposal) -> list[str]:
    """Its signatures, but for any that stands for a proposal: two laptops may give different ones one id."""
    signatures = proposal.provenance.signatures
    return [one for one in signatures if one.strip() and not stands_for_a_proposal(one)]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(
            [inner for name, inner in value.items() if name not in ("sessions", "commit", "quoted")]
        )
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _texts(inner)


def _find_repeats_in_review(team: Team) -> None:
    """Note the threads that asked for a merged lesson although the reviewed work began with it."""
    reviewed = team.ledger.reviewed
    by_key = {member_key(one): one.threads for one in shared_by_review(reviewed)}
    oldest = today() - timedelta(HISTORY_DAYS)
    for lesson in team.catalog.lessons.values():
        theme = team.ledger.themes[lesson.id]
        joined = (thread for key in theme.members for thread in by_key.get(key, ()))
        theme.mark_repeated_in(
            one.link
            for one in (*reviewed.repeats.get(lesson.id, ()), *joined)
            # What was found once stands, since the host may drop the commit.
            if one.day > oldest and (one.link in theme.repeated_in or _began_with(team, one, lesson))
        )


def _began_with(team: Team, thread: Thread, lesson: Lesson) -> bool:
    """Whether the reviewed work began from a commit that had the lesson as it is worded now."""
    remote = team.remote
    with suppress(BadFile, CouldNotRun):  # the next run asks again
        if thread.base and not remote.git.commit_of(thread.base):  # a stacked pull request's is on no branch
            remote.fetch_commit(thread.base)
        if thread.base and remote.git.maybe("rev-parse", f"{thread.base}:{lesson.path}"):
            then = catalog_of(remote.repo.snapshot(thread.base), lesson.id).lessons.get(lesson.id)
            return then is not None and then.meaning == lesson.meaning
    return False


def _repeats_by_person(team: Team, counts: Mapping[str, Counts]) -> dict[str, Counter[str]]:
    """Count, by lesson and person, the sessions that erred despite it since it was last reworded."""
    since = {name: team.ledger.themes[name].reworded or date.min for name in team.catalog.lessons}
    repeats: dict[str, Counter[str]] = defaultdict(Counter)
    for person, shared in counts.items():
        for day, numbers in shared.days.items():
            for lesson_id, seen in numbers.lessons.items():
                if seen.repeats_loaded and day > since.get(lesson_id, date.max):
                    repeats[lesson_id][person] += seen.repeats_loaded
    return repeats
