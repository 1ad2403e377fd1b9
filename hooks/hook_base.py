"""What a hook does on every call: find its clone, see which rules could match, and never fail.

Importing `os` would add a quarter to a hook's time, and `json` would double it. So this module uses only
what is built into the interpreter, and the hooks import the rest once they know that they need it.
"""

import atexit
import marshal
import sys
import time

if sys.platform == "win32":
    import nt as system
else:
    import posix as system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__all__ = ["system"]

STATE_FORMAT = b"1"
CACHE = __file__.removesuffix("hook_base.py") + "__pycache__"
RULES = ".claude/lessonloop"

Json = dict[str, "Any"]

SPOOL_FORMAT = 1
BLOCK = 4096
MAX_BLOCKS = 16 * 1024
MAX_DROPS = 1_000_000

Needs = list[list[bytes]]
"""One word of each inner list must be there."""
Index = dict[str, tuple[Needs, Needs, bool]]
"""By each rule's file name, what it needs of the tool's name and of the text, and whether it has a step."""

INDEX_FORMAT = 2
MAX_TOOL_NAME = 200


class Clone:
    def __init__(self) -> None:
        self.root = _find_root()
        self.state = _find_state(self.root)  # empty unless the person enrolled this clone

    def remember(self, name: str, text: str = "") -> None:
        """Leave a word for `lessonloop doctor`."""
        if self.state:
            attempt(lambda: replace(f"{self.state}/hooks", name, text.encode(errors="replace")))


def run(name: str, hook: "Callable[[Clone, bytes], None]") -> None:
    """Give the payload to `hook`. Whatever happens, the session goes on undisturbed."""
    clone = Clone()
    attempt(_hide_cache)
    attempt(lambda: _note_firing(clone, name))
    try:
        hook(clone, sys.stdin.buffer.read())
    except Exception as error:
        clone.remember(f"{name}.py.broken", f"it stopped with {type(error).__name__}")
    # Tearing the interpreter down costs more than most hooks. We still return: the gate calls us in a loop.
    atexit.register(system._exit, 0)


def attempt(action: "Callable[[], object]") -> bool:
    """For writes that a full disk or a read-only folder may refuse."""
    try:
        action()
    except OSError:
        return False
    return True


def exists(path: str) -> bool:
    return system.access(path, system.F_OK)


def read(path: str) -> bytes:
    """The file's content, or nothing."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (OSError, ValueError):
        return b""


def write(folder: str, name: str, content: bytes, mode: str = "wb") -> None:
    """Write a file that only this user can read, making its folder if need be."""
    if not exists(folder):
        attempt(lambda: system.mkdir(folder, 0o700))
    with open(f"{folder}/{name}", mode, opener=lambda path, flags: system.open(path, flags, 0o600)) as file:
        file.write(content)


def replace(folder: str, name: str, content: bytes) -> None:
    """A reader sees the whole file or none of it."""
    partial = f"{system.getpid()}.partial"
    try:
        write(folder, partial, content)
        system.replace(f"{folder}/{partial}", f"{folder}/{name}")
    except OSError:
        attempt(lambda: system.unlink(f"{folder}/{partial}"))
        raise


def _hide_cache() -> None:
    if not exists(f"{CACHE}/.gitignore"):
        replace(CACHE, ".gitignore", b"*\n")


def _note_firing(clone: Clone, name: str) -> None:
    if clone.state and not attempt(lambda: system.utime(f"{clone.state}/hooks/{name}.fired")):
        clone.remember(f"{name}.fired")


def _find_root() -> str:
    """Claude Code names the folder that it was started in, which may be below the root."""
    if sys.platform == "win32":
        start = (system.environ.get("CLAUDE_PROJECT_DIR") or system.getcwd()).replace("\\", "/")
    else:
        start = _path(system.environ.get(b"CLAUDE_PROJECT_DIR", b"")) or system.getcwd()
    folder = start
    while folder and not exists(f"{folder}/.git") and not exists(f"{folder}/{RULES}"):
        folder = folder.rpartition("/")[0]
    return folder or start


def _find_state(root: str) -> str:
    git = f"{root}/.git"
    if link := _path_in(git).removeprefix("gitdir: "):  # a worktree or a submodule
        git = _from(root, link)
        git = _from(git, _path_in(f"{git}/commondir") or ".")
    state = _path_in(f"{git}/lessonloop-state")
    return state if state and read(f"{state}/format").strip() == STATE_FORMAT else ""


def _path_in(file: str) -> str:
    return _path(read(file).rstrip(b"\r\n"))


def _path(name: bytes) -> str:
    return name.decode(sys.getfilesystemencoding(), "surrogateescape")


def _from(folder: str, path: str) -> str:
    return path if path.startswith("/") or path[1:2] == ":" else f"{folder}/{path}"


def parse(payload: bytes) -> Json:
    """Empty for anything but an object."""
    import json

    try:
        value = json.loads(payload.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def answer(output: Json) -> None:
    """Past `sys.stdout`, whose encoding is the locale's and whose last flush can fail outside our care."""
    import json

    if output:
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(json.dumps(output).encode() + b"\n")


