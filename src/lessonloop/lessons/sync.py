"""Compiles lessons into the files that the agents load: one per lesson, marked, with no shared index."""

import json
import posixpath
import re
from collections.abc import Iterable
from typing import Any

import yaml

from lessonloop.core.errors import Refused
from lessonloop.core.files import Changes, Files, is_within
from lessonloop.core.layout import Layout
from lessonloop.core.links import OTHER_AGENTS_FOLDERS
from lessonloop.core.manifest import read_manifest
from lessonloop.core.meaning import is_same, meaning_in
from lessonloop.core.repo import Snapshot
from lessonloop.core.style import Style
from lessonloop.lessons.blocks import blocks_in, edits_in_blocks, filled_blocks, standard_of
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.lesson import Lesson, Skill, Standard, split_front_matter
from lessonloop.lessons.loading import loaded_instruction_files
from lessonloop.lessons.marks import COPIED, MARK, copied_with, mark_of, skill_files
from lessonloop.lessons.other_agents import files_for_other_agents
from lessonloop.lessons.rules import RULES, pattern_problems, rule_of

# Claude Code drops front matter and a rule's block comments, so the mark costs no context.
_MARKED = {
    r"\.claude/rules/.+\.md|\.cursor/rules/[^/]+\.mdc": rf"\s*(---\n(?:(?!---).*\n)*---\s*)?<!-- {MARK}",
    r"\.(claude|agents)/skills/[^/]+/SKILL\.md": rf"---\s*# {MARK}",
    # Anything in these folders is ours, so that a damaged file can be mended.
    r"\.claude/lessonloop/(guards|known-cases|standards)/[^/]+\.json": "",
}
_SOURCE = re.compile(rf"{MARK}\s+(\S+);")


def generated_files(
    lessons: Iterable[Lesson], layout: Layout, style: Style | None = None
) -> dict[str, bytes]:
    """The files that `lessons` compile to. A lesson with an unusable pattern is left out."""
    files: dict[str, bytes] = {}
    for lesson in lessons:
        if not pattern_problems(lesson):
            files |= _compile(lesson, mark_of(layout, lesson), style or Style())
    return files


def sync_changes(snapshot: Snapshot, catalog: Catalog | None = None) -> Changes:
    """The changes that bring the generated files up to date, under git's paths.

    Their order leaves every written file recognisable as ours, wherever the writing stops.
    A file that means what it should is left as the team's formatter made it.
    """
    read_manifest(snapshot.files)
    catalog = catalog or read_catalog(snapshot)
    if edited := edits_in_blocks(snapshot.files, catalog):
        return {**edited, **sync_changes(snapshot.changed(edited))}
    placed = loaded_from_blocks(snapshot.files, catalog)
    lessons = [lesson for lesson in catalog.lessons.values() if lesson.id not in placed]
    _refuse_shared_places(lessons)
    wanted = generated_files(lessons, snapshot.layout, snapshot.style)
    ours = generated_paths(snapshot.files)
    _refuse_clashes(wanted, foreign := snapshot.files.keys() - ours)
    wanted |= files_for_other_agents(snapshot, catalog, foreign)
    stale = sorted(ours - wanted.keys(), key=lambda path: (is_generated(path, snapshot.files[path]), path))
    written = {
        path: content
        for path, content in wanted.items()
        if path not in ours or not is_in_step(path, snapshot.files[path], content)
    }
    return snapshot.links.for_git(dict.fromkeys(stale) | written | filled_blocks(snapshot.files, catalog))


def loaded_from_blocks(files: Files, catalog: Catalog) -> dict[str, str]:
    """The standards that need no rule, since Claude Code loads their block: each id with that file."""
    blocks = blocks_in(files)
    loaded = loaded_instruction_files(files) if blocks else []
    return {
        one.id: block.file
        for block in blocks
        if block.file in loaded and (one := standard_of(block, catalog))
    }


def with_generated(base: Snapshot, changes: Changes) -> Changes:
    """`changes`, and those that then bring the generated files up to date."""
    return {**changes, **sync_changes(base.changed(changes))}


def is_generated(path: str, content: bytes) -> bool:
    """Whether a file bears the mark. A skill's other files cannot; `generated_paths` knows those too."""
    return any(
        re.fullmatch(place, path) and re.match(mark, _decoded(content)) for place, mark in _MARKED.items()
    )


