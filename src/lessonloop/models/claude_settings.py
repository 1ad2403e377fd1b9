"""How a person has set Claude Code up to reach a model: the environment, with their settings laid over it.

A repository's committed settings are never obeyed, since whoever opens a pull request can write them.
"""

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lessonloop.core.git import Git
from lessonloop.core.links import Links
from lessonloop.core.terminal import in_workflow
from lessonloop.core.trees import Checkout
from lessonloop.lessons.registration import LOCAL_SETTINGS, SETTINGS

_FOR_THE_MODEL = ("apiKeyHelper", "modelOverrides")
_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}


@dataclass
class ClaudeSettings:
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    options: dict[str, Any] = field(default_factory=dict, repr=False)
    """The settings other than `env`, such as `apiKeyHelper`."""
    sources: dict[str, Path] = field(default_factory=dict)
    """The file that each variable or option comes from, if any."""
    committed: dict[str, str] = field(default_factory=dict, repr=False)
    """The `env` that the repository asks for. It is only compared with the person's own."""

    @classmethod
    def read(cls) -> "ClaudeSettings":
        settings = cls(dict(os.environ))
        files = [_user_file()]
        if not in_workflow() and (root := _repository()):
            # Git does not list a file as untracked if it lies outside the repository, or in a submodule.
            git = Git(root)
            stored = Links.of_claude_folder(Checkout(git, root / ".git")).stored(LOCAL_SETTINGS)
            is_own = (root / LOCAL_SETTINGS).exists() and git.maybe("ls-files", "--others", "--", stored)
            files += [root / LOCAL_SETTINGS] if is_own else []
            for name in (SETTINGS,) if is_own else (SETTINGS, LOCAL_SETTINGS):
                settings.committed |= _env_of(_read(root / name))
        for file in (*files, *managed_files()):
            content = _read(file)
            settings.variables |= _env_of(content)
            settings.options |= content
            settings.sources |= dict.fromkeys([*content, *_env_of(content)], file)
        return settings

    def get(self, name: str) -> str | None:
        """A variable's value. An empty one is unset: that is how Actions passes a missing secret."""
        return self.variables.get(name, "").strip() or None

    def is_on(self, switch: str) -> bool:
        return means_on(self.get(switch))

    def option(self, name: str) -> str | None:
        value = self.options.get(name)
        return value.strip() or None if isinstance(value, str) else None

    @property
    def custom_headers(self) -> dict[str, str]:
        lines = (line.partition(":") for line in (self.get("ANTHROPIC_CUSTOM_HEADERS") or "").splitlines())
        return {name.strip().lower(): value.strip() for name, colon, value in lines if colon and name.strip()}

    def set_in(self, pattern: str) -> dict[str, str]:
        """The variables that come from the files which match `pattern`."""
        names = (name for name, file in self.sources.items() if file.match(pattern))
        return {name: self.variables[name] for name in names if name in self.variables}

    @property
    def local_options(self) -> dict[str, Any]:
        """What comes from this clone's own settings, which `claude` does not find from another folder."""
        names = (name for name, file in self.sources.items() if file.match(LOCAL_SETTINGS))
        return {name: self.options[name] for name in names if name in _FOR_THE_MODEL}

    @property
    def local_overrides_user(self) -> bool:
        local = self.set_in(LOCAL_SETTINGS)
        return any(local.get(name, value) != value for name, value in _env_of(_read(_user_file())).items())

    @property
    def options_without_env(self) -> dict[str, Any]:
        """The person's own options, with this clone's over them."""
        return {name: one for name, one in _read(_user_file()).items() if name != "env"} | self.local_options


def means_on(value: str | None) -> bool:
    return (value or "").strip().lower() in ("1", "true", "yes", "on")


def managed_files() -> list[Path]:
    """The settings that an organisation puts on a machine, the strongest last."""
    default = _MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code")
    folder = Path(os.environ.get("LESSONLOOP_MANAGED_SETTINGS") or default)
    return [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/[!.]*.json"))]


def _user_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"


def _repository() -> Path | None:
    return next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()), None)


def _read(file: Path) -> dict[str, Any]:
    """A settings file's content. The client too passes over one that it cannot read."""
    try:
        content = json.loads(file.read_bytes()) if file.is_file() else {}
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def _env_of(content: dict[str, Any]) -> dict[str, str]:
    env = content.get("env")
    pairs = env.items() if isinstance(env, dict) else ()
    return {name: str(value) for name, value in pairs if isinstance(value, str | int)}
