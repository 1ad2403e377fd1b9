"""What `.github/lessonloop/action.yml` runs once lessonloop is installed: the parts that a job asked for."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from lessonloop.core.errors import CouldNotRun, Failure, WrongUsage
from lessonloop.core.files import is_within
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.terminal import tell_runner, warn

PARTS = ("redactor", "sandbox", "client", "setup-cache")

_MANIFEST = re.compile(
    r".*[.-]lock(b|\.json|\.yaml)?|package\.json|(pyproject|Cargo)\.toml|requirements.*\.txt|go\.(mod|sum)"
)
# git asks for the token of the step that it runs in, so none is left in the checkout.
_TOKEN_HELPER = '!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f'


def install_parts(lock: Path, trusted: str, parts: list[str]) -> None:
    """Settings come from the commit `trusted`."""
    if unknown := [part for part in parts if part not in PARTS]:
        raise WrongUsage(f"There is no part `{unknown[0]}`.", f"Choose `parts` from {', '.join(PARTS)}.")
    repo, temp = Repo.find(Path(os.environ["GITHUB_WORKSPACE"])), Path(os.environ["RUNNER_TEMP"])
    _install_packages(lock.read_text(encoding="utf-8"), parts, temp)
    _put_on_path(temp / "bin")
    connect_git(repo, os.environ["GITHUB_SERVER_URL"])
    if "sandbox" in parts:
        _install_sandbox()
    if "client" in parts:
        from lessonloop.setup.client import install_client

        tell_runner("ENV", f"LESSONLOOP_CLAUDE={install_client(repo.snapshot(trusted), temp / 'claude')}")
    if "setup-cache" in parts:
        _name_cache(repo, repo.snapshot(trusted), temp / "setup-cache")


def _name_cache(repo: Repo, team: Snapshot, folder: Path) -> None:
    """Name GitHub's copy of the cache. The name only has to find it: each result in it is checked when used.

    GitHub never updates a copy, so each week has its own.
    """
    gate = team.config.gate
    if gate.setup.strip() and gate.setup_cache:
        files = (one for one in repo.git.blobs("HEAD").items() if not is_within(one[0], team.layout.evals))
        manifests = [(path, blob.sha) for path, blob in files if _MANIFEST.fullmatch(path.rpartition("/")[2])]
        inputs = repr((gate.setup, manifests, platform.machine(), os.environ.get("ImageOS")))  # noqa: SIM112
        digest = hashlib.sha256(inputs.encode()).hexdigest()[:32]
        tell_runner("OUTPUT", f"cache-key=lessonloop-setup-{datetime.now(UTC):%G-%V}-{digest}")
        tell_runner("OUTPUT", f"cache-path={folder}")
        tell_runner("ENV", f"LESSONLOOP_SETUP_CACHE={folder}")


def connect_git(repo: Repo, server: str) -> None:
    repo.git.run("config", f"credential.{server}.helper", _TOKEN_HELPER)


def lock_sections(lock: str) -> dict[str, list[str]]:
    """The lock's requirements, by part. Those that every job gets are under the empty name."""
    pieces = ["", *re.split(r"(?m)^# part: (\S+)$", lock)]
    return {
        name: re.findall(r"(?m)^\w.*", text.replace("\\\n", ""))
        for name, text in zip(pieces[::2], pieces[1::2], strict=True)
    }


def _install_packages(lock: str, parts: list[str], temp: Path) -> None:
    sections, chosen = lock_sections(lock), temp / "requirements.txt"
    wanted = sorted({line for part in parts for line in sections.get(part, [])})
    if not wanted:
        return
    # uv installs the rest many times faster than pip would. `gate.setup` may use it too.
    pip = [sys.executable, "-I", "-m", "pip", "install"]
    uv = [str(_own_program("uv")), "pip", "install", "--python", sys.executable]
    for installer, lines in ((pip, sections["installer"]), (uv, wanted)):
        chosen.write_text("\n".join(lines), encoding="utf-8")
        _run(*installer, "-q", "--no-deps", "--only-binary", ":all:", "--require-hashes", "-r", str(chosen))


def _put_on_path(folder: Path) -> None:
    """Not the environment's whole `bin`, whose `python3` would become that of every case."""
    folder.mkdir(exist_ok=True)
    for program in map(_own_program, ("lessonloop", "uv", "uvx", "pytest")):
        if program.exists() and not (folder / program.name).exists():
            (folder / program.name).symlink_to(program)
    tell_runner("PATH", str(folder))


def _install_sandbox() -> None:
    if not shutil.which("bwrap"):
        _run("sudo", "apt-get", "update", "-qq")
        _run("sudo", "apt-get", "install", "-y", "-qq", "bubblewrap")
    # Ubuntu 24.04 keeps user namespaces from programs that have no AppArmor profile.
    restriction = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
    if restriction.exists() and restriction.read_text().strip() != "0":
        _run("sudo", "sysctl", "-w", f"kernel.{restriction.name}=0")


def _own_program(name: str) -> Path:
    return Path(sys.executable).with_name(name)


def _run(*words: str) -> None:
    # Away from the checkout, whose uv.toml is the change's own.
    if subprocess.call(words, cwd=os.environ["RUNNER_TEMP"]):
        raise CouldNotRun(f"`{' '.join(words)}` failed.", "The lines above say why.")


if __name__ == "__main__":
    try:
        install_parts(Path(sys.argv[1]), sys.argv[2], sys.argv[3].split())
    except Failure as failure:
        warn(str(failure))
        sys.exit(failure.exit_code)
