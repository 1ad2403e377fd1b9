"""What standards and skills compile to for the team's other agents: a file each, and none that two share.

Guards and known cases need nothing here, since every agent's hooks read the same rules.
"""

import re
import tomllib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lessonloop.core.agents import Agent
from lessonloop.core.errors import BadFile
from lessonloop.core.files import Files, is_within, read_or_empty
from lessonloop.core.links import AGENTS_SKILLS, CODEX_FILES, CURSOR_RULES, GEMINI_FILES, INSTRUCTION_FILES
from lessonloop.core.repo import Snapshot
from lessonloop.lessons.blocks import blocks_in, standard_of
from lessonloop.lessons.catalog import Catalog
from lessonloop.lessons.globs import expanded
from lessonloop.lessons.lesson import Lesson, Skill, Standard
from lessonloop.lessons.marks import MARK, mark_of, skill_files
from lessonloop.lessons.registration import setting
from lessonloop.lessons.rules import RULES

FORMAT = 1
STANDARDS = f"{RULES}/standards"
"""From here a hook gives the standards to the agents that have no folder of rules."""

WITHOUT_RULES: tuple[Agent, ...] = ("codex", "gemini")
"""They read neither `.claude/rules` nor `.claude/skills`."""

_PREFERRED_SKILLS = {
    "codex": [AGENTS_SKILLS],
    "gemini": [AGENTS_SKILLS],
    "copilot": [AGENTS_SKILLS, ".github/skills"],
}
"""Where a skill hides the lesson of the same name."""
HOW_TO_SHOW_SKILL = "Rename or delete one of the two, and run `lessonloop sync`."


def files_for_other_agents(snapshot: Snapshot, catalog: Catalog, foreign: Collection[str]) -> Files:
    """`foreign` are the team's own files. One of those keeps its place, and its agents get that instead."""
    try:
        agents = snapshot.config.agents
    except BadFile:  # whoever needs the settings reports that
        return {
            path: held
            for path, held in snapshot.files.items()
            if path not in foreign and is_within(path, STANDARDS, AGENTS_SKILLS, CURSOR_RULES)
        }
    without_rules = [agent for agent in WITHOUT_RULES if agent in agents]
    if not (without_rules or {"cursor", "copilot"} & {*agents}):
        return {}
    blocks = [(block.file, standard_of(block, catalog)) for block in blocks_in(snapshot.files)]
    files_of = {lesson.id: [file for file, one in blocks if one is lesson] for _, lesson in blocks if lesson}
    taken = {path.casefold() for path in foreign}
    files: dict[str, bytes] = {}
    for lesson in catalog.lessons.values():
        mark, made = mark_of(snapshot.layout, lesson), {}
        if isinstance(lesson.meta, Standard):
            readers = {agent for file in files_of.get(lesson.id, []) for agent in _readers(snapshot, file)}
            if waiting := [agent for agent in without_rules if agent not in readers]:
                fields = {
                    "note": mark,
                    "format": FORMAT,
                    "agents": waiting,
                    "paths": expanded(lesson.meta.paths),
                }
                files[f"{STANDARDS}/{lesson.id}.json"] = (
                    f"{snapshot.style.json(fields | {'text': lesson.body})}\n".encode()
                )
            if "cursor" in agents and "cursor" not in readers:
                made = {f"{CURSOR_RULES}/{lesson.id}.mdc": _cursor_rule(lesson, lesson.meta, mark)}
        elif isinstance(lesson.meta, Skill) and is_for_any_agent(lesson.meta):
            # Copilot CLI reads Claude Code's file unless there is a copy, but fills no placeholder.
            is_needed = without_rules or ("copilot" in agents and _filled(lesson) != lesson.body)
            made = _skill(snapshot, lesson, lesson.meta, mark) if is_needed else {}
        if all(path.casefold() not in taken and snapshot.links.is_apart(path) for path in made):
            files |= made
    return files


def is_for_any_agent(skill: Skill) -> bool:
    """The others would start by themselves a skill that only a person may start, such as a deployment."""
    return str(skill.disable_model_invocation).lower() != "true"


