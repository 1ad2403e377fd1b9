"""A `Sandbox` is where a run's shell lives. This is the protocol, and the one that confines nothing."""

import abc
import contextlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import copy_tree, remove_tree, scratch_folder
from lessonloop.core.git import ANONYMOUS
from lessonloop.runner.limits import Folders
from lessonloop.runner.processes import Processes, Shell, bare_environment

HOME, PROJECT = "home", "project"
"""The two folders of a base, which is what every run starts from."""

RELAY_SOCKET = "relay.sock"
"""The one socket that a run may use. It lies in the shared folder."""

WITHOUT_A_SANDBOX = "Leave it to CI, or pass --no-sandbox to run cases that you trust on this machine."

_LONGEST_SOCKET_PARENT = 64
"""A socket's path may have 103 bytes on macOS. The rest is for a scratch folder's name and the socket's."""


@dataclass(frozen=True)
class Box:
    """A shell in a workspace. Paths that are text are as that shell sees them."""

    shell: Shell
    project: str
    own: str
    """A folder beside the workspace, for the runner's own needs."""
    shared: str
    """A folder that all runs are given to read."""
    given: str
    """A folder that this run is given to read."""
    given_from: Path
    """The same folder as the runner sees it, to put files there."""
    writable: tuple[str, ...]
    """The folders that belong to this run alone, and in which a case leaves files."""
    is_overlay: bool = False


@dataclass(frozen=True)
class Surroundings:
    """What a sandbox is built from."""

    processes: Processes
    scratch: Path
    shared: Path
    """A folder that every run may read."""
    repository: Path
    programs: Sequence[Path] = ()
    """Programs that runs need, besides those on PATH."""


class Sandbox(Protocol):
    """Starts shells in workspaces. Its constructor raises `CouldNotRun` where it cannot work."""

    platforms: ClassVar[tuple[str, ...]]
    """The values of `sys.platform` for which it is tried."""
    takes_turns: ClassVar[bool]
    """Whether only one run at a time can use a base on which `gate.setup` has run."""
    reaches_loopback: bool
    """Whether a run can reach the relay on this machine's loopback; otherwise it uses a socket file."""

    def __init__(self, around: Surroundings) -> None: ...

    def in_base(self, base: Path) -> contextlib.AbstractContextManager[Box]:
        """A shell for `gate.setup`: its changes to `base` stay, and it has the network."""

    def in_copy(
        self, base: Path, keep: Path | None = None, on_disk: bool = False
    ) -> contextlib.AbstractContextManager[Box]:
        """A shell for one run, whose changes are thrown away, but for a copy of the project in `keep`.

        With `on_disk`, its files are real copies, and no overlay.
        """


class Copies(abc.ABC):
    """What a `Sandbox` without mounts does: each run gets a copy of the base, and a process group."""

    takes_turns: ClassVar[bool] = True

    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._set_up_at: Path | None = None
        self._lock = threading.Lock()

    @abc.abstractmethod
    def _shell_command(self, writable: Sequence[Path], given: Path, online: bool) -> list[str]:
        """The command that starts a shell which needs these folders, and perhaps the network."""

    def _environment(self, home: Path, temporary: Path) -> dict[str, str]:
        return box_environment(str(home), str(temporary), self._around.repository)

    @contextlib.contextmanager
    def in_base(self, base: Path) -> Iterator[Box]:
        with self._lock:  # every base is set up at the same place
            self._set_up_at = self._around.scratch / "box"
            with _moved(base, self._set_up_at), self._enter(self._set_up_at, online=True) as box:
                yield box

    @contextlib.contextmanager
    def in_copy(self, base: Path, keep: Path | None = None, on_disk: bool = False) -> Iterator[Box]:
        with scratch_folder(self._around.scratch) as folder:
            copy_tree(base, folder / "copy")
            # What `setup` installed holds absolute paths, so runs take turns at the place where it ran.
            place = self._set_up_at or folder / "box"
            with (
                self._lock if place == self._set_up_at else contextlib.nullcontext(),
                keeping(folder / "copy", keep),
                _moved(folder / "copy", place),
                self._enter(place, online=False) as box,
            ):
                yield box

    @contextlib.contextmanager
    def _enter(self, root: Path, online: bool) -> Iterator[Box]:
        with scratch_folder(self._around.scratch) as folder:
            own, given, temporary = folder / "own", folder / "given", folder / "tmp"
            for made in (own, given, temporary):
                made.mkdir()
            command = self._shell_command((root, own, temporary), given, online)
            environment = self._environment(root / HOME, temporary)
            folders = Folders((root, own, temporary), are_for_setup=online)
            with self._around.processes.shell(
                command, environment, root / PROJECT, own.as_posix(), folders, gently=True
            ) as shell:
                project, shared = (root / PROJECT).as_posix(), self._around.shared.as_posix()
                writable = (root.as_posix(), temporary.as_posix())
                yield Box(shell, project, own.as_posix(), shared, given.as_posix(), given, writable)


