"""The files that `init` lays into a repository."""

import re

from lessonloop.capture.registration import hook_files
from lessonloop.core import shipped
from lessonloop.core.layout import Layout
from lessonloop.lessons.bundled import NOTE_SKILL, NOTE_SKILL_PATH
from lessonloop.lessons.schemas import CONFIG_HEADER, schema_files
from lessonloop.lessons.sync import unix_lines
from lessonloop.setup.source import Source

_FOLDERS = {
    "standards": "How code is written here. Each `<id>.md` is one concern, and is loaded as a rule.",
    "skills": "Flows and their steps. Each `<id>/SKILL.md` is loaded as a skill.",
    "known-cases": "Failures that come back. Each `<id>.md` is given to the agent when its `error` occurs.",
    "hooks/guards": "Calls that must not happen. Each `<id>.md` denies the tool calls that it matches.",
    "evals": "The proof of each lesson: `<id>/case.yaml` fails without lesson `<id>`, and passes with it.",
}
_HOW = "`lessonloop new` starts a lesson with its case. After an edit, run `lessonloop sync` and commit."
_SOURCE_LINE = re.compile(rb"^( +LESSONLOOP_SOURCE: )[^\r\n$]*(?=\r?$)", re.MULTILINE)


def team_files(layout: Layout) -> dict[str, bytes]:
    """What goes in the folders that the team owns. A README holds each folder's place in git."""
    files = {
        layout.path(f"{name}/README.md"): f"{text}\n\n{_HOW}\n".encode() for name, text in _FOLDERS.items()
    }
    files |= {layout.path(path): content for path, content in shipped.matching("extractor/*.*").items()}
    files[layout.config] = CONFIG_HEADER.encode() + files[layout.config]
    files |= hook_files(layout) | schema_files(layout)
    return {path: unix_lines(content) for path, content in files.items()}


def starter_files(layout: Layout, source: Source) -> dict[str, bytes]:
    workflows = shipped.matching(".github/workflows/lessonloop-*.yml")
    return {
        **team_files(layout),
        NOTE_SKILL_PATH: NOTE_SKILL,
        **source.files,
        **{path: with_source(unix_lines(content), source) for path, content in workflows.items()},
    }


def with_source(workflow: bytes, source: Source) -> bytes:
    return _SOURCE_LINE.sub(lambda line: line[1] + f'"{source.requirement}"'.encode(), workflow)
