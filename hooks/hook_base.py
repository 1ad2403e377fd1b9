"""What every hook shares: where it is, whether this clone is enrolled, and never failing.

Importing `os` would add a quarter to a hook's time, and `json` would double it. So this module uses only
what is built into the interpreter, and the hooks import the rest once they know that they need it.
"""

import atexit
import sys

if sys.platform == "win32":
    import nt as system
else:
    import posix as system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

__all__ = ["system"]

STATE_FORMAT = b"1"
CACHE = __file__.removesuffix("hook_base.py") + "__pycache__"
RULES = ".claude/lessonloop"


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
