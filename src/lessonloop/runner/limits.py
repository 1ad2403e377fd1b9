"""How much output, memory, disk and how many processes a run may have.

What is in use is measured, and a run that has too much is ended from outside. A limit set in the kernel would
fail a call inside it instead, which looks like any other failure. One on address space would also break Go,
Node and Java, which reserve far more than they use.
"""

import contextlib
import os
import re
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from lessonloop.core.config import Gate
from lessonloop.core.errors import CouldNotRun

MB = 1024 * 1024
MAX_OUTPUT_BYTES = 32 * MB
"""For each command."""
SPARE_BYTES = 256 * MB
"""With less memory or disk than this left on the machine, a failure may be no fault of the run."""

_DISK_FOR_SETUP = 4
_THREADS_A_PROCESS = 4
_BYTES_A_FILE = 1024
_LOOK_EVERY_SECONDS = 0.05


class OverLimit(CouldNotRun):
    """A run has used more than any run may."""


def too_much_output() -> OverLimit:
    return OverLimit(f"gave more than {MAX_OUTPUT_BYTES // MB} MB of output", "Make it give less.")


@dataclass(frozen=True)
class Folders:
    """Where a run can write."""

    on_disk: Sequence[Path]
    in_memory: Sequence[str] = ()
    """The file systems that a sandbox has mounted for it alone, as its shell sees them."""
    are_for_setup: bool = False


class Watchdog:
    """Measures one shell with all that descends from it. Make it before that shell is started."""

    def __init__(self, limits: Gate, folders: Folders) -> None:
        self._limits, self._folders = limits, folders
        self._most_disk = limits.disk_mb * MB * (_DISK_FOR_SETUP if folders.are_for_setup else 1)
        self._family = _Family()
        self._disk = _DiskUse(folders.on_disk, self._most_disk)
        self._kills = _kills_for_memory()
        self._root, self._in_memory_at_first = "", 0
        self._lock, self._ended = threading.RLock(), threading.Event()
        self.output_file = ""
        """Where the command that is running writes, as the shell sees it."""
        self.finding: CouldNotRun | None = None
        """Why the run was ended. Its cause lacks a subject, as in `used more than 4 MB of memory`."""

    def backstop(self) -> str:
        """Shell lines for what is too quick to be measured. Nothing meets them before it is over a limit."""
        if sys.platform != "linux":
            return ":"
        threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        most = threads + self._limits.processes * (_THREADS_A_PROCESS + 1)
        return f"ulimit -u {most} || ulimit -p {most}; echo 1000 >/proc/self/oom_score_adj"

    def start(self, leader: int) -> None:
        """Begin to watch, once the shell has answered and so has its mounts."""
        self._family.leader = leader
        if self._folders.in_memory and (inside := [one for one in self._family.now() if one.pid != leader]):
            self._root = f"/proc/{inside[0].pid}/root"
            self._in_memory_at_first = sum(used for used, _ in self._mounts())
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        """Stop watching, and end what has left the shell's group, but for services of `gate.setup`."""
        self._ended.set()
        with self._lock:
            if not self._folders.are_for_setup:
                self._family.kill()

    def look(self, after_failure: bool = False) -> None:
        """Measure now. If there is a finding, end the run."""
        with self._lock:
            is_watched = self._family.leader and not (self.finding or self._ended.is_set())
            if is_watched and (finding := next(self._findings(after_failure), None)):
                self.end_run(finding)

    def end_run(self, finding: CouldNotRun) -> None:
        with self._lock:
            self.finding = self.finding or finding
            self._family.kill()

    def _watch(self) -> None:
        while not self._ended.wait(_LOOK_EVERY_SECONDS):
            self.look()

    def _mounts(self) -> list[tuple[int, int]]:
        return [_space(f"{self._root}{path}") for path in self._folders.in_memory if self._root]

    def _findings(self, after_failure: bool) -> Iterator[CouldNotRun]:
        limits, family = self._limits, self._family.now()
        if _size_of(f"{self._root}{self.output_file}") > MAX_OUTPUT_BYTES:
            yield too_much_output()
        threads = _total(family, psutil.Process.num_threads)
        if len(family) > limits.processes or threads > limits.processes * _THREADS_A_PROCESS:
            cause = (
                f"had more than {limits.processes:,} processes, or {_THREADS_A_PROCESS} times as many threads"
            )
            yield _over(cause, "processes")
        mounts = self._mounts()
        in_memory = sum(used for used, _ in mounts) - self._in_memory_at_first
        if in_memory + self._disk.used() > self._most_disk:
            yield _over(f"wrote more than {self._most_disk // MB:,} MB of files", "disk_mb")
        held = in_memory + _total(family, lambda one: one.memory_info().rss)
        # That quick sum counts what several processes share once for each.
        if held > limits.memory_mb * MB and in_memory + _total(family, _own_memory) > limits.memory_mb * MB:
            yield _over(f"used more than {limits.memory_mb:,} MB of memory", "memory_mb")
        is_short = held > SPARE_BYTES and psutil.virtual_memory().available < SPARE_BYTES
        is_full = any(free < min(used, SPARE_BYTES) for used, free in mounts)
        if is_short or is_full or (after_failure and _kills_for_memory() > self._kills):
            yield CouldNotRun(
                "was stopped, since this machine ran out of memory", "Free some, and run it again."
            )
        if self._disk.is_nearly_full(after_failure):
            yield CouldNotRun("was stopped, since the disk is nearly full", "Free some space, or set TMPDIR.")


