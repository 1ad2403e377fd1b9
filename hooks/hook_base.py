"""What a hook does on every call: find its clone, see which rules could match, and never fail.

Importing `os` would add a quarter to a hook's time, and `json` or `re` would double it. So this module uses
only what is built into the interpreter, the engines behind those two included.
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
    from re import Pattern
    from typing import Any

    Hook = Callable[["Clone", bytes], "Json | None"]

__all__ = ["system"]

STATE_FORMAT = b"1"
CACHE = __file__.removesuffix("hook_base.py") + "__pycache__"
RULES = ".claude/lessonloop"
SHELLS = ("Bash", "PowerShell", "Monitor")

SEEN = f"{CACHE}/seen"
DAY = 24 * 3600
SEEN_DAYS = 30
HEARD = "batch"
"""The note that results are being recorded in a session."""

Json = dict[str, "Any"]

SPOOL_FORMAT = 1
BLOCK = 4096
MAX_BLOCKS = 16 * 1024
MAX_DROPS = 1_000_000

Needs = list[list[bytes]]
"""One word of each inner list must be there."""
Entry = tuple[str, bytes, tuple[bytes, ...], bytes]
"""A rule's file name, what it needs of the tool's name, the letters of its first words, and its other needs.

Needs are packed, since unpacking all of them would take longer than the search.
"""

CACHE_FORMAT = 4
MAX_NAME = 200
MAX_READ_BYTES = 4 * 1024 * 1024
AROUND_EDIT = 300
_LETTERS = b" " * 97 + b"abcdefghijklmnopqrstuvwxyz" + b" " * 133

IGNORECASE, MULTILINE = 2, 8
_patterns: "dict[tuple[str, int], Pattern[str]]" = {}
_is_hook = False


class Clone:
    def __init__(self) -> None:
        self.root = _find_root()
        self.state = _find_state(self.root)  # empty unless the person enrolled this clone
        # With `worktree.sparsePaths`, a worktree of Claude Code's may lack what the main checkout has.
        main = self.root.partition("/.claude/worktrees/")[0]
        self.rules = f"{self.root if exists(f'{self.root}/{RULES}') else main}/{RULES}"

    def remember(self, name: str, text: str = "") -> None:
        """Leave a word for `lessonloop doctor`."""
        if self.state:
            attempt(lambda: replace(f"{self.state}/hooks", name, text.encode(errors="replace")))


def run(name: str, hook: "Hook") -> None:
    """Give the payload to `hook`, and pass on its answer. Whatever happens, the session goes on."""
    global _is_hook
    clone, _is_hook = Clone(), True
    attempt(_hide_cache)
    attempt(lambda: _note_firing(clone, name))
    try:
        _answer(hook(clone, sys.stdin.buffer.read()))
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


def git_folder(root: str) -> str:
    """The one that all worktrees of a clone share."""
    git = f"{root}/.git"
    if link := _path_in(git).removeprefix("gitdir: "):  # a worktree or a submodule
        git = from_folder(root, link)
        git = from_folder(git, _path_in(f"{git}/commondir") or ".")
    return git


def _find_state(root: str) -> str:
    state = _path_in(f"{git_folder(root)}/lessonloop-state")
    its_format = read(f"{state}/format").strip() if state else b""
    is_newer = its_format.isdigit() and its_format != STATE_FORMAT  # a damaged one must cost no event
    return state if state and exists(f"{state}/format") and not is_newer else ""


def _path_in(file: str) -> str:
    return _path(read(file).rstrip(b"\r\n"))


def _path(name: bytes) -> str:
    return name.decode(sys.getfilesystemencoding(), "surrogateescape")


def from_folder(folder: str, path: str) -> str:
    return path if path.startswith("/") or path[1:2] == ":" else f"{folder}/{path}"


class _JsonOptions:
    strict, parse_int, parse_float, parse_constant = True, int, float, float

    def __getattr__(self, hook: str) -> None:
        """Newer Pythons ask for more kinds of hook."""


def parse(payload: bytes) -> Json:
    """Empty for anything but an object."""
    from _json import make_scanner

    options: Any = _JsonOptions()
    scan = make_scanner(options)
    try:
        value, _ = scan(payload.decode(errors="replace").lstrip("\ufeff \t\r\n"), 0)
    except Exception:  # which one depends on the version, since `json` is not loaded
        return {}
    return value if isinstance(value, dict) else {}


def as_json(value: object) -> str:
    from _json import encode_basestring_ascii

    if isinstance(value, str):
        return encode_basestring_ascii(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(key)}: {as_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_json, value))}]"
    return "null" if value is None else str(value).lower()


def compiled(pattern: str, flags: int = 0) -> "Pattern[str]":
    """As `re.compile`. A hook keeps what `re` hands to its engine, and so needs `re` once for a pattern."""
    if not _is_hook:
        import re

        return re.compile(pattern, flags)
    if (pattern, flags) not in _patterns:
        _patterns[pattern, flags] = _kept_pattern(pattern, flags)
    return _patterns[pattern, flags]


def _kept_pattern(pattern: str, flags: int) -> "Pattern[str]":
    engine: Any = __import__("_sre")
    key = f"{sys.version} {flags} {pattern}"
    name = f"{int.from_bytes(key.encode(errors='replace'), 'big') % (10**18 + 9)}.pattern"
    kept_key, kept_parts = _unmarshal(name) or ("", ())
    if kept_key == key:
        found: Pattern[str] = engine.compile(*kept_parts)
        return found
    import re

    def keep(text: str, all_flags: int, code: list[int], *groups: object) -> object:
        parts = (text, int(all_flags), list(map(int, code)), *groups)
        _marshal(name, (key, parts))
        return build(*parts)

    build, engine.compile = engine.compile, keep
    try:
        return re.compile(pattern, flags)
    finally:
        engine.compile = build


def _answer(output: "Json | None") -> None:
    """Past `sys.stdout`, whose encoding is the locale's and whose last flush can fail outside our care."""
    if output:
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(as_json(output).encode() + b"\n")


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
    except (OSError, ValueError):
        return 0


