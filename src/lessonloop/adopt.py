"""`lessonloop adopt`: makes lessons of the instructions that a team already has, word for word."""

import codecs
import difflib
import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from lessonloop.core.errors import Refused, WrongUsage
from lessonloop.core.files import Changes, Files, as_text, is_within, unix_lines
from lessonloop.core.ignoring import unseen
from lessonloop.core.manifest import FORMAT as MANIFEST_FORMAT
from lessonloop.core.manifest import read_manifest
from lessonloop.core.repo import INSTRUCTION_FILES, Repo, Snapshot, refuse_links
from lessonloop.core.terminal import confirm, count, say, warn
from lessonloop.core.text import estimate_tokens
from lessonloop.lessons.blocks import block_of, blocks_in
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.front_matter import split_as_loaded
from lessonloop.lessons.instructions import is_bundled
from lessonloop.lessons.lesson import (
    ID,
    Destination,
    Lesson,
    Provenance,
    as_loaded,
    parse_lesson,
    split_front_matter,
)
from lessonloop.lessons.loading import loaded_instruction_files, respellings
from lessonloop.lessons.paths import owner_of, place_of
from lessonloop.lessons.sync import generated_paths, sources_of, sync_changes
from lessonloop.lessons.tokens import loaded_part
from lessonloop.lessons.writing import write_changes

_FOLDERS = (".claude/rules", ".claude/skills")
_MOST_FILES = 1000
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
    is_whole: bool = True
    """Whether it is adopted when no section is named."""


def show_candidates(repo: Repo) -> None:
    snapshot = repo.snapshot()
    found = list(_candidates(snapshot.changed(dict.fromkeys(_unseen(repo, snapshot, snapshot.files)))))
    for one in found:
        part = f'  --section "{one.section.title}"' if one.section else ""
        say(f"{estimate_tokens(one.content.decode(errors='replace')):>6,} tokens  {one.source}{part}")
    say("\nRun `lessonloop adopt` with one of these." if found else "There is nothing to adopt.")


def adopt(repo: Repo, source: str, titles: Sequence[str], lesson_id: str | None, *, yes: bool) -> bool:
    """Return whether anything was adopted."""
    snapshot = repo.snapshot()
    source = snapshot.links.loaded(source)
    snapshot = _without_ignored(repo, snapshot, source)
    if read_manifest(snapshot.files).format < MANIFEST_FORMAT:
        cause = "This repository's gate is from an older lessonloop, which cannot read what `adopt` writes."
        raise Refused(cause, "Run `lessonloop init` first, and merge the result.")
    if is_within(source, snapshot.layout.path("standards"), snapshot.layout.path("skills")):
        _count_as_adopted(repo, snapshot, source, yes=yes)
        return True
    is_folder = source in _FOLDERS and not titles
    chosen = _all_that_fit(snapshot, source) if is_folder else _choose(snapshot, source, titles)
    if lesson_id and len(chosen) > 1:
        raise WrongUsage("--id names one lesson, and this would make several.", "Choose one --section.")
    chosen = [replace(one, id=lesson_id) for one in chosen] if lesson_id else _with_free_ids(snapshot, chosen)
    if not chosen:
        say(f"There is nothing more to adopt in {source}.")
        return False
    _check_that_it_loads(snapshot, source)
    lessons = _lesson_files(snapshot, chosen)
    leftovers = _leftovers(snapshot, source, chosen)
    changes = _with_generated(snapshot, lessons, leftovers)
    refuse_links(repo, changes)
    for one in chosen:
        part = f' "{one.section.title}"' if one.section else ""
        say(f"  {one.source}{part} -> {snapshot.layout.lesson_path(one.destination, one.id)}")
    confirm(f"Adopt {count(len(chosen), 'lesson')}?", yes=yes)
    write_changes(repo, snapshot, changes)
    _keep_tracked(repo, snapshot, chosen)
    if source in INSTRUCTION_FILES:
        say(
            f"The text stays in {source} too. Edit it in either place, and `lessonloop sync` copies the edit."
        )
    say("Commit this. It needs no case until an instruction changes; `lessonloop audit` tries to draft one.")
    return True


def _with_generated(snapshot: Snapshot, lessons: Changes, leftovers: Changes) -> Changes:
    """The lessons go first, so that a run which is killed has lost nothing."""
    moved = snapshot.changed({**lessons, **leftovers})
    catalog = read_catalog(moved)
    after = moved.changed(sync_changes(moved, catalog)).files
    # Only `sync` switches a broken lesson off, since it says so.
    broken = catalog.broken.keys() - catalog.lessons.keys()
    spared = {
        path for path, one in sources_of(snapshot.files).items() if owner_of(moved.layout, one) in broken
    }
    changes = {
        path: after.get(path)
        for path in (*lessons, *after, *snapshot.files)
        if path not in spared and not _is_unchanged(snapshot.files.get(path), after.get(path))
    }
    return snapshot.links.for_git(changes)


def _is_unchanged(old: bytes | None, new: bytes | None) -> bool:
    """A skill's `.bat` file keeps its line ends."""
    return old == new or (old is not None and unix_lines(old) == new)


