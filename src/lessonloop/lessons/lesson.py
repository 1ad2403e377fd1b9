"""One lesson: a Markdown file whose front matter depends on its destination."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Literal

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile
from lessonloop.core.files import Files, as_text
from lessonloop.core.formats import Natural, Record, Text
from lessonloop.core.meaning import meaning, meaning_in, trimmed_values
from lessonloop.core.style import Style
from lessonloop.core.text import clip, one_line
from lessonloop.lessons.front_matter import (
    loaded_description,
    loaded_keys,
    loaded_paths,
    split_as_loaded,
    take_key,
)

Destination = Literal["standard", "skill", "known-case", "guard"]
Trust = Literal["verified", "reported", "inferred"]

ID = re.compile(r"[^\W_][\w-]{0,63}")
_FRONT_MATTER = re.compile(r"\A(\s*)---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_PATTERNS = ("error", "match", "requires")
_NAME = r"(?!(?i:\.|\.\.|\.git)(?:/|\Z))[^/\\\x00-\x1f]+"
PLACES = {
    "standard": re.compile(rf"\.claude/rules(?:/{_NAME})+\.md"),
    "skill": re.compile(rf"\.claude/skills/{_NAME}"),
}
"""Where Claude Code finds a rule, and a skill's folder."""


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
    place: str = ""
    """The rule or the skill's folder that was adopted. It is generated there, with its own front matter."""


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
    background: Any = None
    compatibility: Any = None
    context: Any = None
    disable_model_invocation: Any = None
    disallowed_tools: Any = None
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
    front_matter: str | None = None
    """An adopted rule's or skill's own, which reaches Claude Code as it was written, YAML or not."""

    @property
    def place(self) -> str:
        """Where Claude Code loads a standard's rule, or a skill's folder."""
        if self.front_matter is not None and self.meta.provenance:
            return self.meta.provenance.place
        return f".claude/skills/{self.id}" if self.destination == "skill" else f".claude/rules/{self.id}.md"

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
        as_written = () if self.front_matter is None else (self.front_matter,)  # its hash is stored
        return self.destination, meta, self.body, dict(self.extras), *as_written

    @cached_property
    def meaning(self) -> tuple[object, ...]:
        """The `advice`, equal also where only a formatter has been at work."""
        meta = {
            key: value if key in _PATTERNS else trimmed_values(value)
            for key, value in msgspec.to_builtins(self.advice[1]).items()
        }
        if self.front_matter is not None:
            meta["as written"] = meaning_in("yaml", self.front_matter)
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
    lesson = _adopted(lesson_id, destination, path, text, extras or {})
    if lesson:
        return lesson
    front_matter, line, body = split_front_matter(path, text)
    meta: Meta = yamlfile.decode(path, front_matter, _FRONT_MATTER_OF[destination], line)
    if not body.strip():
        raise BadFile(path, "the lesson has no text.", "Write the advice below the front matter.")
    return Lesson(lesson_id, destination, path, text, meta, body.strip(), extras or {})


def as_loaded(lesson_id: str, destination: Destination, path: str, text: str, extras: Files) -> Lesson:
    """A hand-written rule or skill, as Claude Code reads it."""
    front_matter, body = split_as_loaded(text)
    meta = _loaded_meta(destination, front_matter, body)
    return Lesson(lesson_id, destination, path, text, meta, body.strip(), extras, front_matter)


def _adopted(lesson_id: str, destination: Destination, path: str, text: str, extras: Files) -> Lesson | None:
    """A lesson whose provenance has a `place`. Only our own two keys must be YAML."""
    if destination not in PLACES or "place" not in text:
        return None
    whole, body = split_as_loaded(text)
    written, front_matter = take_key(whole, "provenance")
    if not re.search(r"[\s{,]place:", written):
        return None
    line = whole.count("\n", 0, whole.rfind(written)) + 2
    provenance = yamlfile.decode(path, written, FrontMatter, line).provenance
    if not (provenance and provenance.place):
        return None
    if not PLACES[destination].fullmatch(provenance.place):
        remedy = "Name a file in .claude/rules for a standard, or a folder in .claude/skills for a skill."
        raise BadFile(path, "Claude Code would not load it from its `place`.", remedy, line)
    evidence, (counts, rest) = None, take_key(front_matter, "evidence")
    with contextlib.suppress(BadFile):  # the key may be the file's own
        evidence = yamlfile.decode(path, counts, FrontMatter).evidence
    front_matter = rest if evidence else front_matter
    meta = _loaded_meta(destination, front_matter, body)
    meta = msgspec.structs.replace(meta, provenance=provenance, evidence=evidence)
    return Lesson(lesson_id, destination, path, text, meta, body.strip(), extras, front_matter)


def _loaded_meta(destination: Destination, front_matter: str, body: str) -> Standard | Skill:
    keys = loaded_keys(front_matter)
    if destination == "standard":
        return Standard(paths=loaded_paths(keys))
    known = {key: keys[key] for key in Skill.__struct_encode_fields__ if key in keys}
    own = {"description": loaded_description(keys, body), "name": str(keys.get("name", ""))}
    return msgspec.convert(known | own | {"provenance": None, "evidence": None}, Skill)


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