def candidates(clone: Clone, kind: str, payload: bytes, start: bytes) -> list[str]:
    """The file names of the rules whose words all occur in `payload` after `start`.

    `lessonloop sync` lists the words that each rule's patterns need. Most payloads lack them for every rule.
    """
    at = payload.find(start)
    if at < 0:
        return []
    index = _index(f"{clone.rules}/{kind}", kind)
    tools = (b"bash " * runs_a_shell(payload) + _tools_in(payload)).lower()
    fits = {of_tool: _has(tools, marshal.loads(of_tool)) for of_tool in {entry[1] for entry in index}}
    if not any(fits.values()):
        return []
    text = payload[at + len(start) :]
    if (
        kind == "guards"
        and b'"old_string"' in text
        and isinstance(edit := parse(payload).get("tool_input"), dict)
    ):
        text += " ".join(new for _, new in edits_in_place(edit, text_before(edit, clone.root))).encode(
            errors="replace"
        )
    text = searched_text(text)
    # A search takes as long as the text, so a long one's distinct runs of letters rule most rules out first.
    letters = b" ".join(set(text.translate(_LETTERS).split())) if len(text) > 4096 else text
    find, found = letters.find, []
    for name, of_tool, runs, packed in index:
        for run in runs if fits[of_tool] else ():
            if find(run) >= 0:
                found += [name] * _has(text, marshal.loads(packed)[0])
                break
    return found


def text_before(fields: Json, root: str) -> str:
    """What the file of an edit or a write holds now; empty unless it is a plain file of a usual size."""
    path = from_folder(root, str(fields.get("file_path") or fields.get("notebook_path") or ""))
    is_usual = 0 < _size(path) <= MAX_READ_BYTES  # a pipe or a device has no size
    return read(path).decode(errors="replace").replace("\r\n", "\n") if is_usual else ""


def edits_in_place(fields: Json, file: str) -> list[tuple[str, str]]:
    """Each edit's text before and after, with the lines around it: `pass` may complete a match."""
    found = []
    for edit in (fields, *fields.get("edits", [])):
        if "new_string" not in edit:
            continue
        old, new = str(edit.get("old_string", "")), str(edit["new_string"])
        if not old or (first := file.find(old)) < 0:
            found.append((old, new))
            continue
        last, times = (file.rfind(old), -1) if edit.get("replace_all") else (first, 1)
        start = file.rfind("\n", 0, max(0, first - AROUND_EDIT)) + 1
        end = file.find("\n", last + len(old) + AROUND_EDIT) + 1 or len(file)
        found.append((file[start:end], file[start:end].replace(old, new, times)))
        file = file.replace(old, new, times)
    return found


def runs_a_shell(payload: bytes) -> bool:
    tools = _tools_in(payload).lower()
    return any(f'"{tool.lower()}"'.encode() in tools for tool in SHELLS)


def guards_with_steps(clone: Clone, payload: bytes) -> list[str]:
    """The file names of the guards whose step these calls may have run or undone."""
    guards: dict[str, Needs] = _unmarshal("guards.steps") or {}  # as the guard hook found them
    if not guards:
        return []
    named = payload.find(b'"session_id"')
    session = Session(b"".join(payload[named : named + MAX_NAME].split(b'"')[3:4]).decode(errors="replace"))
    inputs = [payload[at : payload.find(b'"tool_response"', at)] for at in _places(payload, b'"tool_input"')]
    text = searched_text(b" ".join(inputs))
    return [
        name
        for name, needs in guards.items()
        if (_has(text, needs) or session.is_following(name.removesuffix(".json")))
        and exists(f"{clone.rules}/guards/{name}")
    ]


