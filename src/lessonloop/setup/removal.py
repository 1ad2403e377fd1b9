"""What `lessonloop remove` changes in the work tree, and what it keeps."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lessonloop.core.errors import BadFile
from lessonloop.core.files import Files, is_within, unix_lines, with_changes
from lessonloop.core.ignoring import unseen
from lessonloop.core.layout import POINTER
from lessonloop.core.manifest import MANIFEST
from lessonloop.core.meaning import is_same
from lessonloop.core.repo import Repo
from lessonloop.core.text import estimate_tokens
from lessonloop.lessons.blocks import blocks_in, unwrapped
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.instructions import NOTE_SKILL, NOTE_SKILL_PATH
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.paths import owner_of
from lessonloop.lessons.plain import denials, plain_rule
from lessonloop.lessons.registration import SETTINGS, hook_files, with_denials, without_hooks
from lessonloop.lessons.rules import RULES
from lessonloop.lessons.sync import generated_paths, sources_of, sync_changes, without_mark
from lessonloop.lessons.writing import HandEdits
from lessonloop.setup.agents import registration_changes
from lessonloop.setup.init import installed_files
from lessonloop.setup.recipes import propose_setup
from lessonloop.setup.settings import STARTER, with_setup


@dataclass
class Removal:
    changes: dict[str, bytes | None] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)
    """The files of lessonloop's that stay, each with the reason."""
    sources: dict[str, str] = field(default_factory=dict)
    """The lesson's file behind each plain one."""
    weakened: list[str] = field(default_factory=list)
    """For each guard and known case, what it has become."""
    tokens: int = 0
    """What those add to every session."""
    workflows: str = ""
    """The text of lessonloop's workflows, which names their secrets."""


def plan_removal(repo: Repo) -> Removal:
    return _Planner(repo).plan()


