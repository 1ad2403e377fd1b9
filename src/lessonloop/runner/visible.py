"""What a sandbox shows of the machine: the system, and the programs on PATH with what they need."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from lessonloop.runner.sandbox import Surroundings, in_checkout, search_path

# What an installed program needs beside its `bin`. Not the whole folder: ~/.cargo holds a token too.
_INSTALLED = (
    *("bin", "lib", "lib64", "libexec", "include", "share", "conf", "pyvenv.cfg"),
    *("shims", "versions", "version", "plugins", "pyenv.d", "rbenv.d"),
)
_MAX_LINKS = 8
HOMEBREW = (Path("/usr/local"), Path("/opt/homebrew"), Path("/home/linuxbrew/.linuxbrew"))
"""Its `var` and `etc` hold services' data and passwords."""


def shown_and_private(system: Collection[Path], around: Surroundings) -> tuple[set[Path], set[Path]]:
    """The paths to show, and the folders to hide even where they lie inside those."""
    private = {path.resolve() for path in (Path.home(), Path(tempfile.gettempdir()), around.repository)}
    private |= {
        Path.home().resolve() / ".local",
        *(top / name for top in HOMEBREW for name in ("var", "etc")),
    }
    folders = search_path(around.repository)
    linked = (hop for folder in folders for link in _links_in(folder) for hop in _hops(link))
    wanted = {hop for hop in linked if not in_checkout(hop, around.repository)}
    wanted |= {hop for program in around.programs for hop in (program, *_hops(program))}
    for folder in {*folders, *(file.parent for file in wanted if file.parent.name == "bin")}:
        wanted.update(_installation(folder, private))
    return {*system, *(path for path in wanted if not _exposes_private(path, private))}, private


def layers(shown: set[Path], private: Iterable[Path]) -> dict[Path, bool]:
    """The fewest paths that say the same, each with whether it is shown. A later one overrides an earlier."""
    visible: dict[Path, bool] = {}
    for path in sorted({*shown, *private}):  # a folder sorts before what it holds
        inside_shown = next((visible[above] for above in path.parents if above in visible), False)
        if (path in shown) != inside_shown and os.path.exists(path):
            visible[path] = path in shown
    return visible


def _exposes_private(path: Path, private: set[Path]) -> bool:
    real = path.resolve()
    return any(folder.is_relative_to(real) for folder in private)


def _links_in(folder: Path) -> list[Path]:
    """A folder's links to files, but for the hundreds that stay within /usr, which is shown anyway."""
    try:
        links = [entry.path for entry in os.scandir(folder) if entry.is_symlink() and entry.is_file()]
    except OSError:
        return []
    system = folder.resolve().is_relative_to("/usr")
    return [Path(link) for link in links if not (system and os.path.realpath(link).startswith("/usr/"))]


def _hops(link: Path) -> Iterator[Path]:
    """Each path that following `link` passes through."""
    if os.access(link, os.X_OK):
        yield link.resolve()
        for _ in range(_MAX_LINKS):
            if link.is_symlink():
                link = Path(os.path.normpath(link.parent.resolve() / link.readlink()))
                yield link


def _installation(folder: Path, private: set[Path]) -> list[Path]:
    """The paths to show so that the programs in `folder` work."""
    if folder.name in ("bin", "shims") and not _exposes_private(folder.parent, private):
        return [folder.parent / part for part in _INSTALLED]
    return [folder]