class _Family:
    """The processes that descend from a leader or are in its session. Any other is looked at only once."""

    def __init__(self) -> None:
        self.leader = 0
        self._seen = set(psutil.pids())
        self._members: dict[int, psutil.Process] = {}

    def now(self) -> list[psutil.Process]:
        present, parents = set(psutil.pids()), {}
        self._members = {pid: one for pid, one in self._members.items() if pid in present}
        for pid in sorted(present - self._seen):
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                session = pid if sys.platform == "win32" else os.getsid(pid)
                parents[process] = process.ppid()
                if session == self.leader:
                    self._members[pid] = process
        self._seen = present
        while children := [one for one, parent in parents.items() if parent in self._members]:
            for child in children:
                self._members[child.pid] = child
                del parents[child]
        return list(self._members.values())

    def kill(self) -> None:
        """Each is halted first, so that none can start another unseen."""
        halted: set[psutil.Process] = set()
        if self.leader in self._members and sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self.leader, signal.SIGSTOP)  # at one stroke, however fast they multiply
        while self.leader and (running := set(self.now()) - halted):
            for process in running:
                with contextlib.suppress(psutil.Error):
                    process.suspend()
            halted |= running
        for process in halted:
            with contextlib.suppress(psutil.Error):
                process.kill()


class _DiskUse:
    """What has been written below some folders. They are walked only when the disk has filled by enough."""

    def __init__(self, folders: Sequence[Path], limit: int) -> None:
        self._folders, self._limit, self._since = folders, limit, time.time()
        self._written = 0
        self._lowest, self._free = self._space()
        self._free_at_first = self._free

    def used(self) -> int:
        on_disk, self._free = self._space()
        self._lowest = min(self._lowest, on_disk)
        if self._written + on_disk - self._lowest > self._limit:
            self._written, self._lowest = sum(self._new_files().values()), on_disk
        return self._written

    def is_nearly_full(self, after_failure: bool) -> bool:
        """Whether the little space that is left is going fast, or may be why a command failed."""
        is_going = self._free < self._free_at_first / 2 or (after_failure and self._free < MB)
        return bool(self._folders) and self._free < SPARE_BYTES and is_going

    def _space(self) -> tuple[int, int]:
        return _space(str(self._folders[0])) if self._folders else (0, 0)

    def _new_files(self) -> dict[int, int]:
        """Their sizes by inode, so that hard links count once."""
        sizes = {}
        for parent, folders, files in (entry for folder in self._folders for entry in os.walk(folder)):
            for name in (*folders, *files):
                with contextlib.suppress(OSError):
                    if (found := os.lstat(os.path.join(parent, name))).st_ctime >= self._since - 1:
                        sizes[found.st_ino] = getattr(found, "st_blocks", 0) * 512 + _BYTES_A_FILE
        return sizes


def _over(cause: str, setting: str) -> OverLimit:
    return OverLimit(cause, f"Make it need less, or raise `gate.{setting}`.")


def _space(path: str) -> tuple[int, int]:
    """The used and the free bytes of a file system. Each file counts a little, since inodes run out too."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            found = os.statvfs(path)
            used = (found.f_blocks - found.f_bfree) * found.f_frsize
            free = found.f_bavail * found.f_frsize if found.f_favail or not found.f_files else 0
            return used + (found.f_files - found.f_ffree) * _BYTES_A_FILE, free
    return 0, sys.maxsize


def _size_of(file: str) -> int:
    try:
        found = os.lstat(file)
    except OSError:
        return 0
    return found.st_size if stat.S_ISREG(found.st_mode) else 0


def _total(family: Sequence[psutil.Process], measure: Callable[[psutil.Process], int]) -> int:
    total = 0
    for process in family:
        with contextlib.suppress(psutil.Error):
            total += measure(process)
    return total


def _own_memory(process: psutil.Process) -> int:
    """Its share of the memory that it holds, where the system tells that."""
    with contextlib.suppress(psutil.AccessDenied, AttributeError):
        return int(getattr(process.memory_full_info(), "pss"))  # noqa: B009
    return process.memory_info().rss


def _kills_for_memory() -> int:
    """How many processes Linux has killed for want of memory, in a container or on the whole machine."""
    with contextlib.suppress(OSError):
        if found := re.search(r"(?m)^oom_kill (\d+)", Path("/proc/vmstat").read_text()):
            return int(found[1])
    return 0
