"""The tokens that lessons add to a session unasked, and the budget `gate.always_loaded_tokens` for them.

It holds for three sums: the standards that are always loaded, the other standards that any one file brings
in, and the skills' descriptions. Adopted text was loaded before, so it is in none of them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pathspec import GitIgnoreSpec

from lessonloop.core.files import is_within
from lessonloop.core.text import clip, estimate_tokens
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.globs import Globs, expanded
from lessonloop.lessons.lesson import Lesson, Skill, Standard
from lessonloop.lessons.screening import Finding

_WILDCARD = re.compile(r"\*+|\?|\[(\w)[^\]]*\]")
_OR_RAISE = "or first merge a higher `gate.always_loaded_tokens`."


@dataclass(frozen=True)
class TokenCount:
    """Counts against one commit's files, since those decide how far a standard's `paths` reach."""

    codebase: Codebase
    _reaches_most: dict[Globs, bool] = field(default_factory=dict)

    def in_every_session(self, lesson: Lesson) -> int:
        """A skill's description, or a standard that has no `paths` or whose `paths` reach most files."""
        return 0 if self._scope(lesson) else estimate_tokens(loaded_part(lesson))

    def adopted(self, lessons: Iterable[Lesson]) -> int:
        """The tokens in every session that are in no sum."""
        return sum(adopted_tokens(lesson) for lesson in lessons if not self._scope(lesson))

    def _charged(self, lesson: Lesson) -> int:
        return 0 if self._scope(lesson) else _new_tokens(lesson)

    def standards(self, lessons: Iterable[Lesson]) -> int:
        return sum(self._charged(lesson) for lesson in lessons if lesson.destination == "standard")

    def skills(self, lessons: Iterable[Lesson]) -> int:
        return sum(self._charged(lesson) for lesson in lessons if lesson.destination == "skill")

    def shares(self, lessons: Sequence[Lesson]) -> dict[str, dict[str, int]]:
        """Each lesson's tokens in each of the three sums, under the words for that sum."""
        shares = {
            words: {one.id: self._charged(one) for one in lessons if one.destination == destination}
            for destination, words in (
                ("standard", "always-loaded tokens"),
                ("skill", "tokens of descriptions"),
            )
        }
        if by_file := self._by_file(lessons, self._paths_for(lessons)):
            path = max(sorted(by_file), key=lambda path: sum(by_file[path].values()))
            shares[f"tokens that `{clip(path, 200)}` brings in"] = by_file[path]
        return shares

    def over_budget(self, old: Sequence[Lesson], new: Sequence[Lesson], limit: int) -> Iterator[Finding]:
        """Refuse each sum that grows past `limit`. A team that is over it can still work its way down."""
        if _loaded(old) == _loaded(new):
            return
        layout, over = self.codebase.layout, f"over the budget of {limit:,}."
        before, after = self.standards(old), self.standards(new)
        if after > max(limit, before):
            message = f"The always-loaded standards come to {after:,} tokens, {over}"
            remedy = f"Shorten or retire one, give it `paths` that reach under half of the files, {_OR_RAISE}"
            yield Finding("over-budget", layout.path("standards"), message, remedy)
        if (tokens := self.skills(new)) > max(limit, self.skills(old)):
            message = f"The skills' descriptions, which are always loaded, come to {tokens:,} tokens, {over}"
            yield Finding(
                "over-budget", layout.path("skills"), message, f"Shorten or retire one, {_OR_RAISE}"
            )
        # What a change takes out of every session, it may put behind `paths`.
        if grown := self._grown_files(old, new, limit, freed=max(0, before - after)):
            tokens, path = max(grown)
            message = f"The standards that `{clip(path, 200)}` brings in come to {tokens:,} tokens, {over}"
            remedy = f"Shorten or retire one, narrow its `paths`, {_OR_RAISE}"
            yield Finding("over-budget", layout.path("standards"), message, remedy)

    def _grown_files(
        self, old: Sequence[Lesson], new: Sequence[Lesson], limit: int, freed: int
    ) -> list[tuple[int, str]]:
        """Each file that brings in more than `limit`, and more than it did, with its tokens."""
        before, after = (self._by_file(lessons, self._paths_for(new)) for lessons in (old, new))
        sums = ((sum(tokens.values()), path) for path, tokens in after.items())
        return [
            (total, path) for total, path in sums if total > max(limit, sum(before[path].values()) + freed)
        ]

    def _paths_for(self, lessons: Sequence[Lesson]) -> list[str]:
        """The commit's files, and one for each glob, since a file that is yet to be written loads it too."""
        examples = {_example(glob) for lesson in lessons for glob in expanded(self._scope(lesson))}
        return [*self.codebase.paths, *examples] if examples else []

    def _by_file(self, lessons: Sequence[Lesson], paths: Sequence[str]) -> dict[str, dict[str, int]]:
        """The tokens of each scoped standard that each path brings in."""
        found: dict[str, dict[str, int]] = defaultdict(dict)
        for lesson in filter(self._scope, lessons):
            globs, tokens = self._scope(lesson), _new_tokens(lesson)
            # Claude Code may match a glob that matches nothing here.
            for path in _matching(globs, paths) or globs[:1]:
                found[path][lesson.id] = tokens
        return found

    def _scope(self, lesson: Lesson) -> Globs:
        """A standard's `paths`, unless they reach most files, and so nearly every session."""
        globs = lesson.meta.paths if isinstance(lesson.meta, Standard) else ()
        if globs and globs not in self._reaches_most:
            self._reaches_most[globs] = 2 * len(_matching(globs, self._own_files)) > len(self._own_files)
        return () if not globs or self._reaches_most[globs] else globs

    @cached_property
    def _own_files(self) -> list[str]:
        """The files that a team works on: no lessons, and nothing hidden."""
        layout = self.codebase.layout
        ours = (*layout.lesson_folders, layout.evals, layout.path("hooks"), layout.path("extractor"))
        return [path for path in self.codebase.paths if not (path.startswith(".") or is_within(path, *ours))]


def loaded_part(lesson: Lesson) -> str:
    """The text that is loaded unasked: a standard, or a skill's description."""
    meta = lesson.meta
    if isinstance(meta, Skill):
        return f"{meta.name}: {meta.description} {meta.when_to_use or ''}".strip()
    return lesson.body if isinstance(meta, Standard) else ""


def adopted_tokens(lesson: Lesson) -> int:
    """How many of those tokens it has from before it was a lesson. The gate checks the claim."""
    claimed = lesson.meta.provenance.adopted_tokens if lesson.meta.provenance else 0
    return claimed and min(claimed, estimate_tokens(loaded_part(lesson)))


def _new_tokens(lesson: Lesson) -> int:
    return estimate_tokens(loaded_part(lesson)) - adopted_tokens(lesson)


def _loaded(lessons: Iterable[Lesson]) -> list[object]:
    return [lesson.meaning for lesson in lessons if isinstance(lesson.meta, Standard | Skill)]


def _matching(globs: Globs, paths: Sequence[str]) -> set[str]:
    """Match as .gitignore does. A glob that cannot be read is taken to reach everything."""
    try:
        return set(map(str, GitIgnoreSpec.from_lines(expanded(globs)).match_files(paths)))
    except (ValueError, re.error):
        return set(paths)


def _example(glob: str) -> str:
    """A path that the glob matches."""
    return _WILDCARD.sub(lambda found: found[1] or "x", glob.replace("**/", "")).lstrip("/")
