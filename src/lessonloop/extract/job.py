"""What the steps of one run share. Whatever is slow to load is loaded when a step first needs it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from lessonloop.core.repo import Repo, Snapshot
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.lesson import Lesson
from lessonloop.store.database import Store
from lessonloop.store.history import History
from lessonloop.store.ideas import Ideas
from lessonloop.store.items import Items

if TYPE_CHECKING:
    from lessonloop.redaction.redactor import Redactor


@dataclass
class Job:
    repo: Repo
    store: Store

    def __post_init__(self) -> None:
        self.history = History(self.store)
        self.items = Items(self.store)
        self.ideas = Ideas(self.store)

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.repo.snapshot()

    @cached_property
    def lessons(self) -> dict[str, Lesson]:
        return read_catalog(self.snapshot).lessons

    @cached_property
    def redactor(self) -> "Redactor":
        from lessonloop.redaction.redactor import Redactor

        return Redactor.for_repo(self.repo, self.snapshot.config.redaction)
