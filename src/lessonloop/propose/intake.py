"""New proposals enter the ledger. Those with a known failure's signature join its theme, with no model."""

import hashlib
from collections.abc import Iterator

import msgspec

from lessonloop.core.text import clip, one_line
from lessonloop.inbox.reading import Inbox, SetAside, Shared
from lessonloop.propose.ledger import Theme, today
from lessonloop.propose.support import member_key
from lessonloop.propose.team import Team
from lessonloop.records.proposal import Proposal
from lessonloop.store.naming import id_of

_REASONS_KEPT = 20


def take_in(team: Team, inbox: Inbox) -> dict[str, Shared]:
    """The proposals that count, by member key."""
    sorter = _Sorter(team)
    usable, set_aside = {}, list(inbox.set_aside)
    for shared in inbox.proposals:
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


class _Sorter:
    def __init__(self, team: Team) -> None:
        self.team = team
        self.ledger = team.ledger
        # Where two themes have one signature, the merged lesson gets the evidence.
        themes = sorted(self.ledger.themes.values(), key=lambda theme: theme.state == "merged")
        self.by_member = {key: theme for theme in themes for key in theme.members}
        self.by_signature = {signature: theme for theme in themes for signature in theme.signatures}
        self.taken = {name.lower() for name in (*self.ledger.themes, *team.names_in_use)}

    def objection(self, shared: Shared) -> str:
        """What came in earlier is not scanned every week: whatever is drafted from it will be."""
        if member_key(shared) in self.by_member:
            return ""
        leaks = self.team.redactor.leaks("\n".join(_texts(msgspec.to_builtins(shared.proposal))))
        return f"It holds private text ({leaks[0].kind})." if leaks else ""

    def file(self, shared: Shared) -> None:
        key, proposal = member_key(shared), shared.proposal
        signatures = [clip(one, 2000) for one in proposal.provenance.signatures if one.strip()]
        alike = next((self.by_signature[one] for one in signatures if one in self.by_signature), None)
        theme = self.by_member.get(key) or alike or self.new_theme(key, proposal)
        self.ledger.this_week.proposals += len(proposal.sessions) > theme.members.get(key, 0)
        theme.members[key] = len(proposal.sessions)
        for signature in signatures:
            if signature not in self.by_signature:
                self.by_signature[signature] = theme
                theme.signatures.append(signature)

    def new_theme(self, key: str, proposal: Proposal) -> Theme:
        summary = one_line(proposal.summary)
        name = self.free_name(id_of(proposal), key)
        if proposal.flow and proposal.flow.extends:
            summary = f"A step that the skill {one_line(proposal.flow.extends)} lacks: {summary}"
        theme = Theme(name, clip(summary, 400), proposal.destination, first_seen=today(), compared=False)
        self.ledger.themes[name] = theme
        return theme

    def free_name(self, words: str, salt: str) -> str:
        # One word alone may mean something else, such as `readme`, or `con` on Windows.
        name = words if "-" in words else ""
        while not name or name in self.taken:
            salt = hashlib.sha256(salt.encode()).hexdigest()
            name = f"{words}-{salt[:6]}"
        self.taken.add(name)
        return name


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([item for name, item in value.items() if name != "sessions"])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