def _tools_in(payload: bytes) -> bytes:
    return b" ".join([payload[at : at + MAX_NAME] for at in _places(payload, b'"tool_name"')])


def _places(payload: bytes, key: bytes) -> list[int]:
    """Where what follows each `key` starts. Splitting would copy a long payload."""
    places = [0]
    while (at := payload.find(key, places[-1])) >= 0:
        places.append(at + len(key))
    return places[1:]


def searched_text(text: bytes) -> bytes:
    """What the rules' words are looked for in: lower case, without quotes as a shell drops them."""
    return text.lower().translate(None, b"\\\"'`")


def _has(text: bytes, needs: Needs) -> bool:
    for words in needs:
        for word in words:
            if text.find(word) >= 0:
                break
        else:
            return False
    return True


def _index(folder: str, kind: str) -> list[Entry]:
    stamps = _stamps(folder)
    known: dict[str, int]
    index: list[Entry]
    known, index = (_unmarshal(f"{kind}.index") if stamps else None) or ({}, [])
    if known == stamps:
        return index
    kept = {entry[0]: entry for entry in index if known[entry[0]] == stamps.get(entry[0])}
    index = [kept.get(name) or _entry(folder, name) for name in sorted(stamps)]
    needs = {name: marshal.loads(packed) for name, *_, packed in index}
    _marshal(f"{kind}.steps", {name: of_text for name, (of_text, has_step) in needs.items() if has_step})
    _marshal(f"{kind}.index", (stamps, index))
    return index


def _entry(folder: str, name: str) -> Entry:
    from hook_rules import needs_of

    of_tool, of_text, has_step = needs_of(f"{folder}/{name}")
    words = of_text[0] if of_text else [b""]
    runs = tuple(max(word.translate(_LETTERS).split(b" "), key=len) for word in words)
    return name, marshal.dumps(of_tool), runs, marshal.dumps((of_text, has_step))


def _marshal(name: str, value: "Any") -> None:
    attempt(lambda: replace(CACHE, name, marshal.dumps((CACHE_FORMAT, value))))


def _unmarshal(name: str) -> "Any":
    """None if it is missing or damaged."""
    try:
        its_format, value = marshal.loads(read(f"{CACHE}/{name}"))
    except (EOFError, ValueError, TypeError):
        return None
    return value if its_format == CACHE_FORMAT else None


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
                stamps[entry.name] = found.st_mtime_ns + found.st_ctime_ns + found.st_size
        except OSError:  # git is replacing it
            continue
    return stamps


class Session:
    """What the hooks remember of a session and its subagents, by name.

    It lies in their cache, so it needs no enrolment or transcript.
    """

    def __init__(self, session_id: str) -> None:
        self.id = session_id

    def claim(self, name: str) -> bool:
        """True only the first time."""
        if _claim(f"day-{time.time() // DAY:.0f}"):
            attempt(_forget_old_sessions)
        return _claim(self._file(name))

    def keep(self, name: str, text: str = "") -> bool:
        """False where nothing can be kept."""
        return bool(self.id) and attempt(lambda: replace(SEEN, self._file(name), text.encode()))

    def kept(self, name: str) -> "str | None":
        path = f"{SEEN}/{self._file(name)}"
        return read(path).decode(errors="replace") if exists(path) else None

    def forget(self, name: str) -> None:
        attempt(lambda: system.unlink(f"{SEEN}/{self._file(name)}"))

    def has_unheard_step(self, lesson: str) -> bool:
        """Whether the lesson's step was started, and no result of any call has come."""
        return self.kept(f"started-{lesson}") is not None and self.kept(HEARD) is None

    def is_following(self, lesson: str) -> bool:
        return self.kept(f"passed-{lesson}") is not None or self.has_unheard_step(lesson)

    def _file(self, name: str) -> str:
        return "".join(c if c.isalnum() or c == "_" else "-" for c in f"{self.id[:60]}-{name[:140]}")


def _claim(name: str) -> bool:
    """Only one of several hooks at once can create the file. Where none can, each goes ahead."""
    return attempt(lambda: write(SEEN, name, b"", "xb")) or not exists(f"{SEEN}/{name}")


def _forget_old_sessions() -> None:
    for entry in system.scandir(SEEN):
        if entry.stat().st_mtime < time.time() - SEEN_DAYS * DAY:
            system.unlink(entry.path)
