"""An agent case: the real client works headless on the prompt, and what it did is graded."""

import contextlib
import dataclasses
import json
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

import msgspec

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import READ, SKILL
from lessonloop.lessons.case import CallPattern, Execution, Grader, ToolOrder, ToolUsed, only_forbids
from lessonloop.lessons.lesson import Guard, Lesson
from lessonloop.lessons.loading import loaded_text
from lessonloop.lessons.registration import EVENTS
from lessonloop.models.budget import Budget
from lessonloop.runner.blinding import Blindfold
from lessonloop.runner.early_end import EarlyEnd
from lessonloop.runner.grading import Grading, Judge, Matcher, asks_for_created_files, can_be_certain
from lessonloop.runner.model_request import MAX_OUTPUT_TOKENS
from lessonloop.runner.placement import lessons_in_place
from lessonloop.runner.processes import PYTHON, Done, Halted, Oversight
from lessonloop.runner.relay import Relay, Ticket
from lessonloop.runner.run import Arm, BrokenCase, Run
from lessonloop.runner.trace import Trace
from lessonloop.runner.workspace import Workspace

_MOST_EXCUSED_SECONDS = 900
_HOOK_FOR = {"guard": "guard", "known-case": "recall"}
_ALWAYS_ALLOWED = (READ, SKILL)  # or a skill, or a rule with `paths`, could not reach the agent
_INSTRUCTION_GLOBS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
_MODEL_VARIABLES = (
    *(f"ANTHROPIC_DEFAULT_{alias}_MODEL" for alias in ("HAIKU", "SONNET", "OPUS")),
    "CLAUDE_CODE_SUBAGENT_MODEL",
)


class _Permissions(msgspec.Struct):
    deny: list[str] = []


class _TeamSettings(msgspec.Struct):
    permissions: _Permissions = msgspec.field(default_factory=_Permissions)


@dataclass(frozen=True)
class Agent:
    """Runs agent cases with the real `claude`: headless, and with nothing of the person's own."""

    program: Path
    relay: Relay
    matcher: Matcher
    judge: Judge

    def run(self, workspace: Workspace, execution: Execution, arm: Arm, budget: Budget) -> Run:
        blindfold, journal = Blindfold(workspace, arm, execution.prompt), workspace.journal
        graders: Sequence[Grader] = [g for g in workspace.case.spec.graders if arm.has_subject or _is_fair(g)]
        judge = self.judge.paid_from(budget)

        def grading(blinded: Trace, whole: Trace) -> Grading:
            return Grading(workspace, blinded, created, self.matcher, judge, whole)

        early = EarlyEnd(graders, blindfold, grading)
        may_end_early = any(map(can_be_certain, graders)) and not journal.to_the_end
        is_decided = early.is_decided if may_end_early else None
        with (
            contextlib.suppress(Halted),
            workspace.noting_created(asks_for_created_files(workspace.case)) as created,
        ):
            with (
                lessons_in_place(workspace, arm) as team_settings,
                self.relay.ticket(budget, _signs_of(arm.subject), is_decided) as ticket,
            ):
                try:
                    done = self._run_client(
                        workspace, execution, _hooks_for(arm), team_settings, ticket, early
                    )
                finally:
                    journal.add(f"Task: {execution.prompt}")
                    early.trace.write_to(journal, workspace.box.project)
            _check_ending(early.trace, done, ticket)
            blindfold.erase_copies(early.trace)
        if early.certainty:  # from the trace alone, so the workspace is not needed
            journal.add("The agent was stopped here, since nothing could change the result any more.")
            graders = early.certainty.graders
        elif ticket.failure:
            raise ticket.failure
        trace = early.trace
        problem = grading(blindfold.over(trace), trace).first_failure(graders)
        actions = trace.actions(workspace.box.project)
        run = Run("fail" if problem else "pass", problem or "", actions, trace.last_message, tuple(created))
        run = dataclasses.replace(run, never_loaded=arm.has_subject and bool(ticket.unseen))
        return _out_of_turns(run, execution, graders) if trace.ending == "error_max_turns" else run

    def _run_client(
        self,
        workspace: Workspace,
        execution: Execution,
        hooks: list[str],
        team_settings: str,
        ticket: Ticket,
        early: EarlyEnd,
    ) -> Done:
        box, model = workspace.box, self.relay.model
        own = f"{box.own}/{secrets.token_hex(4)}"  # a name that the scaffold could not know
        if hooks:  # copied, since they write down what a session has been told already
            copy = f"mkdir {quote(own)} && cp -Rp {quote(box.shared)}/hooks {quote(own)}"
            workspace.arrange(copy, "Adding the hooks")
        env = _client_environment(model, own) | self.relay.variables(ticket, box.shared)
        settings = _client_settings(hooks, team_settings, box.project, f"{own}/hooks")
        oversight = Oversight(
            early.read,
            excused=lambda: min(ticket.waiting.seconds(), _MOST_EXCUSED_SECONDS),
            # A client that is refused does not exit while a command runs in the background.
            is_over=lambda: bool(early.certainty or ticket.failure),
        )
        with workspace.given("client", {"prompt": execution.prompt.encode(), "settings": settings}) as folder:
            words = [str(self.program), *_client_options(execution, model), f"--settings={folder}/settings"]
            done = workspace.start(words, "The agent", env, f"{folder}/prompt", oversight)
        workspace.arrange(f"rm -rf {quote(own)}", "Removing the client's files")
        return done


