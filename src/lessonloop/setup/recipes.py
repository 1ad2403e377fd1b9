"""Proposes `gate.setup` from a repository's lock files."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from shlex import quote
from typing import Any

from lessonloop.core.files import scratch_folder, write_files
from lessonloop.core.repo import Repo

# A lock file in one of these is not that of the product.
_ASIDE = re.compile(r"\..*|docs?|website|examples?|samples?|demos?|fixtures|testdata|vendor|third.party")
_MOST_FOLDERS = 3
_PNPM_FOR_LOCK = {"5": "7", "6": "8"}
_JAVASCRIPT_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "yarn.lock": "yarn",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
}
"""In order of choice: `package-lock.json` is the one that gets left behind by mistake."""
LOCK_FILES = ("uv.lock", *_JAVASCRIPT_LOCKS)
_Recipe = Callable[[Path, set[str]], list[str]]


def propose_setup(repo: Repo) -> str:
    """One line that installs the locked dependencies. Empty where no recipe fits.

    Each language is installed at the root if it has a lock file there, or else in the folders just below.
    """
    tracked = set(repo.git.entries("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    tops = {path.partition("/")[0] for path in tracked if "/" in path}
    below = sorted(folder for folder in tops if not _ASIDE.fullmatch(folder.lower()))

    def recipes(recipe: _Recipe, folders: list[str]) -> list[str]:
        found = []
        for folder in folders:
            locks = {name for name in LOCK_FILES if posixpath.join(folder, name) in tracked}
            if locks and (steps := _with_manifests(repo, folder, locks, recipe)):
                found.append(
                    f"(cd {quote(f'./{folder}')}; {'; '.join(steps)})" if folder else "; ".join(steps)
                )
        return found if len(found) <= _MOST_FOLDERS else []

    python = recipes(_python, [""]) or recipes(_python, below)
    has_own_lock = not tracked.isdisjoint(_JAVASCRIPT_LOCKS)
    javascript = recipes(_javascript, [""] if has_own_lock else below)
    # A run has no network, and uv would ask the registry whenever it builds the project again.
    offline = ["mkdir -p ~/.config/uv", "echo 'offline = true' > ~/.config/uv/uv.toml"] if python else []
    return "; ".join([*python, *javascript, *offline])


def _with_manifests(repo: Repo, folder: str, locks: set[str], recipe: _Recipe) -> list[str]:
    """Apply a recipe to a folder, or to a copy of its manifests where a sparse checkout leaves it out."""
    if (repo.root / folder).is_dir():
        return recipe(repo.root / folder, locks)
    names = ("pyproject.toml", "uv.toml", "package.json", "pnpm-lock.yaml")
    with scratch_folder() as scratch:
        write_files(scratch, repo.read(*(f"{folder}/{name}" for name in names)))
        return recipe(scratch / folder, locks)


def _python(folder: Path, locks: set[str]) -> list[str]:
    if "uv.lock" not in locks:
        return []
    settings = _parsed(folder / "pyproject.toml", tomllib.loads).get("tool", {}).get("uv", {})
    settings |= _parsed(folder / "uv.toml", tomllib.loads)
    steps = ["uv sync --frozen --all-packages" if "workspace" in settings else "uv sync --frozen"]
    if wanted := re.fullmatch(r"([<>=!~]*)[\d.*<>=!~, ]+", str(settings.get("required-version", ""))):
        version = quote(f"uv{'' if wanted[1] else '=='}{wanted[0]}")
        return [f"uv tool install --no-config {version}", "hash -r", *steps]
    return steps


def _javascript(folder: Path, locks: set[str]) -> list[str]:
    tools = [tool for lock, tool in _JAVASCRIPT_LOCKS.items() if lock in locks]
    if not tools or not (folder / "package.json").is_file():
        return []
    declared = str(_parsed(folder / "package.json", json.loads).get("packageManager", ""))
    tool, version = tools[0], ""
    if (found := re.match(r"(\w+)@(\d+\.\d+\.\d+)", declared)) and found[1] in tools:
        tool, version = found.groups()
    if tool not in ("pnpm", "bun"):
        return ["npm ci"] if tool == "npm" else []
    version = version or ("1" if tool == "bun" else _pnpm_version(folder / "pnpm-lock.yaml"))
    # GitHub's runner has npm, and neither of these. A version manager's shim may not work in the sandbox.
    fetch = f"({tool} -v) >/dev/null 2>&1 || npm install --global --prefix ~/.local {tool}@{version}"
    return [fetch, f"{tool} install --frozen-lockfile"]


def _pnpm_version(lock: Path) -> str:
    found = re.search(rb"(?m)^lockfileVersion: \W?(\d+)", lock.read_bytes()) if lock.is_file() else None
    return _PNPM_FOR_LOCK.get(found[1].decode() if found else "", "10")


def _parsed(file: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    """Empty for a file that is missing or damaged: its own tool will say so."""
    try:
        content = parse(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
