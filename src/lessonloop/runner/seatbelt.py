"""The `Sandbox` for macOS. It has no mounts: a profile denies all that it does not list.

Paths reach the profile as parameters, so no folder's name can add a rule.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from lessonloop.core.errors import CouldNotRun
from lessonloop.runner.sandbox import RELAY_SOCKET, WITHOUT_A_SANDBOX, Copies, Surroundings
from lessonloop.runner.visible import HOMEBREW, layers, shown_and_private

# Not all of /System: /System/Volumes/Data leads to the person's files.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/etc", "/opt/homebrew", "/opt/local", "/nix/store"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/System/iOSSupport"),
    *("/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java"),
    *("/private/var/select", "/private/var/db/dyld", "/private/var/db/timezone", "/private/var/db/oah"),
)
_HOMEBREW_SHOWN = ("etc/openssl*", "etc/ca-certificates", "etc/fonts")

# Where two rules match, the later one decides.
_PROFILE = """\
(version 1)
(deny default)
(allow process-exec process-fork file-map-executable ipc-posix-sem)
(allow signal (target same-sandbox))
; Said outright, and with no `kern.proc` below: either would show the runner's environment, and so its key.
(deny process-info*)
(allow process-info* (target self) (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.") (sysctl-name-prefix "vm.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.tcsm_")
  (sysctl-name-prefix "sysctl.proc_") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.bootargs")
  (sysctl-name "kern.hostname") (sysctl-name "kern.hv_vmm_present") (sysctl-name "kern.ngroups")
  (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version"))
; Users' names and the log. Not the Keychain, nor the services that start programs outside the sandbox.
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger") (global-name "com.apple.logd"))
(allow ipc-posix-shm-read* (ipc-posix-name "apple.shm.notification_center"))
(allow file-read* (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/autofs_nowait"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
"""
_ONLINE = """\
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow system-socket (socket-domain AF_SYSTEM) (socket-domain AF_ROUTE))
(allow mach-lookup
  (global-name "com.apple.trustd") (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.dnssd.service"))
(allow file-read* (literal "/private/var/run/resolv.conf"))
"""
# Following a link, or looking for a file that is not there, must work as it does anywhere.
_METADATA = "(allow file-read-metadata)\n"


class Seatbelt(Copies):
    """A `Sandbox` that starts each shell through `sandbox-exec`."""

    platforms: ClassVar[tuple[str, ...]] = ("darwin",)
    reaches_loopback = False

    def __init__(self, around: Surroundings) -> None:
        super().__init__(around)
        if not (program := _system_program("sandbox-exec")):
            raise CouldNotRun("There is no sandbox: `sandbox-exec` was not found.", WITHOUT_A_SANDBOX)
        self._program, self._developer = program, _developer_folder()
        system = {*map(Path, _SYSTEM)}
        system.update(path for top in HOMEBREW for name in _HOMEBREW_SHOWN for path in top.glob(name))
        if self._developer:
            system.add(next((up for up in self._developer.parents if up.suffix == ".app"), self._developer))
        shown, private = shown_and_private(system, around)
        # Seatbelt compares real paths, and on a Mac /tmp, /var and /etc are links.
        self._layers = layers({path.resolve() for path in shown}, private)

    def _shell_command(self, writable: Sequence[Path], given: Path, online: bool) -> list[str]:
        profile, shared = _Profile(_PROFILE + _ONLINE * online), self._around.shared
        for path, is_shown in self._layers.items():
            profile.add("allow file-read*" if is_shown else "deny file-read*", "(subpath {})", [path])
        profile.add("allow file-read*", "(subpath {})", [shared, given, *writable])
        # Bun, on which Claude Code is built, lists each folder above the one in which it starts.
        profile.add(
            "allow file-read-data", "(literal {})", set(writable[0].parents) - {Path.home().resolve()}
        )
        profile.add("allow file-write*", "(subpath {})", writable)
        # Or a case could put a link in a folder's place, for the runner to follow.
        profile.add("deny file-write*", "(literal {})", writable)
        profile.add(
            "allow network-outbound", "(remote unix-socket (path-literal {}))", [shared / RELAY_SOCKET]
        )
        return [self._program, *profile.parameters, "-p", profile.text + _METADATA, "/bin/sh"]

    def _environment(self, home: Path, temporary: Path) -> dict[str, str]:
        environment = super()._environment(home, temporary)
        # Git stops at a system file that it sees and may not read, and zsh ignores TMPDIR.
        environment |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "TMPPREFIX": f"{temporary}/zsh"}
        if self._developer:
            # In /usr/bin, git, make and python3 only look for these, and complain if they cannot cache.
            folders = environment["PATH"].split(os.pathsep)
            folders.insert([*folders, "/usr/bin"].index("/usr/bin"), str(self._developer / "usr" / "bin"))
            environment["PATH"] = os.pathsep.join(folders)
            if (sdk := self._developer / "SDKs" / "MacOSX.sdk").exists():
                environment["SDKROOT"] = str(sdk)
        return environment


class _Profile:
    """A profile's text, and the options of `sandbox-exec` that give its paths."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.parameters: list[str] = []

    def add(self, action: str, match: str, paths: Iterable[Path]) -> None:
        """Add a rule for each of `paths`. In `match`, `{}` stands for the path."""
        for path in paths:
            name = f"PATH{len(self.parameters) // 2}"
            self.parameters += ["-D", f"{name}={path}"]
            self.text += "({} {})\n".format(action, match.format(f'(param "{name}")'))


def _system_program(name: str) -> str | None:
    return shutil.which(name, path="/usr/bin") or shutil.which(name)


def _developer_folder() -> Path | None:
    """Where Xcode or its command line tools are installed."""
    if not (program := _system_program("xcode-select")):
        return None
    found = subprocess.run([program, "--print-path"], capture_output=True).stdout.strip()
    return Path(os.fsdecode(found)).resolve() if found else None
