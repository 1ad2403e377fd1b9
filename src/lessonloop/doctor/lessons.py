"""Whether what the team has written reaches the agent."""

import os
import shlex
from collections.abc import Iterator

from lessonloop.core.errors import BadFile
from lessonloop.core.git import how_to_unhide, ignored
from lessonloop.core.layout import LESSON_FOLDERS, POINTER
from lessonloop.core.state import Enrolment
from lessonloop.doctor.check import Installation, Problem, listed
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.registration import SETTINGS, hook_files
from lessonloop.lessons.rules import pattern_problems
from lessonloop.lessons.sync import generated_files, sync_changes
from lessonloop.store.health import broken_rules

_THEN_SYNC = "Then run `lessonloop sync`."


def readable(loop: Installation) -> Iterator[Problem]:
    try:
        _ = loop.snapshot.config
    except BadFile as problem:
        yield Problem.of(problem)
    for problems in loop.catalog.broken.values():
        yield from (Problem(problem.cause, f"{problem.remedy} {_THEN_SYNC}") for problem in problems)
    for lesson in loop.catalog.lessons.values():
        for fault in pattern_problems(lesson):
            yield Problem(f"{lesson.path} is switched off: {fault}", _THEN_SYNC)
    if enrolment := Enrolment.find(loop.repo):
        for name, fault in broken_rules(enrolment).items():
            remedy = (
                "Delete it, and run `lessonloop init`." if name.endswith(".py") else "Run `lessonloop sync`."
            )
            yield Problem(f"A hook could not use {name}: {fault}.", remedy)


def generated(loop: Installation) -> Iterator[Problem]:
    wanted = generated_files(loop.catalog.lessons.values(), loop.layout)
    sources = (lesson.path for lesson in loop.catalog.lessons.values())
    if hidden := ignored(loop.repo.git, [POINTER, SETTINGS, *hook_files(loop.layout), *wanted, *sources]):
        yield Problem(
            f"git ignores {listed(hidden)}, so your team never gets them.",
            how_to_unhide(loop.repo.git, hidden),
        )
    if changes := sync_changes(loop.snapshot, loop.catalog):
        problem = f"What the agent loads is out of step with the lessons: {listed(changes)}."
        yield Problem(problem, "Run `lessonloop sync`, and commit what it writes.")


def strays(loop: Installation) -> Iterator[Problem]:
    yield from _no_lessons(loop)
    claude = loop.repo.root / ".claude"
    rules = (
        file for file in claude.glob("rules/**/*") if file.suffix.lower() in (".txt", ".mdc", ".markdown")
    )
    skills = (file for file in claude.glob("skills/*.md") if file.name.lower() != "readme.md")
    for files, place in ((rules, ".claude/rules/<name>.md"), (skills, ".claude/skills/<name>/SKILL.md")):
        if paths := sorted(file.relative_to(loop.repo.root).as_posix() for file in files):
            yield Problem(f"Claude Code never loads {listed(paths)}.", f"Use `git mv` to make each {place}.")
    agents, instead = (loop.snapshot.files.get(name, b"").strip() for name in ("AGENTS.md", "CLAUDE.md"))
    if agents and instead and b"AGENTS.md" not in instead and agents not in instead:
        problem = "Claude Code never loads AGENTS.md beside a CLAUDE.md."
        yield Problem(problem, "Add the line `@AGENTS.md` to CLAUDE.md.")


def _no_lessons(loop: Installation) -> Iterator[Problem]:
    """git lists links too, which a snapshot passes over, and leaves out an editor's ignored litter."""
    known = {problem.path for problems in loop.catalog.broken.values() for problem in problems}
    known |= {lesson.path for lesson in loop.catalog.lessons.values()}
    skills = {path.rpartition("/")[0] for path in known if path.lower().endswith("/skill.md")}
    for destination, name in LESSON_FOLDERS.items():
        folder = loop.layout.path(name)
        found = loop.repo.git.entries("ls-files", "-z", "-co", "--exclude-standard", "--", folder)
        paths = [
            path
            for path in found
            if path not in known and _is_stray(loop, folder, path.removeprefix(folder).lstrip("/"), skills)
        ]
        if paths:
            place = loop.layout.lesson_path(destination, "<id>")
            remedy = f"Use `git mv` to make each a real file {place}, or to move it away. {_THEN_SYNC}"
            yield Problem(f"No lesson, and so never loaded: {listed(paths)}.", remedy)


def _is_stray(loop: Installation, folder: str, path: str, skills: set[str]) -> bool:
    child = path.partition("/")[0]
    belongs = child.startswith(".") or path.lower() == "readme.md" or f"{folder}/{child}" in skills
    return not belongs and os.path.lexists(loop.repo.root / folder / path)


def up_to_date(loop: Installation) -> Iterator[Problem]:
    merged = read_catalog(loop.repo.snapshot(loop.base)).lessons
    fork = loop.repo.git.maybe("merge-base", "HEAD", loop.base)
    had = loop.repo.git.blobs(fork, loop.layout.lesson_folders) if fork else {}
    if new := [
        name for name, one in merged.items() if one.path not in had and one.path not in loop.snapshot.files
    ]:
        remote = loop.remote
        remedy = f"Run `git pull {remote.name or '.'} {shlex.quote(remote.default_branch)}`."
        yield Problem(f"This checkout lacks merged lessons, so its sessions do too: {listed(new)}.", remedy)
