"""Where a run's shell lives: inside bubblewrap, or on the machine itself when the person asks for that."""

import contextlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.git import ANONYMOUS
from lessonloop.core.repo import Repo
from lessonloop.runner.folders import copy_tree, remove_tree, scratch_folder
from lessonloop.runner.mounts import mounts, search_path
from lessonloop.runner.processes import Processes, bare_environment
from lessonloop.runner.shell import Shell

HOME, PROJECT = "home", "project"
"""The two folders of a base, which is what every run starts from."""

_ETC = {
    "passwd": f"dev:x:1000:1000::/box/{HOME}:/bin/sh\n",
    "nsswitch.conf": "hosts: files dns\n",
    "group": "dev:x:1000:\n",
    "hosts": "127.0.0.1 localhost box\n::1 localhost\n",
}
_ISOLATED = ("--unshare-all", "--unshare-user", "--die-with-parent", "--as-pid-1", "--cap-drop", "ALL")
_IDENTITY = ("--uid", "1000", "--gid", "1000", "--hostname", "box")
_NETWORK = ("--share-net", *(w for f in ("/etc/resolv.conf", "/etc/hosts") for w in ("--ro-bind-try", f, f)))
_REMEDY = "Leave it to CI, or pass --no-sandbox to run cases that you trust on this machine."


@dataclass(frozen=True)
class Box:
    """A shell in a workspace. Paths that are text are as that shell sees them."""

    shell: Shell
    project: str
    own: str
    """A folder beside the workspace, for the runner's own needs."""
    shared: str
    """What all runs are given to read."""
    given: str
    given_from: Path
    """What this run is given to read."""


class Bubblewrap:
    def __init__(
        self, processes: Processes, scratch: Path, shared: Path, repository: Path, programs: Sequence[Path]
    ) -> None:
        program = shutil.which("bwrap") if sys.platform == "linux" else None
        if not program:
            raise CouldNotRun("There is no sandbox: it needs Linux with bubblewrap (`bwrap`).", _REMEDY)
        self._processes, self._scratch = processes, scratch
        self._environment = _environment(f"/box/{HOME}", "/tmp", repository)
        (scratch / "etc").mkdir()
        self._command = [program, *_ISOLATED, *_IDENTITY, "--proc", "/proc", "--dev", "/dev"]
        self._command += ["--tmpfs", "/tmp", "--tmpfs", "/run/own", "--ro-bind", str(shared), "/run/shared"]
        self._command += mounts(repository, programs)
        for name, content in _ETC.items():
            (scratch / "etc" / name).write_text(content)
            self._command += ["--ro-bind", str(scratch / "etc" / name), f"/etc/{name}"]
        self._overlays = self._probe()

    def in_base(self, base: Path) -> contextlib.AbstractContextManager[Box]:
        """For `setup`: changes stay, and the network is there."""
        return self._enter("--bind", str(base), "/box", *_NETWORK)

    @contextlib.contextmanager
    def in_copy(self, base: Path) -> Iterator[Box]:
        if self._overlays:
            with self._enter("--overlay-src", str(base), "--tmp-overlay", "/box") as box:
                yield box
        else:
            with scratch_folder(self._scratch) as copy:
                copy_tree(base, copy)
                with self._enter("--bind", str(copy), "/box") as box:
                    yield box

    @contextlib.contextmanager
    def _enter(self, *options: str) -> Iterator[Box]:
        with scratch_folder(self._scratch) as given:
            command = [*self._command, *options, "--ro-bind", str(given), "/run/given", "--remount-ro", "/"]
            command += ["--chdir", f"/box/{PROJECT}", "/bin/sh"]
            # bwrap's own environment can be read from inside, so --clearenv would not be enough.
            started = self._processes.start(command, self._environment, self._scratch)
            with started as process, contextlib.closing(Shell(process, "/run/own")) as shell:
                yield Box(shell, f"/box/{PROJECT}", "/run/own", "/run/shared", "/run/given", given)

    def _probe(self) -> bool:
        """Whether overlays work: bubblewrap before 0.11 has none, and before Linux 6.6 they are partial."""
        with scratch_folder(self._scratch) as base:
            (base / PROJECT / "a" / "b").mkdir(parents=True)
            overlay = self._enter("--overlay-src", str(base), "--tmp-overlay", "/box")
            with contextlib.suppress(CouldNotRun), overlay as box:
                if box.shell.run("rm -r a && mkdir a && [ ! -e a/b ]", "The sandbox").code == 0:
                    return True
            try:
                with self._enter("--bind", str(base), "/box") as box:
                    box.shell.run("true", "The sandbox")
            except CouldNotRun as failure:
                cause = f"There is no usable sandbox. {failure.cause}"
                raise CouldNotRun(cause, f"It needs user namespaces. {_REMEDY}") from None
        return False


class Unconfined:
    def __init__(self, processes: Processes, scratch: Path, shared: Path, repository: Path) -> None:
        self._processes, self._scratch, self._shared = processes, scratch, shared
        self._repository = repository
        self._set_up_at: Path | None = None
        self._turn = threading.Lock()

    @contextlib.contextmanager
    def in_base(self, base: Path) -> Iterator[Box]:
        self._set_up_at = base.rename(base.with_name("box"))
        try:
            with self._enter(self._set_up_at) as box:
                yield box
        finally:
            self._set_up_at.rename(base)

    @contextlib.contextmanager
    def in_copy(self, base: Path) -> Iterator[Box]:
        # What `setup` installed holds absolute paths, so runs take turns at the place where it ran.
        with self._turn if self._set_up_at else contextlib.nullcontext():
            copy = self._set_up_at or Path(tempfile.mkdtemp(dir=self._scratch))
            try:
                copy_tree(base, copy)
                with self._enter(copy) as box:
                    yield box
            finally:
                remove_tree(copy)

    @contextlib.contextmanager
    def _enter(self, root: Path) -> Iterator[Box]:
        program = shutil.which("sh")
        if not program:
            raise CouldNotRun("Cases need a POSIX shell.", "Put `sh` on PATH; Git for Windows has one.")
        with scratch_folder(self._scratch) as folder:
            own, given, temporary = folder / "own", folder / "given", folder / "tmp"
            for made in (own, given, temporary):
                made.mkdir()
            environment = _environment(str(root / HOME), str(temporary), self._repository)
            with self._processes.start([program], environment, root / PROJECT, gently=True) as process:
                project, shared = (root / PROJECT).as_posix(), self._shared.as_posix()
                shell = Shell(process, own.as_posix())
                yield Box(shell, project, own.as_posix(), shared, given.as_posix(), given)


Sandbox = Bubblewrap | Unconfined


def check_sandbox(repo: Repo) -> None:
    """Raises `CouldNotRun`, with the remedy, where no sandbox can be started."""
    with scratch_folder() as scratch:
        Bubblewrap(Processes(), scratch, scratch, repo.root, [])


def _environment(home: str, temporary: str, repository: Path) -> dict[str, str]:
    return {
        **bare_environment(),
        **ANONYMOUS,
        "PATH": os.pathsep.join([os.path.join(home, ".local", "bin"), *map(str, search_path(repository))]),
        "HOME": home,
        "USERPROFILE": home,
        "TMPDIR": temporary,
        "USER": "dev",
        "LANG": "C.UTF-8",
    }
