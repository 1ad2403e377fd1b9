"""Which of a repository's files Claude Code loads as instructions, and how much of each."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from lessonloop.core.files import MAX_TEXT_BYTES, Files, is_within
from lessonloop.core.git import Git
from lessonloop.core.repo import INSTRUCTION_FILES, Snapshot
from lessonloop.core.trees import LINK

# In any letter case, since a Mac finds `claude.md` when it looks for `CLAUDE.md`.
_CLAUDE_FILE = re.compile(r"(?P<folder>.*?/)??(\.claude/)?claude\.md", re.IGNORECASE)
_RULE = re.compile(r"(?P<folder>.*/)?\.claude/rules/.+\.md", re.IGNORECASE)
_SKILL = re.compile(r"(?P<folder>.*/)?\.claude/skills/[^/]+/skill\.md", re.IGNORECASE)
_AGENTS_FILE = "AGENTS.md"

_MAX_HOPS = 4
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])+)")
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`", re.DOTALL | re.MULTILINE)
_NEVER_SHOWN = re.compile(r"\A---[ \t]*\n.*?^---[ \t]*$|^ {0,3}<!--.*?-->", re.DOTALL | re.MULTILINE)
"""Front matter and block comments, which Claude Code strips from all but skills."""


def loaded_files(git: Git, commit: str, base: Snapshot) -> dict[str, bytes]:
    """All the files of a commit that Claude Code loads, at the start or once it works in their folder.

    This lists the whole commit, which a `Snapshot` never does, so it is for the weekly jobs alone.
    """
    links, paths, behind = {}, set(), base.links.in_claude_folder
    for entry in git.entries("ls-tree", "-r", "-z", "--full-tree", commit):
        details, stored = entry.split("\t", 1)
        path = behind.loaded(stored)
        is_followed = details.startswith(LINK) and path in behind.targets
        if not (is_followed or is_within(path, base.layout.evals)):  # a case's files never reach a session
            paths.add(path)
            if details.startswith(LINK):
                links[path] = details.split()[2]

    def read(wanted: Sequence[str]) -> Files:
        blobs = {behind.loaded(p): one for p, one in git.blobs(commit, map(behind.stored, wanted)).items()}
        found = git.read({path: blob for path, blob in blobs.items() if blob.size <= MAX_TEXT_BYTES})
        # A link loads its target, as an import does.
        targets = {path: git.output("cat-file", "blob", links[path]) for path in wanted if path in links}
        return found | {path: b"@" + target.replace(b" ", rb"\ ") for path, target in targets.items()}

    return _with_imports(_entry_points(paths), paths, read)


def loaded_instruction_files(files: Files) -> list[str]:
    """Those of a snapshot's top-level instruction files that every session loads."""
    paths = [path for path in INSTRUCTION_FILES if path in files]
    return list(
        _with_imports(_entry_points(paths), paths, lambda wanted: {one: files[one] for one in wanted})
    )


def loaded_text(path: str, content: bytes) -> str:
    """The part of a loaded file that reaches the model."""
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return text if _SKILL.fullmatch(path) else _NEVER_SHOWN.sub("", text)


def is_for_the_agent(path: str) -> bool:
    """Whether a file is there to instruct or configure the agent, whether or not a session loads it."""
    *folders, name = path.lower().split("/")
    return ".claude" in (*folders, name) or name in ("claude.md", "claude.local.md", "agents.md")


def folder_of(path: str) -> str:
    """The subfolder, such as `web/`, to which a nested CLAUDE.md, rule or skill applies; otherwise ""."""
    found = _found_by_name(path)
    return (found and found["folder"]) or ""


def respellings(paths: Iterable[str]) -> dict[str, str]:
    """For each CLAUDE.md among `paths`, the spelling under which it loads on every system."""
    found = filter(_CLAUDE_FILE.fullmatch, paths)
    return {path: posixpath.join(posixpath.dirname(path), "CLAUDE.md") for path in found}


def _found_by_name(path: str) -> re.Match[str] | None:
    return _CLAUDE_FILE.fullmatch(path) or _RULE.fullmatch(path) or _SKILL.fullmatch(path)


def _entry_points(paths: Collection[str]) -> list[str]:
    """The files that load without an import. AGENTS.md is one only where no CLAUDE.md is beside it."""
    found = sorted(path for path in paths if path[-3:].lower() == ".md" and _found_by_name(path))
    has_claude_file = any(_CLAUDE_FILE.fullmatch(path) and not folder_of(path) for path in found)
    return found if has_claude_file or _AGENTS_FILE not in paths else [_AGENTS_FILE, *found]


def _with_imports(
    wanted: Sequence[str], paths: Collection[str], read: Callable[[Sequence[str]], Files]
) -> dict[str, bytes]:
    loaded: dict[str, bytes] = {}
    for _ in range(1 + _MAX_HOPS):
        new = read(wanted) if wanted else {}
        loaded |= new
        imported = {one for path in new if not _SKILL.fullmatch(path) for one in _imports(path, new[path])}
        wanted = sorted(path for path in imported if path in paths and path not in loaded)
    return {path: content for path, content in loaded.items() if b"\0" not in content}


def _imports(path: str, content: bytes) -> Iterator[str]:
    for target in _IMPORT.findall(_CODE.sub(" ", loaded_text(path, content))):
        yield posixpath.normpath(posixpath.join(posixpath.dirname(path), target.replace("\\ ", " ")))
