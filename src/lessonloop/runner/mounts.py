"""What a sandbox sees of this machine: the system's programs and those on PATH, and nothing private.

It is a list of folders, never the whole root, since a read-only mount still lets a socket in it be used.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/opt/hostedtoolcache")
_ETC = (
    *("alternatives", "ld.so.cache", "localtime", "os-release", "mime.types", "protocols", "services"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs"),
    *("fonts", "java*", "maven/m2.conf", "php"),
)
# What an installed program needs beside its `bin`. Not the whole folder: ~/.cargo holds a token too.
_INSTALLED = (
    *("bin", "lib", "lib64", "libexec", "include", "share", "conf", "pyvenv.cfg"),
    *("shims", "versions", "version", "plugins", "pyenv.d", "rbenv.d"),
)
_MAX_LINKS = 8


def search_path(repository: Path) -> list[Path]:
    """PATH, without the checkout's own programs: a run must use those of its workspace."""
    folders = dict.fromkeys(map(Path, os.environ.get("PATH", os.defpath).split(os.pathsep)))
    return [folder for folder in folders if folder.is_absolute() and not _in_checkout(folder, repository)]


def mounts(repository: Path, programs: Iterable[Path]) -> list[str]:
    """The options of `bwrap` that show the system, the folders on PATH and `programs`."""
    private = {path.resolve() for path in (Path.home(), Path(tempfile.gettempdir()), repository)}
    private |= {Path.home().resolve() / ".local", Path("/usr/local/var"), Path("/usr/local/etc")}
    folders = search_path(repository)
    linked = (hop for folder in folders for link in _links(folder) for hop in _hops(link))
    files = {hop for hop in linked if not _in_checkout(hop, repository)}
    files |= {hop for program in programs for hop in (program, *_hops(program))}
    wanted = {*map(Path, _SYSTEM), *(path for name in _ETC for path in Path("/etc").glob(name))}
    for folder in {*folders, *(file.parent for file in files if file.parent.name == "bin")}:
        wanted.update(_installation(folder, private))
    return _options({path for path in wanted | files if not _holds(path, private)}, private)


def _in_checkout(path: Path, repository: Path) -> bool:
    in_virtual_environment = any((folder / "pyvenv.cfg").is_file() for folder in path.parents[:2])
    return path.is_relative_to(repository) and not in_virtual_environment


def _holds(path: Path, private: set[Path]) -> bool:
    """Whether to show `path` would be to show a private folder. Those below /usr are covered up instead."""
    real = path.resolve()
    return str(path) not in _SYSTEM and any(folder.is_relative_to(real) for folder in private)


def _links(folder: Path) -> list[Path]:
    """Its links to files, but for the hundreds that stay within /usr, which is shown anyway."""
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
    if folder.name in ("bin", "shims") and not _holds(folder.parent, private):
        return [folder.parent / part for part in _INSTALLED]
    return [folder]


def _options(shown: set[Path], private: set[Path]) -> list[str]:
    options: list[str] = []
    visible: dict[Path, bool] = {}
    for path in sorted(shown | private):  # a folder sorts before what it holds
        inside_shown = next((visible[above] for above in path.parents if above in visible), False)
        if (path in shown) == inside_shown or not os.path.exists(path):
            continue
        visible[path] = path in shown
        if path in private:
            options += ["--tmpfs", str(path)]
        elif str(path) in _SYSTEM and path.is_symlink():
            options += ["--symlink", str(path.readlink()), str(path)]
        else:
            options += ["--ro-bind", str(path), str(path)]
    return options
