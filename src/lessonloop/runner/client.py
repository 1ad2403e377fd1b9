"""How the real `claude` is started for a run: headless, and with nothing of the person's own."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec

from lessonloop.capture.registration import EVENTS
from lessonloop.lessons.case import Execution
from lessonloop.runner.admission import MAX_OUTPUT_TOKENS
from lessonloop.runner.arm import Arm

PYTHON = Path(sys.executable).resolve()
_HOOK_FOR = {"guard": "guard", "known-case": "recall"}
_ALWAYS = ("Read", "Skill")  # or a skill, or a rule with `paths`, could not reach the agent
_MEMORY = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
_MODEL_VARIABLES = (
    *(f"ANTHROPIC_DEFAULT_{alias}_MODEL" for alias in ("HAIKU", "SONNET", "OPUS")),
    "CLAUDE_CODE_SUBAGENT_MODEL",
)


class _Permissions(msgspec.Struct):
    deny: list[str] = []


class _TeamSettings(msgspec.Struct):
    permissions: _Permissions = msgspec.field(default_factory=_Permissions)


def options(execution: Execution, model: str) -> list[str]:
    allowed = dict.fromkeys([*execution.allowed_tools, *_ALWAYS])
    offered = dict.fromkeys(rule.partition("(")[0] for rule in allowed)
    return [
        *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
        *("--setting-sources", "project", "--strict-mcp-config", "--permission-mode", "dontAsk"),
        *(f"--model={model}", f"--max-turns={execution.max_turns}"),
        *(f"--tools={','.join(offered)}", f"--allowedTools={','.join(allowed)}"),
    ]


def environment(model: str, config_folder: str) -> dict[str, str]:
    return {
        **dict.fromkeys(_MODEL_VARIABLES, model),
        "CLAUDE_CONFIG_DIR": config_folder,
        "CLAUDE_CODE_TMPDIR": config_folder,
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(MAX_OUTPUT_TOKENS),
        "CLAUDE_CODE_MAX_RETRIES": "3",
    }


def hooks_for(arm: Arm) -> list[str]:
    """A hook with no lesson to apply does nothing, so it is not started."""
    return sorted({_HOOK_FOR[one.destination] for one in arm.lessons if one.destination in _HOOK_FOR})


def settings(hooks: Iterable[str], team_settings: str, project: str, hook_folder: str) -> bytes:
    """Of the team's settings only the deny rules are kept: the rest can run code, and so fake a proof."""
    try:
        deny = msgspec.json.decode(team_settings, type=_TeamSettings).permissions.deny
    except msgspec.DecodeError:
        deny = []
    registered = {event: [{"hooks": [_entry(name, hook_folder)]}] for name in hooks for event in EVENTS[name]}
    # With no sandbox, the folders above the workspace are the person's own.
    above = [
        f"{folder.as_posix().rstrip('/')}/{name}" for folder in Path(project).parents for name in _MEMORY
    ]
    return json.dumps(
        {"hooks": registered, "permissions": {"deny": deny}, "claudeMdExcludes": above}
    ).encode()


def _entry(hook: str, folder: str) -> dict[str, object]:
    """Our own interpreter, by its path: a scaffold could put another `python3` first on PATH."""
    start = f"import sys;sys.path.append(sys.argv[1]);import {hook};{hook}.main()"
    return {
        "type": "command",
        "command": str(PYTHON),
        "args": ["-I", "-S", "-c", start, folder],
    }