def _keep_tracked(repo: Repo, snapshot: Snapshot, chosen: Sequence[_Candidate]) -> None:
    """A skill's file that git has stays in git, even where an ignore rule matches its new path."""
    folders = {one.id: posixpath.dirname(snapshot.layout.lesson_path("skill", one.id)) for one in chosen}
    copies = [f"{folders[one.id]}/{name}" for one in chosen for name in one.extras]
    hidden = unseen(repo.git, [*copies, *(f"{folder}/SKILL.md" for folder in folders.values() if copies)])
    wholly = [folder for folder in folders.values() if f"{folder}/SKILL.md" in hidden]
    if hidden := {path for path in hidden if not is_within(path, *wholly)}:
        sparse = ["--sparse"] if repo.checkout().outside(hidden) else []
        repo.git.run("add", "--force", "--intent-to-add", *sparse, "--", *hidden)


def _unseen(repo: Repo, snapshot: Snapshot, paths: Iterable[str]) -> list[str]:
    return sorted(map(snapshot.links.loaded, unseen(repo.git, [snapshot.links.stored(one) for one in paths])))


def _without_ignored(repo: Repo, snapshot: Snapshot, source: str) -> Snapshot:
    """Leave out what git ignores at `source`, such as a skill's `.env`. That stays where it is."""
    source = source.removesuffix("/SKILL.md")
    if source.startswith("../") or (source not in INSTRUCTION_FILES and snapshot.links.barrier(source)):
        raise Refused(f"{source} is not kept in this repository.", "Copy it in first, if it is for the team.")
    hidden = _unseen(repo, snapshot, (path for path in snapshot.files if is_within(path, source)))
    if main := {source, f"{source}/SKILL.md"}.intersection(hidden):
        raise Refused(
            f"git ignores {main.pop()}, and a lesson is for the whole team.",
            "Commit it first, if it is to be.",
        )
    if hidden:
        warn(f"git ignores {count(len(hidden), 'file')}, such as {hidden[0]}. Each stays, and is not copied.")
    return snapshot.changed(dict.fromkeys(hidden))


def _check_that_it_loads(snapshot: Snapshot, source: str) -> None:
    if source in INSTRUCTION_FILES and source not in loaded_instruction_files(snapshot.files):
        raise Refused(
            f"Claude Code does not load {source} beside a CLAUDE.md, so its text would be new to it.",
            f"Add the line `@{source}` to CLAUDE.md, and merge that first.",
        )
    if (proper := respellings([source]).get(source, source)) != source:
        warn(f"On Linux, Claude Code does not load {source}. Use `git mv` to make it {proper}.")


def _count_as_adopted(repo: Repo, snapshot: Snapshot, source: str, *, yes: bool) -> None:
    """Record the tokens of lessons that were adopted by hand or by 0.1.0, and still have no case."""
    catalog = read_catalog(snapshot)
    changes = {
        lesson.path: _with_provenance(snapshot, lesson, "")
        for lesson in catalog.lessons.values()
        if is_within(lesson.path, source)
        and not lesson.meta.provenance
        and all(case.is_quiet for case in catalog.cases.get(lesson.id, []))
    }
    if not changes:
        raise WrongUsage(f"{source} has no lesson without a case and a `provenance`.", "It needs nothing.")
    confirm(f"Take {count(len(changes), 'adopted lesson')} out of the budget for tokens?", yes=yes)
    repo.apply(changes)
    say(f"Commit this. {count(len(changes), 'lesson')} will no longer count against the budget for tokens.")


def _with_provenance(snapshot: Snapshot, lesson: Lesson, source: str) -> bytes:
    """A lesson's file, with its origin and its tokens added to the front matter. No other line changes."""
    if lesson.meta.provenance:
        return lesson.text.encode()
    place = "" if lesson.front_matter is None else source
    provenance = Provenance(source=source, adopted_tokens=estimate_tokens(loaded_part(lesson)), place=place)
    front_matter, body = (
        split_as_loaded(lesson.text) if place else split_front_matter(lesson.path, lesson.text)[::2]
    )
    gap = "" if lesson.text != body else "\n"
    return f"---\n{front_matter}{snapshot.style.yaml({'provenance': provenance})}---\n{gap}{body}".encode()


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
            name = skill[1] if ID.fullmatch(skill[1]) and "---" not in skill[1] else _id_from(skill[1])
            yield _Candidate(folder, name, "skill", content, extras)


def _section_candidates(path: str, content: bytes) -> Iterator[_Candidate]:
    lines = as_text(path, content).split("\n")
    found, adopted = sections(lines), {line for block in blocks_in({path: content}) for line in block.lines}
    whole = outermost(found)
    for section in (one for one in found if one.lines.start not in adopted):
        own = itertools.takewhile(lambda number: number not in adopted, section.lines)
        text = "\n".join(lines[number] for number in own).rstrip() + "\n"
        yield _Candidate(
            path, _id_from(section.title), "standard", text.encode(), {}, section, section in whole
        )


