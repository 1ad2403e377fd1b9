"""Claude Code's auto-memory as a `Source`: the notes that the agent wrote for itself, which nobody proved.

A memory folder holds an index, `MEMORY.md`, and topic files. Recent clients give those front matter.
"""

import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from lessonloop.core.errors import BadFile
from lessonloop.core.files import changed_at, read_or_empty
from lessonloop.core.marks import NO_SESSION
from lessonloop.core.repo import Repo
from lessonloop.core.text import head, one_line
from lessonloop.core.tools import EDITS
from lessonloop.evidence import claude_folders
from lessonloop.evidence.moment import Call, Moment, Reading, text_key
from lessonloop.evidence.source import SourceFile, entries_in, files_below

_INDEX = "MEMORY.md"
_MAX_NOTE, _MAX_FILE = 12_000, 2**20
_IN_DEFAULT_FOLDER = re.compile(r"[/\\]projects[/\\][^/\\]+[/\\]memory[/\\].+\.md\Z")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"#{1,6} ")
_POINTER = re.compile(
    r"(?:[-*+] )?(?:\**\[[^\]\n]*\]\([^)\s]+\.md\).*"
    r"|(?i:see |details? in )?`?[\w-]+\.md`?(?: [-—–:].*| for .*|\.)?)"
)
_NOT_ABOUT_THE_USER = re.compile(r"(?:feedback|project|reference)[_-]")

home = claude_folders.home


def identify(location: str) -> str | None:
    """A memory file's path, since the client never moves one."""
    is_memory = location.endswith(".md") and (
        _IN_DEFAULT_FOLDER.search(location) or os.path.isfile(os.path.join(os.path.dirname(location), _INDEX))
    )
    return f"memory:{location}" if is_memory else None


def find(repo: Repo, known: Container[str]) -> Iterator[SourceFile]:
    """This repository's memory files. Its worktrees share a folder; older clients gave each its own."""
    roots = {repo.root, *repo.git.worktrees()}
    names = {claude_folders.folder_name(root) for root in roots}
    folders = {
        os.path.join(project.path, "memory")
        for project in entries_in(str(home()))
        if project.name.lower()[: claude_folders.FOLDER_NAME_LIMIT] in names
    }
    for folder in sorted(folders.union(*map(_chosen_folders, roots))):
        yield from files_below(folder, identify)


def read(path: Path, cursor: bytes, with_successes: bool) -> Reading:
    """The notes that the file did not hold before. The cursor lists the keys of those that it did."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_MAX_FILE)
    origin = _field("originSessionId", text)
    session = origin if re.fullmatch(r"[\w-]{1,64}", origin) else NO_SESSION
    time = changed_at(path).strftime("%Y-%m-%dT%H:%M:%S.000Z")
    moments = {_key(note): memory_moment(note, session, time, "") for note in _notes_in(text)}
    earlier = set(cursor.decode().split())
    new = [moment for key, moment in moments.items() if key not in earlier]
    return Reading(" ".join(moments).encode(), moments=new, bytes_read=len(text))


def printed(path: Path) -> list[str]:
    return []


def notes_written(call: Call) -> list[str]:
    """The notes that a call adds to a memory file; none for any other call."""
    path = call.input.get("file_path", "")
    if call.tool not in EDITS or not _IN_DEFAULT_FOLDER.search(path):
        return []
    if "content" in call.input:
        return _notes_in(call.input["content"])
    name = re.split(r"[/\\]", path)[-1]
    if name != _INDEX and not _NOT_ABOUT_THE_USER.match(name):
        return []  # an edit does not show a topic's type, so only its name can vouch for it
    before = set(map(_key, _notes_in(call.input.get("old_string", ""))))
    return [note for note in _notes_in(call.input.get("new_string", "")) if _key(note) not in before]


def memory_moment(text: str, session: str, time: str, cwd: str) -> Moment:
    """A note as a moment. It has the same key whether it was read from its file or from a transcript."""
    return Moment(session, "memory", head(text, _MAX_NOTE), time, [_key(text)], cwd, attended=False)


def _chosen_folders(root: Path) -> Iterator[str]:
    """The folders that `autoMemoryDirectory` names for this project.

    One in the user's own settings holds every project's notes, so it is left alone. A committed setting
    is anyone's to write, so it may point only into the repository.
    """
    from lessonloop.lessons.registration import LOCAL_SETTINGS, SETTINGS, setting  # `scan PATH` does without

    for name, may_be_anywhere in ((LOCAL_SETTINGS, True), (SETTINGS, False)):
        with suppress(OSError, BadFile):  # `doctor` reports broken settings
            chosen = setting(name, read_or_empty(root / name), "autoMemoryDirectory", str)
            folder = Path(os.path.expanduser(chosen or ""))
            if folder.is_absolute() and (may_be_anywhere or folder.resolve().is_relative_to(root)):
                yield str(folder)


def _notes_in(text: str) -> list[str]:
    """A topic with front matter is one note. In other files, each bullet is, and the rest of each section."""
    if front := _FRONT_MATTER.match(text):
        body, title = text[front.end() :].strip(), _field("description", text) or _field("name", text)
        return [_titled(title, body)] if body and _field("type", text).lower() != "user" else []
    parts = ((title, "\n".join(lines).strip()) for title, lines in _parts(text))
    return [
        _titled(title, body)
        for title, body in parts
        if re.search(r"\w", body) and not _POINTER.fullmatch(body)
    ]


def _parts(text: str) -> list[tuple[str, list[str]]]:
    """The lines of each bullet and of the text between, with the heading that they stand under."""
    parts: list[tuple[str, list[str]]] = [("", [])]
    in_code = False
    for line in text.split("\n"):
        title, lines = parts[-1]
        if not in_code and _HEADING.match(line):
            parts.append((line.lstrip("# "), []))
        elif not in_code and line.startswith(("- ", "* ", "+ ")):
            parts.append((title, [line]))
        else:
            lines.append(line)
        in_code ^= line.lstrip().startswith("```")
    return parts


def _field(name: str, text: str) -> str:
    """A value in the front matter, at any depth. The agent writes it by hand, so it is often not YAML."""
    front = _FRONT_MATTER.match(text)
    found = re.search(rf"(?m)^[ \t]*{name}:(.*)", front[1]) if front else None
    return found[1].strip().strip("\"'") if found else ""


def _titled(title: str, body: str) -> str:
    return f"# {title}\n{body}" if title else body


def _key(note: str) -> str:
    """A hash of a note without its title, which an edit of one bullet does not show."""
    body = note.partition("\n")[2] if _HEADING.match(note) else note
    return "memory:" + text_key(one_line(body))