class Unconfined(Copies):
    """The `Sandbox` for --no-sandbox: it runs on the machine itself, in a scratch folder."""

    platforms: ClassVar[tuple[str, ...]] = ()  # only ever chosen by hand
    reaches_loopback = True

    def _shell_command(self, writable: Sequence[Path], given: Path, online: bool) -> list[str]:
        if not (program := shutil.which("sh")):
            raise CouldNotRun("Cases need a POSIX shell.", "Put `sh` on PATH; Git for Windows has one.")
        return [program]


@contextlib.contextmanager
def _moved(folder: Path, place: Path) -> Iterator[None]:
    """Keep `folder` at `place` while the context lasts.

    A process that detached itself can still write at `place`, so the runner copies nothing to or from there.
    """
    folder.rename(place)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # with no sandbox, a case can delete it or hold it open
            place.rename(folder)
        remove_tree(place)


def socket_folder() -> contextlib.AbstractContextManager[Path]:
    """A scratch folder whose path leaves room for a socket's name, even where TMPDIR is long."""
    usual = Path(tempfile.gettempdir()).resolve()
    is_short = len(os.fsencode(usual)) <= _LONGEST_SOCKET_PARENT
    return scratch_folder(usual if is_short or not os.access("/tmp", os.W_OK) else Path("/tmp"))


@contextlib.contextmanager
def keeping(root: Path, keep: Path | None) -> Iterator[None]:
    """Afterwards, copy the project below `root` to `keep`. The run's processes must have ended by then."""
    try:
        yield
    finally:
        if keep and (root / PROJECT).is_dir() and not (root / PROJECT).is_symlink():
            copy_tree(root / PROJECT, keep)  # links are copied, and not followed


def box_environment(home: str, temporary: str, repository: Path) -> dict[str, str]:
    """The whole environment of a run's shell."""
    return {
        **bare_environment(),
        **ANONYMOUS,
        "PATH": os.pathsep.join([os.path.join(home, ".local", "bin"), *map(str, search_path(repository))]),
        "HOME": home,
        "USERPROFILE": home,
        "TMPDIR": temporary,
        "USER": "dev",
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",  # older Macs lack the latter
    }


def search_path(repository: Path) -> list[Path]:
    """PATH, without the checkout's own programs: a run must use those of its workspace."""
    folders = dict.fromkeys(map(Path, os.environ.get("PATH", os.defpath).split(os.pathsep)))
    return [folder for folder in folders if folder.is_absolute() and not in_checkout(folder, repository)]


def in_checkout(path: Path, repository: Path) -> bool:
    """Whether `path` is in the repository, other than in a virtual environment there."""
    in_virtual_environment = any((folder / "pyvenv.cfg").is_file() for folder in path.parents[:2])
    is_inside = path.is_relative_to(repository) or path.parent.resolve().is_relative_to(repository)
    return is_inside and not in_virtual_environment