def skill_folder(lesson: Lesson, place: str = AGENTS_SKILLS) -> str:
    return f"{place}/{lesson.place.rpartition('/')[2]}"


def hidden_skills(root: Path, catalog: Catalog, agent: str) -> dict[str, str]:
    """The skills in whose place an agent gets one of the team's own: each id with that folder."""
    return {
        lesson.id: folder
        for lesson in catalog.lessons.values()
        if isinstance(lesson.meta, Skill) and (agent not in WITHOUT_RULES or is_for_any_agent(lesson.meta))
        for place in _PREFERRED_SKILLS.get(agent, ())
        if (file := root / (folder := skill_folder(lesson, place)) / "SKILL.md").is_file()
        and MARK.encode() not in read_or_empty(file)
    }


def _readers(snapshot: Snapshot, file: str) -> list[Agent]:
    """The agents that read an instruction file by themselves, and so the standards that stand in it."""
    names = {snapshot.links.stored(file), *snapshot.links.names_of(file)}
    readers: dict[Agent, bool] = {
        "codex": _read_by_codex(snapshot) in names,
        "cursor": bool(names & {"AGENTS.md", "CLAUDE.md"}),
        "gemini": bool(names & _read_by_gemini(snapshot)),
    }
    return [agent for agent, reads in readers.items() if reads]


def _read_by_codex(snapshot: Snapshot) -> str | None:
    """The first of its files that exists, even if it is empty."""
    override, settings = CODEX_FILES
    names = [override, "AGENTS.md"]
    with suppress(ValueError):
        config = tomllib.loads(snapshot.files.get(settings, b"").decode())
        names += _names(config.get("project_doc_fallback_filenames"))
    present = {*map(snapshot.links.stored, snapshot.files), *snapshot.links.of_others}
    # A snapshot cannot tell whether any other file exists. Twice is better than never.
    absent = {override, "GEMINI.md", *INSTRUCTION_FILES} - present
    return next((name for name in names if name not in absent), None)


def _read_by_gemini(snapshot: Snapshot) -> set[str]:
    """GEMINI.md with what it imports, and the files that its settings name."""
    own, settings = GEMINI_FILES
    text = snapshot.files.get(own, b"").decode(errors="replace")
    names = {own, *re.findall(r"(?<!\S)@(?:\./)?(\S+\.md)", text)}
    with suppress(BadFile):  # registering the hooks reports that
        context = setting(settings, snapshot.files.get(settings, b""), "context", dict[str, Any]) or {}
        names.update(_names(context.get("fileName")))
    return names


def _names(value: object) -> list[str]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]


def _skill(snapshot: Snapshot, lesson: Lesson, meta: Skill, mark: str) -> dict[str, bytes]:
    """With only the two keys that all agents need, since they read front matter more strictly."""
    folder = skill_folder(lesson)
    description = " ".join(filter(None, [meta.description, str(meta.when_to_use or "")]))
    keys = snapshot.style.yaml(
        {"name": folder.rpartition("/")[2], "description": " ".join(description.split())}
    )
    return skill_files(folder, replace(lesson, body=_filled(lesson)), mark, keys)


def _filled(skill: Lesson) -> str:
    """Its steps without the placeholders that only Claude Code fills."""
    body = skill.body.replace("${CLAUDE_SKILL_DIR}", skill_folder(skill))
    if body != skill.body:
        body += f"\n\nPaths that start with `{AGENTS_SKILLS}/` are from the repository's top level."
    body = re.sub(r"\$ARGUMENTS\[(\d{1,9})\]", lambda at: f"<argument {int(at[1]) + 1} from the user>", body)
    return re.sub(r"\$ARGUMENTS\b", "<the arguments from the user>", body)


def _cursor_rule(lesson: Lesson, meta: Standard, mark: str) -> bytes:
    keys = (
        f"globs: {','.join(expanded(meta.paths))}\nalwaysApply: false" if meta.paths else "alwaysApply: true"
    )
    return f"---\n{keys}\n---\n\n<!-- {mark} -->\n\n{lesson.body}\n".encode()
