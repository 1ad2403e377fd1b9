"""Starting the person's own `claude`, outside any case, with the settings that choose its credentials."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence

import msgspec

from lessonloop.core.files import scratch_folder
from lessonloop.lessons.registration import LOCAL_SETTINGS
from lessonloop.models.claude_settings import ClaudeSettings
from lessonloop.models.kinds import KINDS
from lessonloop.models.shim import without_shim

ONE_ANSWER = (
    *("-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--no-session-persistence", "--max-turns", "2", "--output-format", "json"),
)
"""The options that make `claude` answer one question, with no tools, hooks or saved session."""

_ANY_FILE = "*"
_CREDENTIAL_VARIABLES = {name for kind in KINDS for name in kind.variables}


class ClientStatus(msgspec.Struct, rename="camel"):
    """What `claude auth status` prints."""

    logged_in: bool = False
    api_provider: str = "firstParty"


def find_claude() -> str | None:
    found = shutil.which(os.environ.get("LESSONLOOP_CLAUDE") or "claude")
    return found and without_shim(found)


def run_claude(
    program: str,
    options: Sequence[str],
    settings: ClaudeSettings,
    variables: Mapping[str, str],
    stdin: str,
    seconds: float,
) -> bytes:
    """Run it in an empty folder, so that it reads no repository's settings. Return what it prints."""
    given = {name: value for name, value in os.environ.items() if value or name not in _CREDENTIAL_VARIABLES}
    # A credential goes through the environment and into no file. There, the `env` of the person's own
    # settings would win over it. So where the two differ, the client is told to read no settings itself.
    if settings.local_overrides_user:
        options = ["--setting-sources=", *options]
        own, given = settings.options_without_env, given | settings.set_in(_ANY_FILE)
    else:
        own, given = settings.local_options, given | settings.set_in(LOCAL_SETTINGS)
    own |= {"env": dict(variables)}  # as settings, they win over any `env` of the person's
    with scratch_folder() as folder:
        (folder / "own.json").write_text(json.dumps(own), "utf-8")  # a command line is not private
        return subprocess.run(
            [program, f"--settings={folder / 'own.json'}", *options],
            input=stdin.encode(),
            capture_output=True,
            cwd=folder,
            env=given | dict(variables),
            timeout=seconds,
        ).stdout


def client_status(settings: ClaudeSettings) -> ClientStatus:
    """Ask `claude` whether it is logged in, and to what. That asks no model."""
    try:
        program = find_claude()
        printed = (
            run_claude(program, ("auth", "status", "--json"), settings, {}, "", 30) if program else b"{}"
        )
        return msgspec.json.decode(printed, type=ClientStatus)
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError):
        return ClientStatus()
