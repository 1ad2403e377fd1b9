"""`lessonloop adopt`: moves instructions that a team already has into the lesson folders, word for word."""

import difflib
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lessonloop.core.errors import Refused, WrongUsage
from lessonloop.core.files import Changes, Files, apply_changes, as_text
from lessonloop.core.repo import INSTRUCTION_FILES, Repo, Snapshot, refuse_links, warn_if_ignored
from lessonloop.core.terminal import confirm, count, say, warn
from lessonloop.core.text import estimate_tokens
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.instructions import is_bundled
from lessonloop.lessons.lesson import Destination, parse_lesson
from lessonloop.lessons.sync import generated_paths, sync_changes

_HEADING = re.compile(r"\ufeff? {0,3}(#{1,6})[ \t]+(.*?)(?:[ \t]+#+)?\s*\Z")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")
_IMPORT = re.compile(r"(?<!\S)@[\w~./-]*(?:\.\w+|/[\w.-]+)")


@dataclass(frozen=True)
class Section:
    """A Markdown heading and the text under it."""

    title: str
    level: int
    lines: range
    """Its line numbers, counted from 0, with those of its subsections."""


@dataclass(frozen=True)
class _Candidate:
    """A hand-written rule, skill or section that could become a lesson."""

    source: str
    """A file, or a skill's folder."""
    id: str
    destination: Destination
    content: bytes
    extras: Files
    section: Section | None = None


def show_candidates(repo: Repo) -> None:
    found = list(_candidates(repo.snapshot()))
    for one in found:
        part = f'  --section "{one.section.title}"' if one.section else ""
        say(f"{estimate_tokens(one.content.decode(errors='replace')):>6,} tokens  {one.source}{part}")
    say("\nRun `lessonloop adopt` with one of these." if found else "There is nothing to adopt.")


def adopt(repo: Repo, source: str, titles: Sequence[str], lesson_id: str | None, *, yes: bool) -> None:
    snapshot = repo.snapshot()
    chosen = _choose(snapshot, source, titles)
    if lesson_id and len(chosen) > 1:
        raise WrongUsage("--id names one lesson, and this would make several.", "Choose one --section.")
    chosen = [replace(one, id=lesson_id or one.id) for one in chosen]
    lessons = _lesson_files(snapshot, chosen)
    leftovers = _leftovers(snapshot, source, chosen)
    generated = sync_changes(snapshot.changed({**lessons, **leftovers}))
    refuse_links(repo, generated)
    for one in chosen:
        part = f' "{one.section.title}"' if one.section else ""
        say(f"  {one.source}{part} -> {snapshot.layout.lesson_path(one.destination, one.id)}")
    if source == "AGENTS.md":
        warn("Text that leaves AGENTS.md reaches Claude Code alone, and no other agent that reads that file.")
    confirm(f"Move {count(len(chosen), 'lesson')}?", yes=yes)
    # The old text goes last, so that a run which is killed has lost nothing.
    apply_changes(
        repo.root, {**lessons, **generated} | {p: c for p, c in leftovers.items() if p not in generated}
    )
    say("Commit this. It needs no case until its next edit, and `lessonloop audit` will try to draft one.")
    warn_if_ignored(repo, [*lessons, *generated])


def sections(lines: Sequence[str]) -> list[Section]:
    headings = [(number, found) for number, line in _prose_lines(lines) if (found := _HEADING.match(line))]
    result = []
    for place, (start, found) in enumerate(headings, 1):
        later = (number for number, other in headings[place:] if len(other[1]) <= len(found[1]))
        result.append(Section(found[2], len(found[1]), range(start, next(later, len(lines)))))
    return result


def outermost(found: Sequence[Section]) -> list[Section]:
    """Return the sections that are inside no other. A title that spans the whole file does not count."""
    if len(found) > 1 and found[0].lines.stop > found[-1].lines.start:
        found = found[1:]
    return [one for one in found if not any(one.lines.start in other.lines[1:] for other in found)]


def _imported_files(lines: Sequence[str]) -> list[str]:
    """List the `@path` imports. Claude Code resolves one from the file that holds it, so it cannot move."""
    return [path for _, line in _prose_lines(lines) for path in _IMPORT.findall(re.sub("`[^`]*`", "", line))]


