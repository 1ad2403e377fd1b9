"""Checks that an organisation's managed settings for Claude Code let a repository's hooks run."""

import contextlib
import getpass
import json
import plistlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from lessonloop.doctor.check import Problem
from lessonloop.evidence import claude_code
from lessonloop.models.claude_settings import managed_files

PROFILES = Path("/Library/Managed Preferences")

_PROFILE = "com.anthropic.claudecode.plist"
_REGISTRY_KEY = r"SOFTWARE\Policies\ClaudeCode"
_SWITCHES = ("allowManagedHooksOnly", "disableAllHooks")
_COMBINING = "managedSourcesBehavior"

Policy = dict[str, tuple[object, str]]
"""The settings of one source, each with its value and the place that gives it."""


def blocked_hooks() -> Iterator[Problem]:
    policies = [one for one in _policies() if one.keys() - {_COMBINING, "wslInheritsWindowsSettings"}]
    # The strongest source alone counts, unless it asks for all to be merged.
    is_merged = bool(policies) and policies[0].get(_COMBINING, ("", ""))[0] == "merge"
    for policy in policies if is_merged else policies[:1]:
        for switch in _SWITCHES:
            value, place = policy.get(switch, (False, ""))
            if value is True:
                yield Problem(
                    f"`{switch}` is on in {place}, so no guard blocks and no known case is recalled.",
                    "Ask whoever manages Claude Code for you to lift it. "
                    "Standards, skills and the daily run work without hooks.",
                )


def _policies() -> Iterator[Policy]:
    """Each source, the strongest first: the server's, the device's, the files, and the user's registry."""
    yield _from_file(claude_code.home().with_name("remote-settings.json"))
    if sys.platform == "darwin":
        yield _from_file(PROFILES / getpass.getuser() / _PROFILE) or _from_file(PROFILES / _PROFILE)
    yield _from_registry("HKEY_LOCAL_MACHINE")
    yield {key: found for file in managed_files() for key, found in _from_file(file).items()}
    yield _from_registry("HKEY_CURRENT_USER")


def _from_file(file: Path) -> Policy:
    with contextlib.suppress(OSError, ValueError, RecursionError, ExpatError):
        content = file.read_bytes()
        return _policy(plistlib.loads(content) if file.suffix == ".plist" else json.loads(content), str(file))
    return {}


def _from_registry(hive: str) -> Policy:
    if sys.platform == "win32":
        import winreg

        with (
            contextlib.suppress(OSError, ValueError),
            winreg.OpenKey(getattr(winreg, hive), _REGISTRY_KEY) as key,
        ):
            return _policy(
                json.loads(str(winreg.QueryValueEx(key, "Settings")[0])), rf"{hive}\{_REGISTRY_KEY}"
            )
    return {}


def _policy(settings: Any, place: str) -> Policy:
    pairs = settings.items() if isinstance(settings, dict) else ()
    return {key: (value, place) for key, value in pairs if value is not None}
