"""The `Sandbox` for Linux. It has no network, and shows the system's programs and those on PATH.

It mounts a list of folders, never the whole root, since a read-only mount still lets a socket in it be used.
"""

import contextlib
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import copy_tree, scratch_folder
from lessonloop.runner.limits import Folders
from lessonloop.runner.sandbox import (
    HOME,
    PROJECT,
    WITHOUT_A_SANDBOX,
    Box,
    Surroundings,
    box_environment,
    keeping,
)
from lessonloop.runner.visible import layers, shown_and_private

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/nix/store", "/opt/hostedtoolcache", "/home/linuxbrew/.linuxbrew"),
)
_ETC_SHOWN = (
    *("alternatives", "ld.so.cache", "localtime", "os-release", "mime.types", "protocols", "services"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs"),
    *("fonts", "java*", "maven/m2.conf", "php"),
)

_ETC_WRITTEN = {
    "passwd": f"dev:x:1000:1000::/box/{HOME}:/bin/sh\n",
    "nsswitch.conf": "hosts: files dns\n",
    "group": "dev:x:1000:\n",
    "hosts": "127.0.0.1 localhost box\n::1 localhost\n",
}
_ISOLATED = ("--unshare-all", "--unshare-user", "--die-with-parent", "--as-pid-1", "--cap-drop", "ALL")
_IDENTITY = ("--uid", "1000", "--gid", "1000", "--hostname", "box")
_NETWORK = ("--share-net", *(w for f in ("/etc/resolv.conf", "/etc/hosts") for w in ("--ro-bind-try", f, f)))


class Bubblewrap:
    """A `Sandbox` that starts each shell inside `bwrap`."""

    platforms: ClassVar[tuple[str, ...]] = ("linux",)
    takes_turns: ClassVar[bool] = False
    reaches_loopback = False

    def __init__(self, around: Surroundings) -> None:
        scratch, shared, repository = around.scratch, around.shared, around.repository
        program = shutil.which("bwrap")
        if not program:
            remedy = f"On Debian or Ubuntu, run `sudo apt-get install bubblewrap`. {WITHOUT_A_SANDBOX}"
            raise CouldNotRun("There is no sandbox: it needs Linux with bubblewrap (`bwrap`).", remedy)
        self._processes, self._scratch = around.processes, scratch
        self._environment = box_environment(f"/box/{HOME}", "/tmp", repository)
        (scratch / "etc").mkdir()
        self._command = [program, *_ISOLATED, *_IDENTITY, "--proc", "/proc", "--dev", "/dev"]
        self._command += ["--tmpfs", "/tmp", "--tmpfs", "/run/own", "--ro-bind", str(shared), "/run/shared"]
        self._command += _mounts(around)
        for name, content in _ETC_WRITTEN.items():
            (scratch / "etc" / name).write_text(content)
            self._command += ["--ro-bind", str(scratch / "etc" / name), f"/etc/{name}"]
        words = itertools.pairwise(self._command)
        self._in_memory = ["/dev", *(path for option, path in words if option == "--tmpfs")]
        self._overlays = self._overlays_work()

    def in_base(self, base: Path) -> contextlib.AbstractContextManager[Box]:
        return self._enter(base, *_NETWORK, for_setup=True)

    @contextlib.contextmanager
    def in_copy(self, base: Path, keep: Path | None = None, on_disk: bool = False) -> Iterator[Box]:
        if self._overlays and not (keep or on_disk):
            # The project gets its own: within one overlay, `git clone` makes hard links that it then rejects.
            project = ("--overlay-src", str(base / PROJECT), "--tmp-overlay", f"/box/{PROJECT}")
            with self._enter(base, *project, overlay=True) as box:
                yield box
        else:
            with scratch_folder(self._scratch) as copy:
                copy_tree(base, copy)
                with keeping(copy, keep), self._enter(copy) as box:
                    yield box

    @contextlib.contextmanager
    def _enter(
        self, base: Path, *options: str, overlay: bool = False, for_setup: bool = False
    ) -> Iterator[Box]:
        if overlay:  # all overlays keep their changes on one file system
            mount = ["--overlay-src", str(base), "--tmp-overlay", "/box"]
            folders = Folders((), [*self._in_memory, "/box"])
        else:
            mount, folders = ["--bind", str(base), "/box"], Folders([base], self._in_memory, for_setup)
        with scratch_folder(self._scratch) as given:
            command = [
                *self._command,
                *mount,
                *options,
                "--ro-bind",
                str(given),
                "/run/given",
                "--remount-ro",
                "/",
            ]
            command += ["--chdir", f"/box/{PROJECT}", "/bin/sh"]
            # bwrap's own environment can be read from inside, so --clearenv would not be enough.
            started = self._processes.shell(command, self._environment, self._scratch, "/run/own", folders)
            with started as shell, contextlib.closing(shell):
                places = f"/box/{PROJECT}", "/run/own", "/run/shared", "/run/given"
                yield Box(shell, *places, given, ("/box", "/tmp"), overlay)

    def _overlays_work(self) -> bool:
        """Whether overlays work: bubblewrap before 0.11 has none, and before Linux 6.6 they are partial."""
        with scratch_folder(self._scratch) as base:
            (base / PROJECT / "a" / "b").mkdir(parents=True)
            overlay = self._enter(base, overlay=True)
            with contextlib.suppress(CouldNotRun), overlay as box:
                if box.shell.run("rm -r a && mkdir a && [ ! -e a/b ]", "The sandbox").code == 0:
                    return True
            try:
                with self._enter(base) as box:
                    box.shell.run("true", "The sandbox")
            except CouldNotRun as failure:
                cause = f"There is no usable sandbox. {failure.cause}"
                raise CouldNotRun(cause, f"It needs user namespaces. {WITHOUT_A_SANDBOX}") from None
        return False


def _mounts(around: Surroundings) -> list[str]:
    """The options of `bwrap` that show the system and the programs, and cover what is private inside them."""
    system = {*map(Path, _SYSTEM), *(path for name in _ETC_SHOWN for path in Path("/etc").glob(name))}
    options: list[str] = []
    for path, is_shown in layers(*shown_and_private(system, around)).items():
        if not is_shown:
            options += ["--tmpfs", str(path)]
        elif str(path) in _SYSTEM and path.is_symlink():
            options += ["--symlink", str(path.readlink()), str(path)]
        else:
            options += ["--ro-bind", str(path), str(path)]
    return options
