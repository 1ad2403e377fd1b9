"""What is put before the reviewer: a request or a failed draft, what it changes, and how it is shown."""

import re
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from lessonloop.core.files import Changes, is_within
from lessonloop.core.repo import INSTRUCTION_FILES, Snapshot
from lessonloop.core.terminal import count, say
from lessonloop.drafting.publish import UnfinishedDraft
from lessonloop.hosts.host import GateStatus, Host, Request, as_written
from lessonloop.hosts.remote import Moved
from lessonloop.hosts.signing import is_signed
from lessonloop.lessons.blocks import blocks_in
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.change import Change
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.paths import place_of
from lessonloop.lessons.sync import (
    generated_in_git,
    generated_paths,
    sources_of,
    sync_changes,
    with_generated,
)
from lessonloop.review.conflicts import Merge, merge_of
from lessonloop.reviews import Kind

_AS_TEXT = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--text")

_MARKDOWN_PART = re.compile(r"^(`{3,})\w*\n(.*?)\n\1$|<!--.*?-->|^#+ ([^\n]*)", re.DOTALL | re.MULTILINE)
_REDUNDANT_HEADING = re.compile(r"The (standard|skill|known case|guard)|Your decision")
_COLOURS = {"+": "green", "-": "red"}
_KIND_WORDS = {
    "add": "adds a {}",
    "edit": "changes a {}",
    "escalate": "ESCALATES a lesson, to a {} with more reach",
    "retire": "RETIRES a {}",
    "other": "changes no lesson's text",
}
_GATE_WORDS = {
    "missing": ("has not run on this commit yet; accepting starts it", "yellow"),
    "waiting": ("starts when you accept; read the case first, since it is code that will run", "yellow"),
    "running": ("is running", "yellow"),
    "passed": ("passed", "green"),
    "failed": ("did NOT pass", "red"),
}


@dataclass(frozen=True)
class ReviewedChange(Change):
    """A change, with what a reviewer needs to know of it."""

    @cached_property
    def out_of_step(self) -> Changes:
        """The changes that `sync` would still make to its lessons' generated files."""
        return sync_changes(self._touched_lessons_only(self.after), self._catalogs[1])

    @cached_property
    def generated(self) -> set[str]:
        """The changed files that are exactly what `sync` makes of the lessons, and so need no reading."""
        gone = map(self.before.links.stored, generated_paths(self.before.files) - self.after.files.keys())
        return generated_in_git(self.after).union(gone) & set(self.touched) - self.out_of_step.keys()

    def diff(self) -> str:
        """Return the diff: any other files first, then lessons, then cases, and no generated files."""
        layout = self.before.layout
        lessons = [path for path in self.touched if is_within(path, *layout.lesson_folders)]
        cases = [path for path in self.touched if is_within(path, layout.evals)]
        others = sorted(set(self.touched) - {*lessons, *cases} - self.generated)
        parts = (
            self.repo.git.output("diff", *_AS_TEXT, self.base, self.head, "--", *paths)
            for paths in (others, lessons, cases)
            if paths
        )
        return b"".join(parts).decode(errors="replace").replace("\r\n", "\n")

    @property
    def lesson(self) -> Lesson | None:
        """The lesson that it is about: as it will be, or as it was if it is being retired."""
        return next(iter(self._lessons(1) or self._lessons(0)), None)

    @property
    def kind(self) -> Kind:
        old, new = self._lessons(0), self._lessons(1)
        if not (old and new):
            return "add" if new else "retire" if old else "other"
        if old[0].id != new[0].id:
            return "add"
        reach = [(each.destination, getattr(each.meta, "paths", None)) for each in (old[0], new[0])]
        return "edit" if reach[0] == reach[1] else "escalate"

    def files_in(self, *folders: str) -> list[str]:
        return [path for path in self.touched if is_within(path, *folders) and path in self.after.files]

    def _lessons(self, side: int) -> list[Lesson]:
        """Return the touched lessons as they were (side 0), or as they will be (side 1)."""
        return [lesson for lesson in self._catalogs[side].lessons.values() if lesson.path in self.touched]

    @cached_property
    def _catalogs(self) -> tuple[Catalog, Catalog]:
        return read_catalog(self._touched_lessons_only(self.before)), read_catalog(
            self._touched_lessons_only(self.after)
        )

    def _touched_lessons_only(self, snapshot: Snapshot) -> Snapshot:
        """Keep only the touched lessons' files: parsing hundreds of others would take a second."""

        sources = sources_of(snapshot.files)

        def lesson_at(path: str) -> str | None:
            path = snapshot.links.loaded(path)
            place = place_of(snapshot.layout, sources.get(path, path)) or place_of(snapshot.layout, path)
            return place.lesson.casefold() if place else None

        # A block whose standard was left out would seem stale.
        ids = set(map(lesson_at, [*self.touched, *(one.source for one in blocks_in(snapshot.files))])) - {
            None
        }
        own = {
            path: content
            for path, content in snapshot.files.items()
            if lesson_at(path) in ids or path in INSTRUCTION_FILES
        }
        return Snapshot(snapshot.layout, own, snapshot.links)