class _Planner:
    def __init__(self, repo: Repo) -> None:
        self.repo, self.snapshot, self.removal = repo, repo.snapshot(), Removal()
        self.layout, self.catalog = self.snapshot.layout, read_catalog(self.snapshot)
        self.installed = installed_files(repo)
        self.files = {**self.snapshot.files, **repo.read(SETTINGS, *self.installed)}
        self.personal = unseen(repo.git, [lesson.path for lesson in self.catalog.lessons.values()])
        head = repo.git.commit_of("HEAD")
        self.committed: Files = repo.snapshot(head).files if head else {}

    def plan(self) -> Removal:
        """The plain files are written before anything is deleted."""
        for name in self.catalog.broken.keys() - self.catalog.lessons.keys():
            problem = self.catalog.broken[name][0]
            if not is_within(problem.path, self.layout.evals):
                remedy = "Mend or delete this lesson first, so that it is not lost unseen."
                raise BadFile(problem.path, problem.problem, remedy, problem.line)
        loaded = self._plain_files()
        written = {path: new for path, new in loaded.items() if new is not None}
        wanted = {**written, SETTINGS: self._settings(), **loaded, **dict.fromkeys(self._deletions())}
        changes = {path: new for path, new in wanted.items() if new != self.files.get(path)}
        changes = {**registration_changes(self.repo, self.layout, ()), **changes}
        self.removal.changes = self.snapshot.links.for_git(changes)
        self.removal.workflows = "".join(
            self.files[path].decode(errors="replace") for path in self.installed if path.endswith(".yml")
        )
        return self.removal

    def _plain_files(self) -> dict[str, bytes | None]:
        """Each file stays where it is, so that it loads as before."""
        changes, ours = sync_changes(self.snapshot, self.catalog), generated_paths(self.files)
        synced = {self.snapshot.links.loaded(path): new for path, new in changes.items()}
        edits = HandEdits(self.repo, self.snapshot)
        for path in edits.among(changes):
            if not edits.is_committed(path):
                del synced[path]
                self.removal.kept[path] = "it has uncommitted changes that its lesson lacks"
        files = with_changes(self.snapshot.files, synced)
        self.removal.sources = sources_of(files)
        plain: dict[str, bytes | None] = {path: None for path in ours if path not in self.removal.kept}
        for path in sorted(generated_paths(files)):
            if not is_within(path, RULES):
                plain[path] = without_mark(path, files[path])
        for path in {block.file for block in blocks_in(self.files)}:
            plain[path] = unwrapped(path, files[path])
        for lesson in self.catalog.lessons.values():
            if isinstance(lesson.meta, Guard | KnownCase):
                path = f".claude/rules/{lesson.id}.md"
                while path.lower() in map(str.lower, {*files, *plain}):
                    path = path.removesuffix(".md") + f"-{lesson.destination}.md"
                self.removal.sources[path] = lesson.path
                plain[path] = rule = plain_rule(lesson)
                self.removal.tokens += estimate_tokens(rule.decode())
                self.removal.weakened.append(
                    _what_is_left(lesson, is_shared=lesson.path not in self.personal)
                )
        return plain

    def _settings(self) -> bytes | None:
        shared = (one for one in self.catalog.lessons.values() if one.path not in self.personal)
        guards = (one.meta for one in shared if isinstance(one.meta, Guard))
        before = self.files.get(SETTINGS, b"")
        after = with_denials(without_hooks(before), [entry for guard in guards for entry in denials(guard)])
        if after == before:
            return self.files.get(SETTINGS)
        return None if after.strip() == b"{}" else after

    def _deletions(self) -> Iterator[str]:
        """Only what git or the package still has is deleted. The pointer goes last."""
        for path in self.snapshot.files:
            if path == self.layout.config and self._is_starter(path):
                yield path
            elif path == self.layout.config or owner_of(self.layout, path) in self.catalog.lessons:
                if self._is_committed(path):
                    yield path
                else:
                    self.removal.kept[path] = "it is not committed"
            elif is_within(path, self.layout.path("extractor")) and path not in self.installed:
                self.removal.kept[path] = "it is your own"
        shipped = hook_files(self.layout) | {NOTE_SKILL_PATH: NOTE_SKILL}
        unlisted = {path: True for path, held in shipped.items() if is_same(path, self.files.get(path), held)}
        for path, is_unedited in (self.installed | unlisted).items():
            if path == self.layout.config:
                continue
            if is_unedited:
                yield path
            elif path.endswith(".yml"):
                self.removal.kept[path] = "you have edited it, and it will FAIL until you delete or change it"
            else:
                self.removal.kept[path] = "you have edited it"
        yield from self._hook_cache()
        yield from (MANIFEST, POINTER)

    def _hook_cache(self) -> Iterator[str]:
        """What the hooks left in `__pycache__`. The team's own hooks may use that folder too."""
        names = {
            posixpath.basename(path).partition(".")[0] for path in (*self.installed, *hook_files(self.layout))
        }
        for file in sorted((self.repo.root / self.layout.path("hooks/__pycache__")).rglob("*")):
            if file.is_file() and (file.suffix != ".pyc" or file.name.partition(".")[0] in names):
                path = file.relative_to(self.repo.root).as_posix()
                if file.name != ".gitignore" or not self._has_own_scripts():
                    self.files[path] = b""
                    yield path

    def _has_own_scripts(self) -> bool:
        scripts = (
            path
            for path in self.files
            if re.fullmatch(rf"{re.escape(self.layout.path('hooks'))}/[^/]+\.py", path)
        )
        return any(path not in self.installed for path in scripts)

    def _is_starter(self, path: str) -> bool:
        starter = with_setup(path, STARTER, propose_setup(self.repo), even_if_blank=False)
        return self.installed.get(path, False) or is_same(path, self.files[path], starter)

    def _is_committed(self, path: str) -> bool:
        return path in self.committed and unix_lines(self.committed[path]) == unix_lines(self.files[path])


def _what_is_left(lesson: Lesson, *, is_shared: bool) -> str:
    if not isinstance(lesson.meta, Guard):
        return f"The known case {lesson.id} is a rule, and is no longer recalled when its error occurs."
    if is_shared and (entries := denials(lesson.meta)):
        return (
            f"The guard {lesson.id} is a rule, and the permission {', '.join(entries)} denies its plain form."
        )
    return f"The guard {lesson.id} is only a rule: NOTHING blocks its calls."
