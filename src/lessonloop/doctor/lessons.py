"""Checks that what the team has written reaches the agent."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress

from lessonloop.core.errors import BadFile
from lessonloop.core.git import how_to_unhide, ignored
from lessonloop.core.layout import LESSON_FOLDERS, POINTER
from lessonloop.core.state import Enrolment
from lessonloop.doctor.check import Installation, Problem, listed
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.loading import respellings
from lessonloop.lessons.registration import SETTINGS, hook_files
from lessonloop.lessons.rules import pattern_problems
from lessonloop.lessons.sync import generated_paths, sync_changes
from lessonloop.setup.agents import registration_files, script_for
from lessonloop.store.health import broken_rules
from lessonloop.upkeep import faults_of_merged

_THEN_SYNC = "Then run `lessonloop sync`."


def readable(installation: Installation) -> Iterator[Problem]:
    """Check that the settings and every lesson can be read, and that the hooks can use them."""
    try:
        _ = installation.snapshot.config
    except BadFile as problem:
        yield Problem.of(problem)
    for problems in installation.catalog.broken.values():
        yield from (Problem(problem.cause, f"{problem.remedy} {_THEN_SYNC}") for problem in problems)
    for lesson in installation.catalog.lessons.values():
        for fault in pattern_problems(lesson):
            yield Problem(f"{lesson.path} is switched off: {fault}", _THEN_SYNC)
    if enrolment := Enrolment.find(installation.repo):
        for name, fault in broken_rules(enrolment).items():
            remedy = (
                "Delete it, and run `lessonloop init`." if name.endswith(".py") else "Run `lessonloop sync`."
            )
            yield Problem(f"A hook could not use {name}: {fault}.", remedy)


def current_checks(installation: Installation) -> Iterator[Problem]:
    """Check every lesson as the gate would check a new one, short of running its cases."""
    if not (head := installation.repo.git.commit_of("HEAD")):
        return
    codebase = Codebase(installation.repo.git, head, installation.layout, head)
    limit = installation.config.gate.always_loaded_tokens
    for name, faults in faults_of_merged(installation.catalog, codebase, limit).items():
        lesson = installation.catalog.lessons[name]
        if not pattern_problems(lesson):  # `readable` has said so
            problem = f"The gate would refuse {name} today: {' '.join(faults)}"
            yield Problem(problem, f"Edit {lesson.path} or its case. Other changes are not held up.")


def generated(installation: Installation) -> Iterator[Problem]:
    """Check that the generated files are in step, and that git ignores nothing that the team needs."""
    snapshot, lessons = installation.snapshot, installation.catalog.lessons.values()
    needed = [POINTER, SETTINGS, *hook_files(installation.layout), *generated_paths(snapshot.files)]
    with suppress(BadFile):  # `readable` has said so
        agents = snapshot.config.agents
        needed += [*registration_files(agents), *script_for(installation.layout, agents)]
    needed = [*map(snapshot.links.stored, needed), *(lesson.path for lesson in lessons)]
    if hidden := ignored(installation.repo.git, [*needed, *snapshot.links.leading_to(needed)]):
        yield Problem(
            f"git ignores {listed(hidden)}, so your team never gets them.",
            how_to_unhide(installation.repo.git, hidden),
        )
    if changes := sync_changes(snapshot, installation.catalog):
        problem = f"What the agent loads is out of step with the lessons: {listed(changes)}."
        yield Problem(problem, "Run `lessonloop sync`, and commit what it writes.")


def strays(installation: Installation) -> Iterator[Problem]:
    """Check for files that look like advice, and that Claude Code never loads."""
    yield from _strays_in_lesson_folders(installation)
    claude = installation.repo.root / ".claude"
    rules = (
        file for file in claude.glob("rules/**/*") if file.suffix.lower() in (".txt", ".mdc", ".markdown")
    )
    skills = (file for file in claude.glob("skills/*.md") if file.name.lower() != "readme.md")
    for files, place in ((rules, ".claude/rules/<name>.md"), (skills, ".claude/skills/<name>/SKILL.md")):
        if paths := sorted(file.relative_to(installation.repo.root).as_posix() for file in files):
            yield Problem(f"Claude Code never loads {listed(paths)}.", f"Use `git mv` to make each {place}.")
    for path, proper in respellings(installation.repo.git.entries("ls-files", "-z")).items():
        if path != proper:
            yield Problem(f"On Linux, Claude Code never loads {path}.", f"Use `git mv` to make it {proper}.")
    agents, instead = (
        installation.snapshot.files.get(name, b"").strip() for name in ("AGENTS.md", "CLAUDE.md")
    )
    if agents and instead and b"AGENTS.md" not in instead and agents not in instead:
        problem = "Claude Code never loads AGENTS.md beside a CLAUDE.md."
        yield Problem(problem, "Add the line `@AGENTS.md` to CLAUDE.md.")


def up_to_date(installation: Installation) -> Iterator[Problem]:
    """Check that this checkout has every merged lesson."""
    merged = read_catalog(installation.repo.snapshot(installation.base)).lessons
    fork = installation.repo.git.maybe("merge-base", "HEAD", installation.base)
    had = installation.repo.git.blobs(fork, installation.layout.lesson_folders) if fork else {}
    if new := [
        name
        for name, one in merged.items()
        if one.path not in had and one.path not in installation.snapshot.files
    ]:
        remote = installation.remote
        remedy = f"Run `git pull {remote.name or '.'} {shlex.quote(remote.default_branch)}`."
        yield Problem(f"This checkout lacks merged lessons, so its sessions do too: {listed(new)}.", remedy)


def _strays_in_lesson_folders(installation: Installation) -> Iterator[Problem]:
    """Report the files in the lesson folders that are no lesson.

    git lists them: it shows links, which a snapshot passes over, and leaves out an editor's ignored litter.
    """
    known = {problem.path for problems in installation.catalog.broken.values() for problem in problems}
    known |= {lesson.path for lesson in installation.catalog.lessons.values()}
    skills = {path.rpartition("/")[0] for path in known if path.lower().endswith("/skill.md")}
    for destination, name in LESSON_FOLDERS.items():
        folder = installation.layout.path(name)
        found = installation.repo.git.entries("ls-files", "-z", "-co", "--exclude-standard", "--", folder)
        paths = [
            path
            for path in found
            if path not in known
            and _is_stray(installation, folder, path.removeprefix(folder).lstrip("/"), skills)
        ]
        if paths:
            place = installation.layout.lesson_path(destination, "<id>")
            remedy = f"Use `git mv` to make each a real file {place}, or to move it away. {_THEN_SYNC}"
            yield Problem(f"No lesson, and so never loaded: {listed(paths)}.", remedy)


def _is_stray(installation: Installation, folder: str, path: str, skills: set[str]) -> bool:
    child = path.partition("/")[0]
    belongs = child.startswith(".") or path.lower() == "readme.md" or f"{folder}/{child}" in skills
    return not belongs and os.path.lexists(installation.repo.root / folder / path)