@dataclass
class Submission:
    """A request or a failed draft before the reviewer, with their edits so far."""

    id: str
    title: str
    body: str
    change: ReviewedChange
    proposed: str
    """The commit as it was proposed, before any edit."""
    gate: GateStatus
    request: Request | None = None
    """Its request; None for a failed draft that has not been opened."""
    merge: Merge | None = None
    """Its merge with the default branch, where conflicts keep the host from running the gate."""

    @classmethod
    def of_request(cls, host: Host, base: str, request: Request, gate: GateStatus) -> "Submission":
        change = ReviewedChange.between(host.remote.repo, base, request.head)
        merge = merge_of(change) if host.runs_jobs else None
        return cls(request.id, request.title, request.body, change, request.proposed, gate, request, merge)

    @classmethod
    def of_draft(cls, host: Host, base: str, draft: UnfinishedDraft) -> "Submission":
        repo = host.remote.repo
        changes = with_generated(repo.snapshot(base), draft.changes)
        head = repo.git.commit([base], changes, host.convention.message(draft.title))
        return cls(
            draft.id,
            host.convention.title(draft.title),
            draft.body,
            ReviewedChange(repo, base, base, head),
            head,
            GateStatus("missing"),
        )

    @property
    def edited(self) -> bool:
        return self.change.head != self.proposed

    @property
    def has_unpushed_edit(self) -> bool:
        return self.change.head != (self.request.head if self.request else self.proposed)

    def move_to(self, commit: str) -> None:
        """Take up an edit. All are pushed at the decision, since every push costs a run of the gate."""
        self.change = ReviewedChange.between(self.change.repo, self.change.trusted, commit)
        self.gate, self.merge = GateStatus("missing"), self.merge and merge_of(self.change)

    def sign_draft(self, host: Host) -> None:
        """Sign a failed draft's commit. That may ask for a passphrase, so it waits until it is needed."""
        if self.request is None and not self.edited and not is_signed(host.remote.git, self.proposed):
            self.proposed = host.sign(self.proposed)
            self.move_to(self.proposed)

    def publish(self, host: Host) -> Request:
        """Open or update the request so that it is at the commit that the reviewer sees, and return it."""
        self.sign_draft(host)
        head = self.change.head
        if self.request is None:
            opened = host.open(self.id, self.proposed, self.title, self.body, edit=head)
            if opened.head != head:
                raise Moved(opened.branch)
            self.request = opened
        elif self.has_unpushed_edit:
            host.push_edit(self.request, head)
            self.request = replace(self.request, head=head)
        return self.request


def show_submission(submission: Submission, place: str) -> None:
    change = submission.change
    destination = change.lesson.destination.replace("-", " ") if change.lesson else ""
    say(f"\n=== {place}: {submission.title}", bold=True)
    say(f"Commit {change.head[:12]} {_KIND_WORDS[change.kind].format(destination)}.")
    _show_diff(change)
    _show_body(submission.body)
    _show_gate(submission.gate)
    if merge := submission.merge:
        paths = ", ".join(merge.to_read or merge.conflicts)
        say(f"It conflicts with the default branch in {paths}. Accepting settles that first.", fg="yellow")


def _show_diff(change: ReviewedChange) -> None:
    in_header = False
    for line in change.diff().removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            in_header = True
            say()
            say(line.rpartition(" b/")[2] or line, bold=True, underline=True)
        elif line.startswith("@@"):
            if not in_header:
                say("...", dim=True)
            in_header = False
        elif not in_header:
            say(line, fg=_COLOURS.get(line[:1]))
        elif not line.startswith(("index ", "--- ", "+++ ", "new file mode 100644")):
            say(line.replace("deleted file mode 100644", "(deleted)"), dim=True)
    if change.generated:
        say(f"\nAlso {count(len(change.generated), 'generated file')}, as `sync` makes them.", dim=True)
    if change.out_of_step:
        say(
            "\nThe generated files are out of step. Press e, and close the editor, to make them again.",
            fg="red",
        )


def _show_body(body: str) -> None:
    """Print a request's Markdown as plain text, without what the diff and the keys already say."""
    say()
    place, repeated = 0, False
    for part in _MARKDOWN_PART.finditer(body):
        _show_prose(body[place : part.start()], repeated)
        place = part.end()
        if part[3] is not None:
            repeated = bool(_REDUNDANT_HEADING.fullmatch(part[3]))
            if not repeated:
                say(part[3], bold=True)
        elif part[2] and not repeated:
            say("  " + as_written(part[2]).replace("\n", "\n  "))
    _show_prose(body[place:], repeated)


def _show_prose(text: str, repeated: bool) -> None:
    for paragraph in re.split(r"\n\s*\n", text):
        if not repeated or paragraph.lstrip().startswith("**"):
            for line in filter(str.strip, paragraph.split("\n")):
                say(line.replace("**", ""))


def _show_gate(status: GateStatus) -> None:
    words, colour = _GATE_WORDS[status.state]
    say(f"\nThe gate {words}.", fg=colour, bold=True)
    for note in status.notes:
        say("  " + note.replace("\n", "\n  "))
