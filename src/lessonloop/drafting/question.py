"""The text that the drafting model is given: the assignment, and redacted excerpts of the repository."""

import re
from collections.abc import Sequence
from functools import cached_property

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.git import Blob
from lessonloop.core.repo import GENERATED_FOLDERS, INSTRUCTION_FILES
from lessonloop.core.shortlist import Shortlist
from lessonloop.core.terminal import printable
from lessonloop.core.text import clip
from lessonloop.drafting.assignment import Assignment
from lessonloop.drafting.team import Team
from lessonloop.proposal import Proposal

_LISTED_PATHS = 150
_MOST_FILES = 8
_FILE_CHARACTERS = 4000
_READABLE_BYTES = 200_000
_MANIFESTS = ("pyproject.toml", "package.json", "Makefile", "justfile", "go.mod", "Cargo.toml", "Gemfile")
_HOLDS_SECRETS = re.compile(r"(^|/)\.(env|npmrc|netrc|pypirc)|\.(pem|key|p12|tfvars)$", re.IGNORECASE)

_MOST_PROPOSALS = 4
_PROPOSAL_CHARACTERS = 8000
_LESSON_CHARACTERS = 24_000
_OTHER_LESSONS = 20
_BOOKKEEPING = {"format", "id", "sessions", "provenance", "severity", "destination", "destination_reason"}
_TAG = re.compile(r"<(?=/?(?:report|existing|replaced|other-lessons|paths|file|attempt)\b)")

_JOBS = {
    "add": "Write a new lesson and its case.",
    "extend": "Add a step to the existing skill. The case must fail with the skill as it stands.",
    "escalate": (
        "The existing lesson's mistake keeps coming back. Write its stronger form, keeping its words where"
        " they fit: a standard with no `paths`, or a guard. For a skill, write a standard of one sentence"
        " that says when to use it. The case must fail with the existing lesson in place."
    ),
    "prove": "Write only a case for the existing lesson, and leave `front_matter` and `body` empty.",
}


class Excerpts:
    """Picks the paths and files of the repository that bear on an assignment."""

    def __init__(self, team: Team) -> None:
        self.team = team

    @cached_property
    def blobs(self) -> dict[str, Blob]:
        """The team's own files, shallowest first: a case's workspace holds no lessons or cases."""
        layout = self.team.base.layout
        ours = (*layout.lesson_folders, layout.evals, layout.path("extractor"), *GENERATED_FOLDERS)
        hidden = tuple(f"{folder}/" for folder in ours)
        found = self.team.remote.git.blobs(self.team.commit)
        paths = sorted(
            (path for path in found if not path.startswith(hidden)), key=lambda path: path.count("/")
        )
        return {path: found[path] for path in paths}

    @cached_property
    def shortlist(self) -> Shortlist:
        shortlist = Shortlist()
        for path in self.blobs:
            shortlist.add(path, path)
        return shortlist

    def paths(self, about: str) -> str:
        """List the paths that are most related to the text `about`, one a line."""
        chosen = sorted(self.shortlist.choose([about], _LISTED_PATHS))
        more = len(self.blobs) - len(chosen)
        return printable("\n".join([*chosen, f"(and {more:,} more)"] if more else chosen))

    def files(self, about: str, named: Sequence[str]) -> dict[str, str]:
        """Return a few redacted files: instructions, those named, build manifests, then related ones."""
        mentioned = (word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w./-]+", about))
        wanted = (
            *INSTRUCTION_FILES,
            *named,
            *mentioned,
            *_MANIFESTS,
            *self.shortlist.nearest(about, _MOST_FILES),
        )
        chosen = list(filter(self._is_readable, dict.fromkeys(wanted)))[:_MOST_FILES]
        contents = self.team.remote.git.read({path: self.blobs[path] for path in chosen})
        return {
            printable(path): clip(
                self.team.redactor.for_model(content.decode(errors="replace")), _FILE_CHARACTERS
            )
            for path, content in contents.items()
            if b"\0" not in content
        }

    def _is_readable(self, path: str) -> bool:
        small = path in self.blobs and self.blobs[path].size <= _READABLE_BYTES
        return small and not _HOLDS_SECRETS.search(path)


def question(team: Team, excerpts: Excerpts, assignment: Assignment) -> str:
    """Write the drafter's question. The prompt calls a proposal a report."""
    redact, existing, replaces = team.redactor.for_model, assignment.existing, assignment.replaces
    proposals = [
        clip(redact(_proposal_text(one)), _PROPOSAL_CHARACTERS)
        for one in assignment.proposals[:_MOST_PROPOSALS]
    ]
    current = clip(redact(_numbered(existing.text)), _LESSON_CHARACTERS) if existing else ""
    about = "\n".join([*proposals, current])
    files = excerpts.files(about, [path for one in assignment.proposals for path in one.paths])
    parts = [
        f"Job: {_JOBS[assignment.action]}\nDestination: {assignment.destination}",
        *(tagged("report", proposal) for proposal in proposals),
        f"The existing {existing.destination}, `{existing.id}`:" if existing else "",
        tagged("existing", current),
        "The reports contradict this lesson, which yours replaces:" if replaces else "",
        tagged("replaced", redact(replaces.summary) if replaces else ""),
        tagged("other-lessons", redact(_other_lessons(team, assignment, about))),
        tagged("paths", redact(excerpts.paths(about))),
        *(tagged("file", f"{redact(path)}:\n{text}") for path, text in files.items()),
    ]
    return "\n\n".join(filter(None, parts))


def tagged(tag: str, text: str) -> str:
    """Put `text` between tags, with any of our tags inside it defused. Empty text gives nothing."""
    inside = _TAG.sub("< ", text.strip())
    return f"<{tag}>\n{inside}\n</{tag}>" if inside else ""


def _proposal_text(proposal: Proposal) -> str:
    fields = msgspec.to_builtins(proposal)
    return yamlfile.encode({name: value for name, value in fields.items() if name not in _BOOKKEEPING})


def _numbered(text: str) -> str:
    return "\n".join(f"{number}| {line}" for number, line in enumerate(text.split("\n"), 1))


def _other_lessons(team: Team, assignment: Assignment, about: str) -> str:
    shortlist = Shortlist()
    for lesson in team.catalog.lessons.values():
        if lesson not in (assignment.existing, assignment.replaces):
            shortlist.add(lesson.id, lesson.summary)
    return "\n".join(team.catalog.lessons[name].summary for name in shortlist.choose([about], _OTHER_LESSONS))
