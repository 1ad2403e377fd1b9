"""Registers the hooks with the team's other agents, and finds which agents a repository has files for."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, field

import msgspec

from lessonloop.core import shipped
from lessonloop.core.agents import Agent
from lessonloop.core.files import Changes, Files, is_within
from lessonloop.core.layout import Layout
from lessonloop.core.manifest import MANIFEST, read_manifest
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.lessons.registration import (
    FOR_OTHER_AGENTS,
    TIMEOUT_SECONDS,
    starting_command,
    with_hook_items,
)
from lessonloop.setup.owned import checksum, unedited


@dataclass(frozen=True)
class Registration:
    """Where and how an agent takes hooks."""

    file: str
    stages: dict[str, str]
    """Each of its events, with what our hook does then."""
    signs: tuple[str, ...]
    """Files and folders which show that a team uses it."""
    options: dict[str, object] = field(default_factory=lambda: {"timeout": TIMEOUT_SECONDS})
    command_key: str = "command"
    is_grouped: bool = True
    """Whether its list for an event holds groups of hooks, as Claude Code's does, or else bare hooks."""

    def items(self, agent: Agent, layout: Layout) -> dict[str, dict[str, object]]:
        items: dict[str, dict[str, object]] = {}
        for event, stage in self.stages.items():
            hook = {"type": "command", self.command_key: agent_command(agent, stage, layout), **self.options}
            items[event] = {"hooks": [hook]} if self.is_grouped else hook
        return items


REGISTRATIONS: dict[Agent, Registration] = {
    "codex": Registration(
        ".codex/hooks.json",
        {"SessionStart": "start", "SubagentStart": "start", "PreToolUse": "before", "PostToolUse": "after"},
        (".codex", "AGENTS.override.md"),
        # Past its usual limit it would show only a part of the standards.
        {"timeout": TIMEOUT_SECONDS, "additionalContextLimit": 50_000},
    ),
    "gemini": Registration(
        ".gemini/settings.json",
        {"SessionStart": "start", "BeforeTool": "before", "AfterTool": "after"},
        (".gemini/settings.json", ".gemini/commands", ".gemini/skills", ".geminiignore", "GEMINI.md"),
        {"timeout": TIMEOUT_SECONDS * 1000},
    ),
    "copilot": Registration(
        ".github/hooks/lessonloop.json",
        {"preToolUse": "before", "postToolUse": "after", "postToolUseFailure": "after"},
        tuple(
            f".github/{name}"
            for name in ("copilot-instructions.md", "instructions", "agents", "hooks", "skills")
        ),
        {"timeoutSec": TIMEOUT_SECONDS},
        command_key="bash",
        is_grouped=False,
    ),
    "cursor": Registration(
        ".cursor/hooks.json",
        {"preToolUse": "before", "postToolUse": "after", "postToolUseFailure": "after"},
        (".cursor", ".cursorrules", ".cursorignore"),
        is_grouped=False,
    ),
}


def agent_command(agent: Agent, stage: str, layout: Layout) -> str:
    """Through `sh`, since Codex hands it to the person's own shell."""
    line = starting_command("other_agents", layout, folder="$(pwd)", arguments=f'"{agent}","{stage}"')
    return f"sh -c {shlex.quote(line + ':')}; : lessonloop {agent}"


def agents_seen_in(repo: Repo) -> list[Agent]:
    """AGENTS.md counts for Codex only where no other agent would explain it."""
    signs = [sign for one in REGISTRATIONS.values() for sign in one.signs]
    paths = repo.git.entries("ls-files", "-z", "--", "AGENTS.md", *signs)
    seen = [
        agent for agent, one in REGISTRATIONS.items() if any(is_within(path, *one.signs) for path in paths)
    ]
    return seen or (["codex"] if "AGENTS.md" in paths else [])


def registration_files(agents: Collection[str] = REGISTRATIONS) -> list[str]:
    return [one.file for agent, one in REGISTRATIONS.items() if agent in agents]


def registration_changes(repo: Repo, layout: Layout, agents: Collection[str]) -> Changes:
    """What gives our hooks to exactly these agents. All else in their settings stays."""
    present = repo.read(*registration_files())
    changes: dict[str, bytes | None] = {}
    for agent, one in REGISTRATIONS.items():
        before = present.get(one.file, b"")
        if agent in agents or b": lessonloop " in before:
            items = one.items(agent, layout) if agent in agents else {}
            start = before or (b"" if one.is_grouped else b'{\n  "version": 1\n}\n')
            if (after := with_hook_items(one.file, start, items)) != before:
                is_bare = b"".join(after.split()) in (b"{}", b'{"version":1}')
                changes[one.file] = None if is_bare else after
    return changes


def script_for(layout: Layout, agents: Collection[str]) -> Files:
    """The hook script that these agents need beyond Claude Code's."""
    is_needed = not REGISTRATIONS.keys().isdisjoint(agents)
    return {layout.path(FOR_OTHER_AGENTS): shipped.read(FOR_OTHER_AGENTS)} if is_needed else {}


def agent_changes(repo: Repo, snapshot: Snapshot) -> Changes:
    """What follows a change of the setting `agents`. Upgrading the script is left to `init`."""
    layout, agents, files = snapshot.layout, snapshot.config.agents, snapshot.files
    path, manifest = layout.path(FOR_OTHER_AGENTS), read_manifest(files)
    script, listed = script_for(layout, agents), dict(manifest.files)
    changes: dict[str, bytes | None] = {}
    if script and path not in files:
        changes[path], listed[path] = script[path], checksum(path, script[path])
    elif not script and path in unedited(manifest, files):
        changes[path] = None
        del listed[path]
    if listed != manifest.files and MANIFEST in files and manifest.format > 1:
        after = msgspec.structs.replace(manifest, files=dict(sorted(listed.items())))
        changes[MANIFEST] = f"{snapshot.style.json(msgspec.to_builtins(after))}\n".encode()
    return snapshot.links.for_git({**changes, **registration_changes(repo, layout, agents)})
