"""An assignment: what the drafter is asked to write, and how that becomes files. Code chooses every path."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

import msgspec

from lessonloop.core.markdown import tidy_markdown
from lessonloop.core.repo import Snapshot
from lessonloop.drafting.naming import short_name, unused_name
from lessonloop.drafting.team import Team
from lessonloop.lessons.case import CaseSpec, Context
from lessonloop.lessons.catalog import removal
from lessonloop.lessons.draft import Action, Draft, Note, fingerprint_of_files
from lessonloop.lessons.instructions import Instruction
from lessonloop.lessons.lesson import Destination, Evidence, Lesson, Meta, Provenance, render_lesson
from lessonloop.lessons.schemas import schema_header
from lessonloop.proposal import Proposal, Scene

_SCAFFOLD = "scaffold.sh"


@dataclass(frozen=True)
class DraftCase:
    """A case as drafted: its spec, its scaffold, whether it is quiet, and the commit that it runs on."""

    spec: CaseSpec
    scaffold: str = ""
    quiet: bool = False
    commit: str = ""


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What a draft is to do, and what it is made from."""

    id: str
    """The id of the theme, and so of the draft."""
    may_rename: bool = False
    """Whether that id is provisional, and gives way to one made from the finished lesson."""
    action: Action
    lesson: str
    """The id of the lesson that is written or changed."""
    destination: Destination
    weight: int
    existing: Lesson | None = None
    """The lesson to extend, escalate or prove."""
    replaces: Lesson | None = None
    covering: Instruction | None = None
    """The loaded text that says this already, and has not stopped the mistake."""
    proposals: Sequence[Proposal] = ()
    scene: Scene = field(default_factory=Scene)
    """Where an agent case begins. Its commit, if it has one, is in the default branch's history."""
    provenance: Provenance | None = None
    evidence: Evidence | None = None
    notes: tuple[Note, ...] = ()

    @property
    def destinations(self) -> tuple[Destination, ...]:
        """Those that the drafter may choose from. A change to a lesson has its destination set by code."""
        if self.action != "add":
            return (self.destination,)
        return ("guard", "known-case", "standard") if self.covering else get_args(Destination)

    def named(self, team: Team, redacted: str) -> "Assignment":
        """Return it with an id made from these words, if it may have another and they give one."""
        if not (self.may_rename and (words := short_name(redacted))):
            return self
        name = unused_name(words, self.id, team.names_in_use - {self.id})
        return replace(self, id=name, lesson=name if self.action == "add" else self.lesson)

    def lesson_text(self, base: Snapshot, meta: Meta, body: str) -> str:
        """Write a lesson's whole file, with this assignment's provenance and evidence."""
        known = msgspec.structs.replace(meta, provenance=self.provenance, evidence=self.evidence)
        return render_lesson(known, tidy_markdown(body, base.style.yaml_indent), base.style).decode()

    def draft(self, base: Snapshot, text: str | None, cases: Sequence[DraftCase]) -> Draft:
        """Make a draft of a lesson's whole file and its new cases.

        With no `text`, the lesson stays as it is.
        """
        path = base.layout.lesson_path(self.destination, self.lesson)
        files = removal(base, self.replaces.id) if self.replaces else {}
        if self.existing and self.existing.id == self.lesson:
            if self.existing.destination == self.destination:
                path = self.existing.path
            else:
                files |= removal(base, self.lesson)
        if text is not None:
            # Other line ends would make a one-line edit look like a rewrite.
            files[path] = text.replace("\n", "\r\n") if b"\r\n" in base.files.get(path, b"") else text
        files |= self._case_files(base.changed(dict.fromkeys(files)), cases)
        return Draft(
            id=self.id,
            action=self.action,
            lesson=self.lesson,
            replaces=self.replaces.id if self.replaces else None,
            weight=self.weight,
            evidence=self.evidence,
            files=files,
            written_over=fingerprint_of_files(base, files),
            notes=self.notes,
        )

    def _case_files(self, kept: Snapshot, cases: Sequence[DraftCase]) -> dict[str, str]:
        """Return the new cases' files, under unused names: the lesson's old cases stay as they are."""
        folder = f"{kept.layout.evals}/{self.lesson}/"
        taken = {path.removeprefix(folder).split("/")[0] for path in kept.files if path.startswith(folder)}
        names = (f"case-{number}" for number in itertools.count(2))
        first = next(name for name in names if not {name, f"{name}-quiet"} & taken) if taken else ""
        files = {}
        for case in cases:
            name = f"{first}-quiet".lstrip("-") if case.quiet else first
            path = kept.layout.case_path(self.lesson, name)
            header = schema_header(kept, path)
            files[path] = header + kept.style.yaml(_case_spec(case, f"{self.lesson}-{name}".rstrip("-")))
            if case.scaffold.strip():
                files[path.removesuffix("case.yaml") + _SCAFFOLD] = _script(case.scaffold)
        return files


def _case_spec(case: DraftCase, name: str) -> CaseSpec:
    """Only what the case does is taken from the drafter."""
    return CaseSpec(
        schema_version="1.1" if case.spec.execution else None,
        name=name,
        tags=("quiet",) if case.quiet else (),
        shell=case.spec.shell,
        requires=case.spec.requires,
        execution=case.spec.execution,
        repro=case.spec.repro,
        replay=case.spec.replay,
        graders=case.spec.graders,
        context=Context(_SCAFFOLD if case.scaffold.strip() else "", case.commit),
    )


def _script(scaffold: str) -> str:
    opening = "" if scaffold.lstrip().startswith("#!") else "#!/usr/bin/env bash\nset -e\n"
    return f"{opening}{scaffold.strip()}\n"