def without_mark(path: str, content: bytes) -> bytes:
    """A generated rule or skill as if a person had written it."""
    if not is_generated(path, content):
        return content
    mark = rf"<!-- {MARK}.*?-->\s*|# {MARK}[^\n]*\n(?:{COPIED}[^\n]*\n)*"
    plain = re.sub(mark.encode(), b"", content, count=1, flags=re.DOTALL)
    return re.sub(rb"\A---\s+---\s+(?=[^\s-])", b"", plain)


def generated_paths(files: Files) -> set[str]:
    """The paths among `files` that `sync` wrote."""
    return set(sources_of(files))


def generated_in_git(snapshot: Snapshot) -> set[str]:
    """The `generated_paths`, as git has them."""
    return set(map(snapshot.links.stored, sources_of(snapshot.files)))


def sources_of(files: Files) -> dict[str, str]:
    """For each of `files` that `sync` wrote, the file that it was made from."""
    found = {}
    for path, content in files.items():
        if not (path.startswith((".claude/", *OTHER_AGENTS_FOLDERS)) and is_generated(path, content)):
            continue
        text = _decoded(content)
        found[path] = source = mark[1] if (mark := _SOURCE.search(text)) else "a lesson"
        for name in copied_with(text) if path.endswith("/SKILL.md") else ():
            if (copy := f"{posixpath.dirname(path)}/{name}") in files:
                found[copy] = f"{posixpath.dirname(source)}/{name}"
    return found


def is_in_step(path: str, present: bytes, wanted: bytes) -> bool:
    if present == wanted or not is_within(path, RULES):
        return is_same(re.sub(r"\.mdc\Z", ".md", path), present, wanted)
    try:
        rules = [json.loads(content.decode()) for content in (present, wanted)]
        one, other = (rule | {"text": meaning_in("md", rule["text"])} for rule in rules)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return False
    return bool(one == other)


def _refuse_clashes(wanted: Files, foreign: Iterable[str]) -> None:
    """Refuse to overwrite a file that is not ours. Letter case is ignored, as on a teammate's Mac."""
    names = {path.casefold() for path in wanted}
    if clashes := sorted(path for path in foreign if path.casefold() in names):
        sources = {path.casefold(): source for path, source in sources_of(wanted).items()}
        raise Refused(
            f"A lesson would overwrite {', '.join(clashes)}, which `lessonloop sync` did not write.",
            f"If it is an edit, it belongs in {sources[clashes[0].casefold()]}: move it there, and delete "
            "this file. Otherwise rename the lesson.",
        )


def _refuse_shared_places(lessons: Iterable[Lesson]) -> None:
    owners: dict[str, Lesson] = {}
    for lesson in (one for one in lessons if isinstance(one.meta, Standard | Skill)):
        other = owners.setdefault(lesson.place.casefold(), lesson)
        if other is not lesson and (other.front_matter, lesson.front_matter) != (None, None):
            raise Refused(
                f"{other.path} and {lesson.path} would both be written to {lesson.place}.",
                "Rename one, or change its `provenance.place`.",
            )


def _compile(lesson: Lesson, mark: str, style: Style) -> dict[str, bytes]:
    meta = lesson.meta
    if isinstance(meta, Standard):
        keys = style.yaml({"paths": meta.paths}) if meta.paths else ""
        keys = keys if lesson.front_matter is None else lesson.front_matter
        scope = f"---\n{keys}---\n\n" if keys else ""
        return {lesson.place: f"{scope}<!-- {mark} -->\n\n{lesson.body}\n".encode()}
    if isinstance(meta, Skill):
        folder, written = lesson.place, lesson.front_matter
        keys = style.yaml(_skill_front_matter(lesson, meta)) if written is None else written
        return skill_files(folder, lesson, mark, keys)
    rule = style.json({"note": mark, **rule_of(meta, lesson.body)})
    return {f"{RULES}/{lesson.destination}s/{lesson.id}.json": f"{rule}\n".encode()}


def _skill_front_matter(lesson: Lesson, meta: Skill) -> object:
    """A generated skill's front matter: Claude Code's keys, properly spelt, with the values as written."""
    names = {re.sub("[-_]", "", name): name for name in meta.__struct_encode_fields__}
    written: Any = yaml.compose(split_front_matter(lesson.path, lesson.text)[0], yaml.SafeLoader)
    for key, _ in written.value:
        key.value = names[re.sub(r"[-_\s]", "", key.value.lower())]
    written.value = [
        (key, value) for key, value in written.value if key.value not in ("provenance", "evidence")
    ]
    return written


def _decoded(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