def spool(state: str, kind: str, payload: bytes) -> None:
    """Leave an event for `lessonloop extract`: a file each, so that hooks need no lock."""
    folder = f"{state}/spool"
    name = f"{time.time_ns()}-{system.getpid()}.{kind}.{SPOOL_FORMAT}"
    # `used` grows by a byte for each block spooled, so one stat tells the size of any backlog.
    if _size(f"{folder}/used") < MAX_BLOCKS and attempt(lambda: replace(folder, name, payload)):
        attempt(lambda: write(folder, "used", b"." * (len(payload) // BLOCK + 1), "ab"))
    elif _size(f"{folder}/dropped") < MAX_DROPS:
        attempt(lambda: write(folder, "dropped", b".", "ab"))


def _size(path: str) -> int:
    try:
        return system.stat(path).st_size
    except OSError:
        return 0


def candidates(clone: Clone, kind: str, payload: bytes, start: bytes) -> list[str]:
    """The file names of the rules whose words all occur in `payload` after `start`.

    `lessonloop sync` lists the words that each rule's patterns need. Most payloads lack them for every rule.
    """
    at = payload.find(start)
    if at < 0:
        return []
    tools = b" ".join([part[:MAX_TOOL_NAME] for part in payload.split(b'"tool_name"')[1:]]).lower()
    text = payload[at + len(start) :].lower().translate(None, b"\\\"'")  # as the shell drops its quotes
    if len(text) > 16 * 1024:
        text = b" ".join(set(text.split()))
    index = _index(f"{clone.root}/{RULES}/{kind}", kind)
    return [
        name for name, (of_tool, of_text, _) in index.items() if _has(tools, of_tool) and _has(text, of_text)
    ]


def guards_with_steps(clone: Clone) -> list[str]:
    """The file names of the guards that require a step, as the guard hook found them before the call."""
    names = read(f"{CACHE}/guards.steps").decode(errors="replace").splitlines()
    return [name for name in names if exists(f"{clone.root}/{RULES}/guards/{name}")]


def _has(text: bytes, needs: Needs) -> bool:
    for words in needs:
        for word in words:
            if text.find(word) >= 0:
                break
        else:
            return False
    return True


def _index(folder: str, kind: str) -> Index:
    cache_name = f"{kind}.index"
    stamps = _stamps(folder)
    known, needs = _cached(cache_name) if stamps else ({}, {})
    if known == stamps:
        return needs
    from hook_rules import needs_of

    needs = {
        name: needs[name] if known.get(name) == stamps[name] else needs_of(f"{folder}/{name}")
        for name in sorted(stamps)
    }
    with_steps = "\n".join(name for name, (_, _, has_step) in needs.items() if has_step)
    attempt(lambda: replace(CACHE, f"{kind}.steps", with_steps.encode()))
    attempt(lambda: replace(CACHE, cache_name, marshal.dumps((INDEX_FORMAT, stamps, needs))))
    return needs


def _cached(cache_name: str) -> tuple[dict[str, int], Index]:
    try:
        cached_format, stamps, needs = marshal.loads(read(f"{CACHE}/{cache_name}"))
    except (EOFError, ValueError, TypeError):
        return {}, {}
    return (stamps, needs) if cached_format == INDEX_FORMAT else ({}, {})


def _stamps(folder: str) -> dict[str, int]:
    """A number for each rule file that changes whenever the file does."""
    stamps = {}
    try:
        entries = system.scandir(folder)
    except OSError:
        return {}
    for entry in entries:
        try:
            if entry.name.endswith(".json") and entry.is_file():
                found = entry.stat()
                stamps[entry.name] = hash((found.st_mtime_ns, found.st_ctime_ns, found.st_size))
        except OSError:  # git is replacing it
            continue
    return stamps
