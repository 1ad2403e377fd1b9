"""What the hooks remember of a session. It lies in their cache, so it needs no enrolment or transcript."""

import time

from hook_base import CACHE, attempt, exists, read, replace, system, write

SEEN = f"{CACHE}/seen"
DAY = 24 * 3600
SEEN_DAYS = 30


class Session:
    """Notes by name. A session shares them with its subagents."""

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

    def _file(self, name: str) -> str:
        return "".join(c if c.isalnum() or c == "_" else "-" for c in f"{self.id[:60]}-{name[:140]}")


def _claim(name: str) -> bool:
    """Only one of several hooks at once can create the file. Where none can, each goes ahead."""
    return attempt(lambda: write(SEEN, name, b"", "xb")) or not exists(f"{SEEN}/{name}")


def _forget_old_sessions() -> None:
    for entry in system.scandir(SEEN):
        if entry.stat().st_mtime < time.time() - SEEN_DAYS * DAY:
            system.unlink(entry.path)
