"""Checks what reaches each of the team's other agents."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lessonloop.core.agents import TITLES, Agent, agents_named
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import read_or_empty
from lessonloop.core.terminal import count
from lessonloop.doctor.check import Detail, Installation, NotNeeded, Problem, listed
from lessonloop.doctor.hooks import PROBE_CALL, PROBE_WORD, lay_out_probe
from lessonloop.evidence.other_formats import home_of
from lessonloop.lessons.lesson import Lesson, Skill
from lessonloop.lessons.other_agents import (
    HOW_TO_SHOW_SKILL,
    WITHOUT_RULES,
    hidden_skills,
    is_for_any_agent,
    skill_folder,
)
from lessonloop.lessons.registration import TIMEOUT_SECONDS, setting
from lessonloop.setup.agents import REGISTRATIONS, agent_changes, agent_command, agents_seen_in

_CODEX_SECONDS = 30
_ALL_BUT_SKILLS = "so only skills and AGENTS.md reach it"


def named(installation: Installation) -> Iterator[Detail]:
    agents = agents_named(installation.config.agents)
    others = [TITLES[agent] for agent in agents_seen_in(installation.repo) if agent not in agents]
    more = f". There are files for {listed(others)} too; add to `agents` what the team uses" if others else ""
    yield Detail(f"{', '.join(TITLES[agent] for agent in agents)}{more}")


def reach(agent: Agent, installation: Installation) -> Iterator[Problem | Detail]:
    if agent not in installation.config.agents:
        raise NotNeeded("it is not among the team's `agents`")
    lessons = list(installation.catalog.lessons.values())
    missed = [one for one in lessons if agent in WITHOUT_RULES and _is_missed_skill(installation, one)]
    counts = Counter(one.destination for one in lessons if one not in missed)
    kinds = {"standard": "standard", "skill": "skill", "guard": "guard", "known-case": "known case"}
    reaching = ", ".join(count(counts[kind], name) for kind, name in kinds.items())  # type: ignore[index]
    problems = list(_hook_problems(agent, installation))
    if stranded := [one.id for one in missed if isinstance(one.meta, Skill) and is_for_any_agent(one.meta)]:
        remedy = "Run `lessonloop sync`. If .agents/skills is a link, point it at .claude/skills."
        problems.append(Problem(f"These skills do not reach it: {listed(stranded)}.", remedy))
    for name, folder in hidden_skills(installation.repo.root, installation.catalog, agent).items():
        problems.append(Problem(f"Your own {folder} hides the lesson {name} from it.", HOW_TO_SHOW_SKILL))
    yield from problems
    if not problems:
        yield Detail(
            reaching + ", by its documentation; never tried with Cursor itself" * (agent == "cursor")
        )


def _is_missed_skill(installation: Installation, lesson: Lesson) -> bool:
    file = installation.repo.root / skill_folder(lesson) / "SKILL.md"
    return isinstance(lesson.meta, Skill) and not file.is_file()


def _hook_problems(agent: Agent, installation: Installation) -> Iterator[Problem]:
    layout, file = installation.layout, REGISTRATIONS[agent].file
    others = {one.file for one in REGISTRATIONS.values()} - {file}
    if behind := agent_changes(installation.repo, installation.snapshot).keys() - others:
        yield Problem(
            f"Its hooks are not set up in {listed(sorted(behind))}.", "Run `lessonloop sync`, and commit."
        )
    elif not _denies_the_probe(agent, installation):
        remedy = f"Run `lessonloop init`, which renews the scripts in {layout.path('hooks')}/."
        yield Problem("Its hook fails in silence.", remedy)
    elif agent == "codex":
        yield from _codex_problems(installation.repo.root)
    elif agent == "gemini":
        yield from _gemini_problems(installation.repo.root)
    elif agent == "copilot":
        yield from _copilot_problems(installation.repo.root)


def _denies_the_probe(agent: Agent, installation: Installation) -> bool:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        lay_out_probe(installation, Path(scratch))
        try:
            done = subprocess.run(
                ["sh", "-c", agent_command(agent, "before", installation.layout)],
                input=json.dumps(PROBE_CALL).encode(),
                capture_output=True,
                cwd=scratch,
                env=os.environ | {"CLAUDE_PROJECT_DIR": scratch},
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return False
    return PROBE_WORD.encode() in done.stdout


def _codex_problems(root: Path) -> Iterator[Problem]:
    """Codex passes over a hook in silence until the person has approved it."""
    if not (program := shutil.which("codex")):
        if home_of("codex").is_dir():  # a teammate who has never used Codex has nothing to approve
            problem = "Whether you have approved its hooks is not known, since `codex` is not on your PATH."
            yield Problem(problem, "Put `codex` there, or look under its `/hooks`.", certain=False)
        return
    ours = [hook for hook in _codex_hooks(program, root) if ": lessonloop codex" in str(hook.get("command"))]
    if not ours:
        remedy = "Start `codex` here and trust the folder. Upgrade it if `/hooks` then lists nothing."
        yield Problem(f"Codex does not load {REGISTRATIONS['codex'].file}, {_ALL_BUT_SKILLS}.", remedy)
    elif waiting := [hook["eventName"] for hook in ours if hook["trustStatus"] not in ("trusted", "managed")]:
        problem = f"Its hooks for {listed(waiting)} wait for your approval, {_ALL_BUT_SKILLS}."
        yield Problem(problem, "Start `codex` here, type `/hooks`, and approve lessonloop's.")
    elif off := [hook["eventName"] for hook in ours if not hook["enabled"]]:
        yield Problem(
            f"Its hooks for {listed(off)} are switched off.", "Switch them on under `/hooks` in `codex`."
        )


def _codex_hooks(program: str, root: Path) -> list[dict[str, Any]]:
    asked = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "lessonloop", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(root)]}},
    ]
    command, pipe = [program, "app-server"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=root) as server:
        assert server.stdin
        assert server.stdout
        (timer := threading.Timer(_CODEX_SECONDS, server.terminate)).start()
        try:
            server.stdin.write("".join(f"{json.dumps(one)}\n" for one in asked).encode())
            server.stdin.flush()
            answer = next(one for one in map(json.loads, server.stdout) if one.get("id") == 2)
            return list(answer["result"]["data"][0]["hooks"])
        except (OSError, ValueError, LookupError, StopIteration):
            raise CouldNotRun(
                "`codex` did not list its hooks.", "Check that it starts, and upgrade it."
            ) from None
        finally:
            timer.cancel()
            server.terminate()


def _gemini_problems(root: Path) -> Iterator[Problem]:
    """The most local file that sets it decides."""
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    for file in (root / ".gemini/settings.json", home / ".gemini/settings.json"):
        switches = setting(str(file), read_or_empty(file), "hooksConfig", dict[str, Any]) or {}
        if switches.get("enabled") is False:
            yield Problem(f"`hooksConfig.enabled` is off in {file}.", "Delete that key there.")
        if "enabled" in switches:
            return


def _copilot_problems(root: Path) -> Iterator[Problem]:
    home = Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")
    for file in (root / ".github/copilot/settings.json", home / "settings.json", home / "config.json"):
        if setting(str(file), read_or_empty(file), "disableAllHooks", bool):
            yield Problem(f"`disableAllHooks` is on in {file}.", "Delete that key there.")
