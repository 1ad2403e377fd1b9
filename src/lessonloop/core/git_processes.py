"""Running git processes: whether one still gets anywhere, how to end it, and who may hold a lock."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_BUSY = 0.1
"""The part of a core above which git is at work. Waiting for HTTP takes a little too."""
_GRACE_SECONDS = 2
# Editors and pagers keep these running for days.
_READERS = {"cat-file", "fsmonitor--daemon", "credential-cache--daemon", "daemon"}
_READERS |= {"log", "diff", "show", "blame", "check-ignore", "check-attr", "upload-pack"}
_OPTIONS_WITH_A_VALUE = ("-c", "-C", "--git-dir", "--work-tree", "--namespace")


class Progress:
    """Follows a git process and its children. Git itself would wait for a remote for ever."""

    def __init__(self, pid: int, is_remote: bool, since: float) -> None:
        self._pid, self._is_remote = pid, is_remote
        self._moved_at = self._looked_at = since
        self._signs: set[object] | None = None
        self._cpu = 0.0

    def idle_seconds(self) -> float:
        """How long it has waited for a remote with nothing coming or going. Local work has no limit."""
        family, now = _family(self._pid), time.monotonic()
        signs: set[object] = set()
        cpu = 0.0
        for process in family:
            with suppress(psutil.Error, OSError):
                cpu += sum(process.cpu_times()[:2])
                signs.update(_signs_of_progress(process))
        # In a partial clone, any command may start a fetch.
        is_waiting = self._is_remote or any(_subcommand(one) == "fetch" for one in family)
        is_busy = cpu - self._cpu > _BUSY * (now - self._looked_at)
        if not is_waiting or is_busy or self._signs not in (None, signs):
            self._moved_at = now
        self._signs, self._cpu, self._looked_at = signs, cpu, now
        return now - self._moved_at


def end_with_children(pid: int) -> None:
    """They share our process group, so that ssh can ask for a passphrase. So each is ended by itself."""
    family, unfinished = _family(pid), []
    for process in family:
        with suppress(psutil.Error, OSError):
            if _subcommand(process) == "index-pack":
                unfinished += [Path(file.path) for file in process.open_files()]
    for stop in (psutil.Process.terminate, psutil.Process.kill):  # git removes its locks if it is let
        for process in family:
            with suppress(psutil.Error):
                stop(process)
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(_is_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.01)
        family = [each for one in family if _is_alive(one) for each in _family(one.pid)]
    for file in unfinished:
        if file.name.startswith("tmp_pack_"):
            file.unlink(missing_ok=True)


def possible_holder(lock: Path, folders: Sequence[Path]) -> int | None:
    """A process that may own `lock`, in the repository that has these folders.

    Git closes a lock's file while it holds it, so any git that writes there is taken for the owner.
    """
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if _subcommand(process) not in {"", *_READERS} and _works_in(process, folders):
                return process.pid
            if any(file.path == str(lock) for file in process.open_files()):
                return process.pid
    return None


def _family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        first = psutil.Process(pid)
        return [first, *first.children(recursive=True)]
    return []


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _signs_of_progress(process: psutil.Process) -> Iterator[object]:
    """What changes while data moves: the files that git writes it to, and the waking of its sender."""
    if subcommand := _subcommand(process):
        yield process.pid
        yield from ((file.path, os.stat(file.path).st_size) for file in process.open_files())
        if subcommand == "pack-objects":
            yield process.num_ctx_switches()


def _subcommand(process: psutil.Process) -> str:
    """Such as `fetch`; empty for a program other than git."""
    with suppress(psutil.Error):
        words = iter(process.cmdline())
        program = Path(next(words, "")).stem
        if program != "git":
            return program.removeprefix("git-") if program.startswith("git-") else ""
        for word in words:
            if word in _OPTIONS_WITH_A_VALUE:
                next(words, "")
            elif not word.startswith("-"):
                return word
    return ""


def _works_in(process: psutil.Process, folders: Sequence[Path]) -> bool:
    cwd = Path(process.cwd())
    named = [word.removeprefix("--git-dir=") for word in process.cmdline()[1:]]
    places = [cwd, *(cwd / one for one in (*named, process.environ().get("GIT_DIR", "")))]
    return any(Path(os.path.realpath(place)).is_relative_to(folder) for place in places for folder in folders)