def _signs_of(lesson: Lesson) -> list[str]:
    """Texts that the model has all been shown, once the lesson has reached it."""
    if lesson.destination in _HOOK_FOR:
        return [f"[lessonloop: {lesson.id}]"]
    # The client drops comments, and fills in a skill's `$ARGUMENTS` and commands.
    lines = map(one_line, loaded_text("", lesson.body.encode()).split("\n"))
    longest = sorted((line for line in lines if "$" not in line and "!`" not in line), key=len)[-3:]
    return [*longest, lesson.place.removeprefix(".claude/")]


def _client_options(execution: Execution, model: str) -> list[str]:
    allowed = dict.fromkeys([*execution.allowed_tools, *_ALWAYS_ALLOWED])
    offered = dict.fromkeys(rule.partition("(")[0] for rule in allowed)
    return [
        *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
        *("--setting-sources", "project", "--strict-mcp-config", "--permission-mode", "dontAsk"),
        *(f"--model={model}", f"--max-turns={execution.max_turns}"),
        *(f"--tools={','.join(offered)}", f"--allowedTools={','.join(allowed)}"),
    ]


def _client_environment(model: str, config_folder: str) -> dict[str, str]:
    return {
        **dict.fromkeys(_MODEL_VARIABLES, model),
        "CLAUDE_CONFIG_DIR": config_folder,
        "CLAUDE_CODE_TMPDIR": config_folder,
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(MAX_OUTPUT_TOKENS),
        "CLAUDE_CODE_MAX_RETRIES": "3",
    }


def _hooks_for(arm: Arm) -> list[str]:
    """The hooks that the arm's lessons need. Any other would do nothing, so it is not started."""
    hooks = {_HOOK_FOR[one.destination] for one in arm.lessons if one.destination in _HOOK_FOR}
    has_step = any(isinstance(one.meta, Guard) and one.meta.requires for one in arm.lessons)
    return sorted(hooks | {"recall"} if has_step else hooks)  # which records the step


def _client_settings(hooks: Iterable[str], team_settings: str, project: str, hook_folder: str) -> bytes:
    """The client's settings file for a run.

    Of the team's settings only the deny rules are kept: the rest can run code, and so fake a proof.
    """
    try:
        deny = msgspec.json.decode(team_settings, type=_TeamSettings).permissions.deny
    except msgspec.DecodeError:
        deny = []
    registered = {
        event: [{"hooks": [_hook_entry(name, hook_folder)]}] for name in hooks for event in EVENTS[name]
    }
    # With no sandbox, the folders above the workspace are the person's own.
    above = [
        f"{folder.as_posix().rstrip('/')}/{name}"
        for folder in Path(project).parents
        for name in _INSTRUCTION_GLOBS
    ]
    return json.dumps(
        {"hooks": registered, "permissions": {"deny": deny}, "claudeMdExcludes": above}
    ).encode()


def _hook_entry(hook: str, folder: str) -> dict[str, object]:
    """A hook's entry in those settings.

    It names our own interpreter by its path: a scaffold could put another `python3` first on PATH.
    """
    start = f"import sys;sys.path.append(sys.argv[1]);import {hook};{hook}.main()"
    return {
        "type": "command",
        "command": str(PYTHON),
        "args": ["-I", "-S", "-c", start, folder],
    }


def _check_ending(trace: Trace, done: Done, ticket: Ticket) -> None:
    """Raise unless the model had its say, since only such a run can pass or fail."""
    if troubles := list(ticket.troubles.values()):
        raise troubles[0]
    if not trace.ending:
        raise CouldNotRun(f"`claude` gave no result ({done.ending}).", "Install `gate.claude_version`.")
    if trace.error and trace.ending != "error_max_turns":
        raise CouldNotRun(f"The agent stopped: {clip(one_line(trace.error), 300)}", "Run it again.")
    if not ticket.answered:
        raise BrokenCase("The prompt never reached the model.", "Do not start it with `/`.")


def _is_fair(grader: Grader) -> bool:
    """Whether a grader counts in the arm without the lesson.

    To ask for the skill itself would fail every run that lacks it, however useless the skill.
    """
    if grader.arm == "with-only":
        return False
    if isinstance(grader, ToolOrder):
        return not any(pattern.covers(SKILL) for pattern in grader.patterns)
    return not (isinstance(grader, ToolUsed) and CallPattern(grader.tool).covers(SKILL))


def _out_of_turns(run: Run, execution: Execution, graders: Sequence[Grader]) -> Run:
    """The result of a run that used all its turns.

    The limit is part of the case and the same in both arms, so the work is graded as it stands.
    """
    cause = f"The agent used all of `max_turns` ({execution.max_turns})."
    if run.outcome == "pass" and all(map(only_forbids, graders)):
        cause += " Its graders only forbid, so unfinished work shows nothing."
        raise BrokenCase(cause, "Raise `max_turns`, or add a grader for the task itself.")
    return dataclasses.replace(run, detail=f"{run.detail} {cause}".strip())
