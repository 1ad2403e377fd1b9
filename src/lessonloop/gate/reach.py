"""Which known cases a change to the code may affect, going by the paths that they and their scripts name.

A cause in a file that nothing names is left to the audit.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from lessonloop.core.files import is_within
from lessonloop.lessons.case import Case, Command, FileExists
from lessonloop.lessons.change import Change
from lessonloop.lessons.codebase import MAX_FILE_BYTES
from lessonloop.lessons.lesson import KnownCase, Lesson

_HOPS = 4
_MOST_FILES = 200

_WORD = re.compile(r"[\w.@+/-]+")
_INTO = re.compile(r"(?:\bcd|\bpushd|\s-C|--cwd|--dir(?:ectory)?|--prefix|--project)[ =]+['\"]?([\w.@+/-]+)")
_PACKAGE = re.compile(
    r"\s(?:--filter|-F|--workspace|workspace|-w|--package|-p)[ =]+[\\'\"]*(?:@[\w.-]+/)?([\w.-]+)"
)
_OWN_VERSION = re.compile(rb'"version": *"[^"]*"')
_NAMES_NO_CAUSE = re.compile(r"(?i)\.(mdx?|rst|txt|sum|lockb?)$|-lock\.(json|yaml)$")

_FILES_OF_TOOLS = {
    "npm npx pnpm pnpx yarn bun bunx node": (
        "package.json package-lock.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock bun.lock bun.lockb "
        ".npmrc .yarnrc.yml .nvmrc"
    ),
    "uv uvx pip pip3 poetry python python3 pytest tox": (
        "pyproject.toml uv.lock poetry.lock requirements.txt setup.py setup.cfg .python-version"
    ),
    "pytest": "conftest.py pytest.ini",
    "tox": "tox.ini",
    "tsc": "tsconfig.json",
    "make": "Makefile makefile GNUmakefile",
    "just": "justfile Justfile .justfile",
    "task": "Taskfile.yml Taskfile.yaml",
    "mise": "mise.toml .mise.toml .tool-versions",
    "go": "go.mod go.sum go.work",
    "cargo": "Cargo.toml Cargo.lock build.rs rust-toolchain.toml",
    "bundle rake": "Gemfile Gemfile.lock Rakefile",
    "composer": "composer.json composer.lock",
    "mvn mvnw": "pom.xml",
    "gradle gradlew": "build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
    "cmake": "CMakeLists.txt",
    "docker": "Dockerfile compose.yaml docker-compose.yml",
    "git": ".gitignore .gitattributes .gitmodules",
}
"""What programs read without being told to."""


def reached_cases(change: Change) -> dict[str, str]:
    """The labels of the repro cases that may depend on a changed path, each with one such path."""
    files, found = _Files(change), {}
    for lesson in change.new.lessons.values():
        for case in change.new.cases.get(lesson.id, []):
            runs_on_this_code = case.basis == "repro" and not case.spec.context.commit
            if runs_on_this_code and (path := next(files.reached_from(lesson, case), None)):
                found[case.label] = path
    return found


@dataclass
class _Files:
    """The paths before and after a change."""

    change: Change
    _named_in: dict[str, set[str]] = field(default_factory=dict)

    def reached_from(self, lesson: Lesson, case: Case) -> Iterator[str]:
        """Yield the changed paths that a case names, or that a file does which it names, and so on."""
        commands, touched = "\n".join(_commands(lesson, case)), self._touched
        prose = f"{getattr(lesson.meta, 'error', '')} {lesson.body}".replace("\\", "")
        places = ["", *_INTO.findall(commands)]
        words = _words(_INTO.sub(" ", commands))
        folders = [posixpath.normpath(posixpath.join(place, word)) for place in places for word in words]
        yield from (path for path in sorted(touched) if is_within(path, *folders))

        named = self._anywhere(words | {word for word in _words(prose) if {".", "/"} & set(word)})
        named, seen = (
            named | self._within(places, words | _read_by(words)) | self._manifests(commands),
            set[str](),
        )
        for _ in range(_HOPS):
            yield from sorted(named & touched)
            seen |= named
            named = self._named_by(sorted(named)[:_MOST_FILES]) - seen
        yield from sorted(named & touched)

    @cached_property
    def _touched(self) -> set[str]:
        """The changed paths, but for a package.json that only gets a new version, as in each release."""
        change = self.change
        manifests = [path for path in change.touched if posixpath.basename(path) == "package.json"]
        before, after = (
            change.repo.git.files(at, manifests) if manifests else {} for at in (change.base, change.head)
        )
        return set(change.touched) - {
            path
            for path in before.keys() & after.keys()
            if _OWN_VERSION.sub(b"", before[path], 1) == _OWN_VERSION.sub(b"", after[path], 1)
        }

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path in (*self.change.modes, *self.change.touched):
            found[posixpath.basename(path)].add(path)
        return dict(found)

    def _anywhere(self, words: Iterable[str]) -> set[str]:
        """The files whose path ends in one of `words`, or that one of them names as a Python module."""
        ends = {posixpath.normpath(f"/{end}") for word in words for end in _spellings(word)}
        return {
            path
            for end in ends
            for path in self._by_name.get(posixpath.basename(end), ())
            if f"/{path}".endswith(end)
        }

    def _manifests(self, commands: str) -> set[str]:
        """Those of the workspace's packages that are named, as in `pnpm --filter @shop/web build`."""
        names = ("package.json", "pyproject.toml", "Cargo.toml")
        return self._anywhere(f"{package}/{name}" for package in _PACKAGE.findall(commands) for name in names)

    def _within(self, places: Iterable[str], words: set[str]) -> set[str]:
        ends = [end for word in words for end in _spellings(word)]
        paths = {posixpath.normpath(posixpath.join(place, end)) for place in places for end in ends}
        return {path for path in paths if path in self._by_name.get(posixpath.basename(path), ())}

    def _named_by(self, paths: list[str]) -> set[str]:
        git = self.change.repo.git
        if unread := [
            path for path in paths if path not in self._named_in and not _NAMES_NO_CAUSE.search(path)
        ]:
            blobs = git.blobs(self.change.head, unread)
            self._named_in |= {path: set() for path in unread}
            for path, content in git.read(
                {p: b for p, b in blobs.items() if b.size <= MAX_FILE_BYTES}
            ).items():
                words = _words(text := content.decode(errors="replace"))
                # What stands before the first slash may be a variable, as in `$HERE/gen.sh`.
                words |= {word.partition("/")[2] for word in words} - {""}
                self._named_in[path] = self._within(["", posixpath.dirname(path)], words | _read_by(words))
                self._named_in[path] |= self._manifests(text)
        return {name for path in paths for name in self._named_in.get(path, ())}


def _commands(lesson: Lesson, case: Case) -> Iterator[str]:
    if isinstance(lesson.meta, KnownCase):
        yield from (lesson.meta.fix, lesson.meta.instead)
    if case.spec.repro:
        yield case.spec.repro.fails
    yield from (grader.run for grader in case.spec.graders if isinstance(grader, Command))
    yield from (grader.path for grader in case.spec.graders if isinstance(grader, FileExists))
    if case.scaffold:
        yield case.files[case.scaffold].decode(errors="replace")


def _words(text: str) -> set[str]:
    return {word.rstrip("./") for word in _WORD.findall(text)} - {""}


def _spellings(word: str) -> tuple[str, ...]:
    module = word.replace(".", "/")
    return word, f"{module}.py", f"{module}/__main__.py"


def _read_by(words: set[str]) -> set[str]:
    programs = {posixpath.basename(word) for word in words}
    used = (names for tools, names in _FILES_OF_TOOLS.items() if programs & set(tools.split()))
    return {name for names in used for name in names.split()}
