"""`lessonloop sync`: brings the work tree's generated files in step with its lessons."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from lessonloop.core.agents import TITLES, agents_named
from lessonloop.core.errors import BadFile, Refused
from lessonloop.core.files import Changes, is_within, unix_lines
from lessonloop.core.repo import Repo, Snapshot, refuse_links
from lessonloop.core.terminal import count, say, warn
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.other_agents import HOW_TO_SHOW_SKILL, hidden_skills
from lessonloop.lessons.rules import RULES, pattern_problems
from lessonloop.lessons.sync import generated_files, sync_changes
from lessonloop.lessons.writing import remember_in_step, write_changes


def sync(
    repo: Repo,
    *,
    check: bool,
    discard_edits: bool = False,
    more: Callable[[Repo, Snapshot], Changes] = lambda *_: {},
) -> None:
    """`more` gives the changes that follow from the settings, and not from a lesson."""
    snapshot = repo.snapshot()
    catalog = read_catalog(snapshot)
    changes, bad_settings = sync_changes(snapshot, catalog), None
    try:
        changes = {**changes, **more(repo, snapshot)}
    except BadFile as bad:  # the lessons need not wait for that
        bad_settings = bad
    kept: list[str] = []
    if check:
        refuse_links(repo, changes)
    else:
        changes = {**changes, **snapshot.links.for_git(_restyled(repo, snapshot, catalog))}
        remember_in_step(repo, snapshot, changes)
        written = write_changes(repo, snapshot, changes, discard_edits=discard_edits)
        changes, kept = written.changes, written.kept
    for path, content in changes.items():
        say(f"{'out of step' if check else 'removed' if content is None else 'wrote'}: {path}")
    _warn_of_hidden_skills(repo, snapshot, catalog)
    problems = _problems(catalog, snapshot.layout.evals)
    for problem in problems:
        warn(problem)
    if problems:
        raise Refused("Each lesson named above is switched off.", "Correct it, and run `lessonloop sync`.")
    if kept:
        raise Refused(
            "The lessons of those files are not in step.",
            "Move each edit into its lesson. Then run `lessonloop sync --discard-edits`.",
        )
    if bad_settings:
        raise bad_settings
    if check and changes:
        raise Refused("Generated files are out of step.", "Run `lessonloop sync`, and commit what it wrote.")
    say(f"{count(len(catalog.lessons), 'lesson')} in step.")


def _restyled(repo: Repo, snapshot: Snapshot, catalog: Catalog) -> Changes:
    """The rules and skills whose lesson was restyled since the last commit, while they were not.

    That was a person and no formatter, perhaps mending the quotes in an example, so it is passed on.
    """
    wanted = generated_files(catalog.lessons.values(), snapshot.layout, snapshot.style)
    differing = [path for path, new in wanted.items() if unix_lines(snapshot.files.get(path, new)) != new]
    if not (differing and repo.git.commit_of("HEAD")):
        return {}
    last = repo.snapshot("HEAD")
    before = generated_files(read_catalog(last).lessons.values(), snapshot.layout, snapshot.style)
    return {
        path: wanted[path]
        for path in differing
        if not is_within(path, RULES)
        and wanted[path] != before.get(path)
        and unix_lines(snapshot.files[path]) == last.files.get(path)
    }


def _warn_of_hidden_skills(repo: Repo, snapshot: Snapshot, catalog: Catalog) -> None:
    hidden_from = defaultdict(list)
    with suppress(BadFile):  # whoever needs the settings reports that
        for agent in agents_named(snapshot.config.agents):
            for name, folder in hidden_skills(repo.root, catalog, agent).items():
                hidden_from[name, folder].append(TITLES[agent])
    for (name, folder), titles in hidden_from.items():
        warn(f"Your own {folder} hides the lesson {name} from {', '.join(titles)}. {HOW_TO_SHOW_SKILL}")


def _problems(catalog: Catalog, evals: str) -> list[str]:
    """List what switches a lesson off. A broken case does not, and is for the gate to report."""
    unread = [
        str(bad) for bads in catalog.broken.values() for bad in bads if not bad.path.startswith(f"{evals}/")
    ]
    return unread + [
        f"{lesson.path}: {problem}"
        for lesson in catalog.lessons.values()
        for problem in pattern_problems(lesson)
    ]
