"""What a commit changes, in a reviewer's terms."""

import re
from dataclasses import dataclass
from functools import cached_property

from lessonloop.core.errors import Refused
from lessonloop.core.files import Changes
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.inbox.reviews import Kind
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.sync import generated_paths, sync_changes

_AS_TEXT = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--text")


@dataclass(frozen=True)
class Change:
    repo: Repo
    fork: str
    """Where it left the default branch."""
    head: str

    @classmethod
    def between(cls, repo: Repo, base: str, head: str) -> "Change":
        if fork := repo.git.maybe("merge-base", base, head):
            return cls(repo, fork, head)
        remedy = "In a shallow clone, run `git fetch --unshallow`."
        raise Refused(f"{head[:12]} shares no history with the default branch.", remedy)

    @cached_property
    def before(self) -> Snapshot:
        return self.repo.snapshot(self.fork)

    @cached_property
    def after(self) -> Snapshot:
        return self.repo.snapshot(self.head)

    @cached_property
    def paths(self) -> list[str]:
        return self.repo.git.entries("diff", "--name-only", "--no-renames", "-z", self.fork, self.head, "--")

    @cached_property
    def out_of_step(self) -> Changes:
        return sync_changes(self._concerned(self.after), self._catalogs[1])

    @cached_property
    def generated(self) -> set[str]:
        """The changed files that are exactly what `sync` makes of the lessons, and so need no reading."""
        gone = generated_paths(self.before.files) - self.after.files.keys()
        return (generated_paths(self.after.files) | gone) & set(self.paths) - self.out_of_step.keys()

    def diff(self) -> str:
        """Lessons before cases, and anything else first of all."""
        layout = self.before.layout
        lessons = [
            path for path in self.paths if path.startswith(tuple(f"{f}/" for f in layout.lesson_folders))
        ]
        cases = [path for path in self.paths if path.startswith(f"{layout.evals}/")]
        others = sorted(set(self.paths) - {*lessons, *cases} - self.generated)
        parts = (
            self.repo.git.output("diff", *_AS_TEXT, self.fork, self.head, "--", *paths)
            for paths in (others, lessons, cases)
            if paths
        )
        return b"".join(parts).decode(errors="replace").replace("\r\n", "\n")

    @property
    def lesson(self) -> Lesson | None:
        """The one that it is about: as it will be, or as it was if it is being retired."""
        return next(iter(self._touched(1) or self._touched(0)), None)

    @property
    def kind(self) -> Kind:
        old, new = self._touched(0), self._touched(1)
        if not (old and new):
            return "add" if new else "retire" if old else "other"
        if old[0].id != new[0].id:
            return "add"
        reach = [(each.destination, getattr(each.meta, "paths", None)) for each in (old[0], new[0])]
        return "edit" if reach[0] == reach[1] else "escalate"

    def files_in(self, *folders: str) -> list[str]:
        starts = tuple(f"{folder}/" for folder in folders)
        return [path for path in self.paths if path.startswith(starts) and path in self.after.files]

    def _touched(self, side: int) -> list[Lesson]:
        return [lesson for lesson in self._catalogs[side].lessons.values() if lesson.path in self.paths]

    @cached_property
    def _catalogs(self) -> tuple[Catalog, Catalog]:
        return read_catalog(self._concerned(self.before)), read_catalog(self._concerned(self.after))

    def _concerned(self, snapshot: Snapshot) -> Snapshot:
        """Only the files of the lessons that it changes: parsing hundreds of others would take a second."""
        layout = snapshot.layout
        folders = "|".join(map(re.escape, (*layout.lesson_folders, layout.evals)))
        owner = re.compile(rf"(?:{folders}|\.claude/(?:rules|skills|lessonloop/[^/]+))/([^/.]+)")
        ids = {found[1].casefold() for found in map(owner.match, self.paths) if found}
        own = (path for path in snapshot.files if (found := owner.match(path)) and found[1].casefold() in ids)
        return Snapshot(layout, {path: snapshot.files[path] for path in own})