def _id_from(name: str) -> str:
    """Make a lesson's id of a name. Letters of any script are kept, since a person chose them."""
    return "-".join(re.findall(r"[^\W_]+", name.lower()))[:48].rstrip("-") or "section"


def _choose(snapshot: Snapshot, source: str, titles: Sequence[str]) -> list[_Candidate]:
    """Return what to adopt from `source`: the sections with these titles, or all that can move."""
    found = [one for one in _candidates(snapshot) if one.source == source.removesuffix("/SKILL.md")]
    if not found and not titles and any(block.file == source for block in blocks_in(snapshot.files)):
        return []
    if not found:
        cause = (
            f"{source} is not a hand-written rule or skill, or a top-level instruction file with headings."
        )
        raise WrongUsage(cause, "`lessonloop adopt` with no arguments lists what can be adopted.")
    if titles:
        return _titled(found, titles)
    chosen = []
    for one in (one for one in found if one.is_whole):
        if imports := _imports(one):
            warn(f"Leaving `{one.id}` where it is: it imports {imports}, which works only from there.")
        else:
            chosen.append(one)
    return chosen


def _all_that_fit(snapshot: Snapshot, folder: str) -> list[_Candidate]:
    chosen = []
    for one in (one for one in _candidates(snapshot) if is_within(one.source, folder)):
        try:
            _lesson_of(one)
            chosen.append(one)
        except Refused as problem:
            warn(f"Left {one.source} as it is. {problem}")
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


def _with_free_ids(snapshot: Snapshot, chosen: Sequence[_Candidate]) -> list[_Candidate]:
    """Number each lesson whose name is taken, since a file may well have two sections called `Examples`."""
    catalog, named = read_catalog(snapshot), []
    places = (place_of(snapshot.layout, path) for path in snapshot.files)
    is_section = any(one.section for one in chosen)
    taken = {"readme"} | {
        one.lesson.lower() for one in places if one and (is_section or one.role == "lesson")
    }
    # A run that was killed has left lessons that have neither a block nor a rule.
    unplaced = catalog.lessons.keys() - {block.id for block in blocks_in(snapshot.files)}
    left = {
        name: catalog.lessons[name].body
        for name in unplaced
        if f".claude/rules/{name}.md" not in snapshot.files
    }
    # For a rule or a skill, it has left a lesson with that place.
    halfway = {
        lesson.place: lesson.id for lesson in catalog.lessons.values() if lesson.front_matter is not None
    }
    for one in chosen:
        names = itertools.chain([one.id], (f"{one.id}-{number}" for number in itertools.count(2)))
        text = one.content.decode(errors="replace").strip()
        free = (
            name for name in names if name.lower() not in taken or (one.section and left.get(name) == text)
        )
        name = halfway.get(one.source) or next(free)
        taken.add(name.lower())
        left.pop(name, None)
        named.append(replace(one, id=name))
    return named


def _lesson_of(one: _Candidate) -> Lesson:
    if imports := _imports(one):
        raise Refused(f"`{one.id}` imports {imports}.", "Move that line out of the section first.")
    if len(one.extras) > _MOST_FILES:
        cause = f"{one.source} has over {_MOST_FILES:,} files, which is too many to list in its SKILL.md."
        raise Refused(cause, "Have git ignore what is installed or built there.")
    if one.section:
        return parse_lesson(one.id, one.destination, one.source, one.content)
    return as_loaded(one.id, one.destination, one.source, as_text(one.source, one.content), one.extras)


def _lesson_files(snapshot: Snapshot, chosen: Sequence[_Candidate]) -> Changes:
    catalog, files = read_catalog(snapshot), {}
    for one in chosen:
        lesson = _lesson_of(one)
        path = snapshot.layout.lesson_path(one.destination, one.id)
        if one.id in catalog.broken or catalog.lessons.get(one.id, lesson).advice != lesson.advice:
            raise Refused(f"There is another lesson called `{one.id}`.", "Give this one a name with --id.")
        files[path] = _with_provenance(snapshot, lesson, one.source)
        parse_lesson(one.id, one.destination, one.source, files[path])  # checks the id
        files |= {posixpath.join(posixpath.dirname(path), name): held for name, held in one.extras.items()}
    return files


def _leftovers(snapshot: Snapshot, source: str, chosen: Sequence[_Candidate]) -> Changes:
    """Return the changes to the source: each section made a block where it stands, or the files deleted."""
    if source not in INSTRUCTION_FILES:
        folders = tuple(f"{one.source}/" for one in chosen)
        return {path: None for path in snapshot.files if f"{path}/".startswith(folders)}
    content = snapshot.files[source]
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    lines = content.removeprefix(mark).splitlines(keepends=True)
    starts = {one.section.lines.start: one for one in chosen if one.section}
    for start, one in sorted(starts.items(), reverse=True):
        end, path = start + one.content.count(b"\n"), snapshot.layout.lesson_path("standard", one.id)
        block = block_of(path, one.content.decode().strip()) + "\n" * lines[end - 1].endswith((b"\n", b"\r"))
        lines[start:end] = [block.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode()]
    return {source: mark + b"".join(lines)}
