"""One lesson: a Markdown file whose front matter depends on its destination."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Literal

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile
from lessonloop.core.files import as_text
from lessonloop.core.formats import Natural, Record, Text
from lessonloop.core.meaning import meaning, meaning_in, trimmed_values
from lessonloop.core.style import Style
from lessonloop.core.text import clip, one_line

Destination = Literal["standard", "skill", "known-case", "guard"]
Trust = Literal["verified", "reported", "inferred"]

ID = re.compile(r"[^\W_][\w-]{0,63}")
_FRONT_MATTER = re.compile(r"\A(\s*)---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_PATTERNS = ("error", "match", "requires")


class Provenance(Record):
    """Where a lesson came from, and how far it can be trusted."""

    scope: str = ""
    """Where the lesson holds: the repository, or a part of it."""
    source: str = ""
    """What it came from, such as a correction, a detour, a note or a file that was adopted."""
    trust: Trust = "reported"
    expires: date | None = None
    signatures: tuple[str, ...] = ()
    """The failures that it is about, so that a repeat is recognised with no model."""
    adopted_tokens: Natural = 0
    """The tokens that were loaded before `adopt` made it a lesson, which the budget leaves out."""


class Evidence(Record):
    """How many sessions and people a lesson's mistake was seen in."""

    sessions: Natural = 0
    people: Natural = 0


class FrontMatter(Record, kw_only=True):
    """The keys that a lesson of any destination may have."""

    provenance: Provenance | None = None
    evidence: Evidence | None = None


class Standard(FrontMatter):
    """The front matter of a rule that is always loaded, or loaded for files that match `paths`."""

    paths: tuple[str, ...] = ()


class Skill(FrontMatter, rename="kebab"):
    """The front matter of a procedure that the agent loads when its description fits the task."""

    description: Text
    name: str = ""
    # Claude Code's own keys, which reach it as they were written.
    when_to_use: Any = msgspec.field(default=None, name="when_to_use")
    agent: Any = None
    allowed_tools: Any = None
    argument_hint: Any = None
    arguments: Any = None
    compatibility: Any = None
    context: Any = None
    disable_model_invocation: Any = None
    effort: Any = None
    hooks: Any = None
    license: Any = None
    metadata: Any = None
    model: Any = None
    paths: Any = None
    shell: Any = None
    user_invocable: Any = None
    version: Any = None


class KnownCase(FrontMatter):
    """The front matter of advice that a hook recalls when a tool's error matches `error`."""

    error: Text
    tool: str = ""
    fix: str = ""
    instead: str = ""

    def __post_init__(self) -> None:
        if self.fix and self.instead:
            raise ValueError("give `fix` or `instead`, not both")


class Guard(FrontMatter):
    """The front matter of a rule by which a hook blocks the tool calls that `match`."""

    tool: Text
    match: dict[str, Text]
    requires: str = ""
    """A pattern for a command. The calls that match are allowed once it has succeeded since the last edit."""

    def __post_init__(self) -> None:
        if not self.match:
            raise ValueError("`match` needs an input field and its pattern, such as `command: ^pip `")


Meta = Standard | Skill | KnownCase | Guard
_FRONT_MATTER_OF: dict[Destination, type[Meta]] = {
    "standard": Standard,
    "skill": Skill,
    "known-case": KnownCase,
    "guard": Guard,
}


@dataclass(frozen=True)
class Lesson:
    id: str
    destination: Destination
    path: str
    text: str
    """The whole file."""
    meta: Meta
    body: str
    extras: Mapping[str, bytes] = field(default_factory=dict)
    """A skill's other files, by path from its folder."""

    @property
    def summary(self) -> str:
        """A skill's description; otherwise the body's first paragraph, with its heading."""
        if isinstance(self.meta, Skill):
            return clip(one_line(self.meta.description), 300)
        paragraphs = re.split(r"\n\s*\n", self.body, maxsplit=2)
        opening = paragraphs[:2] if self.body.startswith("#") else paragraphs[:1]
        return clip(one_line(": ".join(opening)).lstrip("# "), 300)

    @property
    def advice(self) -> tuple[object, ...]:
        """All that can change what the agent does: equal where only evidence, provenance or the id differ."""
        unnamed = {"name": ""} if isinstance(self.meta, Skill) else {}
        meta = msgspec.structs.replace(self.meta, provenance=None, evidence=None, **unnamed)
        return self.destination, meta, self.body, dict(self.extras)

    @cached_property
    def meaning(self) -> tuple[object, ...]:
        """The `advice`, equal also where only a formatter has been at work."""
        meta = {
            key: value if key in _PATTERNS else trimmed_values(value)
            for key, value in msgspec.to_builtins(self.advice[1]).items()
        }
        extras = {name: meaning(name, content) for name, content in self.extras.items()}
        return self.destination, meta, meaning_in("md", self.body), extras


def parse_lesson(
    lesson_id: str,
    destination: Destination,
    path: str,
    content: bytes,
    extras: Mapping[str, bytes] | None = None,
) -> Lesson:
    if not ID.fullmatch(lesson_id):
        remedy = "Rename it with up to 64 letters, digits and hyphens."
        raise BadFile(path, f"`{lesson_id}` cannot be a lesson's id.", remedy)
    text = as_text(path, content)
    front_matter, line, body = split_front_matter(path, text)
    meta: Meta = yamlfile.decode(path, front_matter, _FRONT_MATTER_OF[destination], line)
    if not body.strip():
        raise BadFile(path, "the lesson has no text.", "Write the advice below the front matter.")
    return Lesson(lesson_id, destination, path, text, meta, body.strip(), extras or {})


def render_lesson(meta: Meta, body: str, style: Style | None = None) -> bytes:
    fields, body = msgspec.to_builtins(meta), body.strip()
    if fields or body.startswith("---"):
        return f"---\n{(style or Style()).yaml(fields)}---\n\n{body}\n".encode()
    return f"{body}\n".encode()


def split_front_matter(path: str, text: str) -> tuple[str, int, str]:
    """The front matter, the line that it starts on, and the body."""
    if found := _FRONT_MATTER.match(text):
        return found[2], found[1].count("\n") + 2, text[found.end() :]
    if text.lstrip().startswith("---"):
        raise BadFile(
            path, "the front matter does not end.", "Put `---` on a line of its own above and below."
        )
    return "", 1, text


def advice_text(lesson: Lesson) -> str:
    """All the prose and commands that the lesson gives the agent, as one text."""
    meta = lesson.meta
    parts = [lesson.body, *(content.decode(errors="replace") for content in lesson.extras.values())]
    if isinstance(meta, Skill):
        parts.append(meta.description)
    if isinstance(meta, KnownCase):
        parts.append(meta.fix or meta.instead)
    return "\n\n".join(parts)
