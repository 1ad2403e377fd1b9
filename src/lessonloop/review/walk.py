"""One reviewer's walk: each item is shown, and decided with a key."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from lessonloop.core.errors import Refused
from lessonloop.core.keys import ask_line, choose
from lessonloop.core.terminal import say, warn
from lessonloop.inbox.reviews import FORMAT, Decision, Review
from lessonloop.redaction.redactor import Redactor
from lessonloop.review.desk import Desk
from lessonloop.review.editing import edit
from lessonloop.review.item import Item
from lessonloop.review.showing import show_item


@dataclass
class Walk:
    desk: Desk
    base: str
    reviews: list[Review] = field(default_factory=list)
    has_quit: bool = False
    _started: float = field(default_factory=time.monotonic)
    _counted: int = 0
    """Seconds that earlier items have taken."""

    @property
    def time_used(self) -> str:
        minutes, seconds = divmod(self._seconds(), 60)
        return f"{minutes}:{seconds:02} used"

    def review(self, item: Item, place: str) -> None:
        show_item(item, place)
        decision = None
        while not decision:
            say(f"\n({self.time_used}) ", nl=False, dim=True)
            match choice := choose("accept", "edit", "case", "reject", "skip", "quit"):
                case "edit" | "case":
                    self._edit(item, place, cases=choice == "case")
                case "accept":
                    decision = self._accept(item)
                case "reject":
                    decision = self._reject(item)
                case _:
                    self.has_quit = choice != "skip"
                    decision = self._skip(item)
        if not self.has_quit:
            self._note(item, decision)

    def _edit(self, item: Item, place: str, *, cases: bool) -> None:
        layout = item.change.after.layout
        paths = item.change.files_in(*([layout.evals] if cases else layout.lesson_folders))
        commit = edit(item.change, paths)
        if commit == item.change.head:
            say("Nothing was changed." if paths else "It has no such file to edit.")
            return
        item.move_to(commit)
        show_item(item, place)

    def _accept(self, item: Item) -> Decision | None:
        try:
            self.desk.accept(item.publish(self.desk))
        except Refused as refusal:
            warn(str(refusal))
            return None
        return "accepted"

    def _reject(self, item: Item) -> Decision | None:
        reason = ask_line("Why? It is shown if the lesson comes back (leave empty to go back)")
        if not reason:
            return None
        redactor = Redactor.for_repo(item.change.repo, item.change.before.config.redaction)
        self.desk.requests.reject(item.request or item.publish(self.desk), redactor.for_model(reason))
        say("Rejected.")
        return "rejected"

    def _skip(self, item: Item) -> Decision:
        if item.has_unpushed_edit:
            say(f"Your edit is kept on {item.publish(self.desk).branch}.")
        return "skipped"

    def _note(self, item: Item, decision: Decision) -> None:
        lesson, seconds = item.change.lesson, self._seconds()
        review = Review(
            format=FORMAT,
            request=item.request.key if item.request else "",
            lesson=lesson.id if lesson else item.id,
            destination=lesson.destination if lesson else None,
            change=item.change.kind,
            decision=decision,
            edited=item.edited,
            seconds=seconds - self._counted,
            day=datetime.now(UTC).date(),
        )
        self.reviews.append(review)
        self._counted = seconds

    def _seconds(self) -> int:
        return round(time.monotonic() - self._started)
