"""What would leave this laptop, and the author's consent to it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import msgspec
from msgspec.structs import replace

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Snapshot
from lessonloop.core.state import Enrolment
from lessonloop.core.text import slug
from lessonloop.github.remote import Remote
from lessonloop.inbox.writing import send
from lessonloop.records.counts import Counts, Day
from lessonloop.records.proposal import Proposal
from lessonloop.redaction.redactor import Redactor
from lessonloop.redaction.vocabulary import Vocabulary
from lessonloop.share.audience import push_urls
from lessonloop.share.texts import free_text, redacted
from lessonloop.store.counts import read_counts
from lessonloop.store.database import Store, open_store
from lessonloop.store.naming import id_of
from lessonloop.store.outbox import Outbox


@dataclass
class Outgoing:
    enrolment: Enrolment
    store: Store
    snapshot: Snapshot
    remote: Remote

    @property
    def outbox(self) -> Outbox:
        return Outbox(self.store)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor.for_repo(self.enrolment.repo, self.snapshot.config.redaction)

    def proposals(self) -> list[Proposal]:
        """Heaviest first. Redacted again, since a name may have been listed as private meanwhile."""
        return [redacted(each.proposal, self.redactor.all_for_model) for each in self.outbox.waiting()]

    def as_sent(self, proposal: Proposal) -> Proposal:
        """The id is made of the text's words, and must not carry off one that has been taken out since."""
        text = free_text(proposal)
        if set(re.sub(r"-\d+\Z", "", proposal.id).split("-")) <= set(slug(text, 3 * len(text)).split("-")):
            return proposal
        return replace(proposal, id=f"{id_of(proposal)}-{self.store.key(proposal.id) % 100_000}")

    def unfamiliar(self, proposal: Proposal) -> list[str]:
        text = free_text(proposal)
        words = Vocabulary.for_repo(self.enrolment.repo).unfamiliar(text)
        # A failure's signature repeats its error in lower case, which makes `typeerror` of a familiar word.
        familiar = {
            word.lower() for word in set(re.findall(r"[^\W_]+", text)) - set(words) if not word.islower()
        }
        return [word for word in words if word not in familiar]

    def let_through(self, proposal: Proposal) -> None:
        self.store.set(f"let through {proposal.id}", self._consent(proposal))

    def is_let_through(self, proposal: Proposal) -> bool:
        """Consent is to this text going to this remote. It outlasts more evidence, and being offline."""
        return bool(self.store.setting(f"let through {proposal.id}") == self._consent(proposal))

    def counts(self, proposals: list[Proposal]) -> Counts:
        """The counts as they stand once `proposals` are sent."""
        counts = read_counts(self.store)
        days = {when: self._of_known_lessons(day) for when, day in counts.days.items()}
        if new := {each.id for each in proposals} - {each.id for each in self.outbox.shared()}:
            today = datetime.now(UTC).date()
            day = days.get(today, Day())
            days[today] = replace(day, shared=day.shared + len(new))
        return replace(counts, days=days)

    def send(self, proposals: list[Proposal], counts: Counts) -> None:
        """Marked only after the push, which is safe to repeat."""
        try:
            send(
                self.remote,
                self.enrolment.laptop,
                map(self.as_sent, proposals),
                counts if counts.days else None,
            )
        except CouldNotRun as failure:
            cause = f"Nothing was sent; the proposals and your choices are kept. {failure.cause}"
            raise CouldNotRun(cause, failure.remedy) from None
        self.outbox.mark_shared(proposals)

    def _consent(self, proposal: Proposal) -> int:
        return self.store.key(
            msgspec.json.encode([self._destination, replace(proposal, sessions=())]).decode()
        )

    @cached_property
    def _destination(self) -> list[str]:
        return push_urls(self.remote)

    def _of_known_lessons(self, day: Day) -> Day:
        """The id of a lesson that was never pushed is the author's own text."""
        known = {
            name: tally for name, tally in day.lessons.items() if not self.remote.name or name in self._pushed
        }
        return replace(day, lessons=known)

    @cached_property
    def _pushed(self) -> set[str]:
        history = ("log", f"--remotes={self.remote.name}", "--format=", "--name-only", "--no-renames", "-z")
        paths = self.remote.git.entries(*history, "--", *self.snapshot.layout.lesson_folders)
        return {re.sub(r"(?i)\.md\Z", "", part) for path in paths for part in path.split("/")}


@contextmanager
def open_outgoing(enrolment: Enrolment) -> Iterator[Outgoing]:
    snapshot = enrolment.repo.snapshot()
    with open_store(enrolment) as store:
        yield Outgoing(enrolment, store, snapshot, Remote.of(enrolment.repo, snapshot.config.share))