def _prose_lines(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the lines outside code blocks, with their numbers."""
    opening = ""
    for number, line in enumerate(lines):
        fence = _FENCE.match(line)
        if opening:
            opening = "" if fence and fence[1].startswith(opening) and not fence[2].strip() else opening
        elif fence and "`" not in fence[2]:
            opening = fence[1]
        else:
            yield number, line


def _candidates(snapshot: Snapshot) -> Iterator[_Candidate]:
    generated = generated_paths(snapshot.files)
    for path, content in sorted(snapshot.files.items()):
        if path in INSTRUCTION_FILES:
            yield from _section_candidates(path, content)
        elif path in generated or is_bundled(path, content):
            continue
        elif rule := re.fullmatch(r"\.claude/rules/(.+)\.md", path):
            yield _Candidate(path, _id_from(rule[1]), "standard", content, {})
        elif skill := re.fullmatch(r"\.claude/skills/([^/]+)/SKILL\.md", path):
            folder = posixpath.dirname(path)
            beside = (other for other in snapshot.files if other.startswith(f"{folder}/") and other != path)
            extras = {posixpath.relpath(other, folder): snapshot.files[other] for other in beside}
            yield _Candidate(folder, skill[1], "skill", content, extras)


def _section_candidates(path: str, content: bytes) -> Iterator[_Candidate]:
    lines = as_text(path, content).split("\n")
    for section in sections(lines):
        text = "\n".join(lines[section.lines.start : section.lines.stop]).rstrip() + "\n"
        yield _Candidate(path, _id_from(section.title), "standard", text.encode(), {}, section)


def _id_from(name: str) -> str:
    """Make a lesson's id of a name. Letters of any script are kept, since a person chose them."""
    return "-".join(re.findall(r"[^\W_]+", name.lower()))[:48].rstrip("-") or "section"


def _choose(snapshot: Snapshot, source: str, titles: Sequence[str]) -> list[_Candidate]:
    """Return what to adopt from `source`: the sections with these titles, or all that can move."""
    found = [one for one in _candidates(snapshot) if one.source == source.removesuffix("/SKILL.md")]
    if not found:
        cause = f"{source} is not a hand-written rule or skill, or an instruction file with headings."
        raise WrongUsage(cause, "`lessonloop adopt` with no arguments lists what can be adopted.")
    if titles:
        return _titled(found, titles)
    whole = outermost([one.section for one in found if one.section])
    chosen = []
    for one in (one for one in found if one.section in (None, *whole)):
        if imports := _imports(one):
            warn(f"Leaving `{one.id}` where it is: it imports {imports}, which works only from there.")
        else:
            chosen.append(one)
    return chosen


def _titled(found: Sequence[_Candidate], titles: Sequence[str]) -> list[_Candidate]:
    names = [one.section.title.casefold() if one.section else "" for one in found]
    chosen = []
    for title in dict.fromkeys(title.lstrip("# ").strip().casefold() for title in titles):
        if names.count(title) > 1:
            raise WrongUsage(
                f"Several sections are called `{title}`.", "Adopt the section around one of them."
            )
        if title not in names:
            nearest = difflib.get_close_matches(title, names, n=1)
            remedy = f"Did you mean `{nearest[0]}`?" if nearest else "`lessonloop adopt` lists the sections."
            raise WrongUsage(f"{found[0].source} has no section `{title}`.", remedy)
        chosen.append(found[names.index(title)])
    lines = [number for one in chosen if one.section for number in one.section.lines]
    if len(lines) != len(set(lines)):
        raise WrongUsage("One of these sections is inside another.", "Adopt the inner one first.")
    return chosen


def _imports(candidate: _Candidate) -> str:
    """Return the files that a section imports, as a list for a message; empty if there are none."""
    lines = candidate.content.decode(errors="replace").splitlines() if candidate.section else []
    return ", ".join(_imported_files(lines))


def _lesson_files(snapshot: Snapshot, chosen: Sequence[_Candidate]) -> Changes:
    catalog, files = read_catalog(snapshot), {}
    for one in chosen:
        if imports := _imports(one):
            raise Refused(f"`{one.id}` imports {imports}.", "Move that line out of the section first.")
        lesson = parse_lesson(one.id, one.destination, one.source, one.content, one.extras)
        path = snapshot.layout.lesson_path(one.destination, one.id)
        if (
            path in files
            or one.id in catalog.broken
            or catalog.lessons.get(one.id, lesson).advice != lesson.advice
        ):
            raise Refused(f"There is another lesson called `{one.id}`.", "Give this one a name with --id.")
        files[path] = one.content
        files |= {posixpath.join(posixpath.dirname(path), name): held for name, held in one.extras.items()}
    return files


def _leftovers(snapshot: Snapshot, source: str, chosen: Sequence[_Candidate]) -> Changes:
    """Return the changes to the source: every line that stays as it was, or its files deleted."""
    moved = {number for one in chosen if one.section for number in one.section.lines}
    if moved:
        lines = snapshot.files[source].splitlines(keepends=True)
        return {source: b"".join(line for number, line in enumerate(lines) if number not in moved)}
    return {
        path: None for one in chosen for path in snapshot.files if f"{path}/".startswith(f"{one.source}/")
    }
