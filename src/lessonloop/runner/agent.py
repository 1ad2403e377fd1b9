"""An agent case: the real client works on the prompt, and what it did is graded."""

import dataclasses
import secrets
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.text import clip, one_line
from lessonloop.lessons.case import Execution
from lessonloop.lessons.graders import Grader, ToolOrder, ToolUsed, only_forbids
from lessonloop.models.spend import Budget
from lessonloop.runner import client
from lessonloop.runner.arm import Arm
from lessonloop.runner.grading import Grading, asks_for_created_files
from lessonloop.runner.judge import Judge
from lessonloop.runner.matcher import Matcher
from lessonloop.runner.placement import lessons_in_place
from lessonloop.runner.relay import Relay, Ticket
from lessonloop.runner.run import BrokenCase, Run
from lessonloop.runner.shell import Done
from lessonloop.runner.trace import Trace, read_trace
from lessonloop.runner.workspace import Workspace


@dataclass(frozen=True)
class Agent:
    program: Path
    relay: Relay
    matcher: Matcher
    judge: Judge

    def run(self, workspace: Workspace, execution: Execution, arm: Arm, budget: Budget) -> Run:
        with (
            workspace.noting_created(asks_for_created_files(workspace.case)) as created,
            lessons_in_place(workspace, arm) as team_settings,
            self.relay.ticket(budget) as ticket,
        ):
            done = self._start(workspace, execution, client.hooks_for(arm), team_settings, ticket)
        trace = read_trace(done.output)
        _check_ending(trace, done, ticket)
        graders = [grader for grader in workspace.case.spec.graders if arm.has_subject or _is_fair(grader)]
        grading = Grading(workspace, trace, created, self.matcher, self.judge.paid_from(budget))
        problem = grading.first_failure(graders)
        actions = trace.actions(workspace.box.project)
        run = Run("fail" if problem else "pass", problem or "", actions, trace.last_message, tuple(created))
        return _out_of_turns(run, execution, graders) if trace.ending == "error_max_turns" else run

    def _start(
        self, workspace: Workspace, execution: Execution, hooks: list[str], team_settings: str, ticket: Ticket
    ) -> Done:
        box, model = workspace.box, self.relay.model
        own = f"{box.own}/{secrets.token_hex(4)}"  # a name that the scaffold could not know
        if hooks:  # copied, since they write down what a session has been told already
            copy = f"mkdir {quote(own)} && cp -Rp {quote(box.shared)}/hooks {quote(own)}"
            workspace.arrange(copy, "Adding the hooks")
        env = client.environment(model, own) | self.relay.variables(ticket, box.shared)
        settings = client.settings(hooks, team_settings, box.project, f"{own}/hooks")
        with workspace.given("client", {"prompt": execution.prompt.encode(), "settings": settings}) as folder:
            words = [str(self.program), *client.options(execution, model), f"--settings={folder}/settings"]
            done = workspace.start(words, "The agent", env, f"{folder}/prompt")
        workspace.arrange(f"rm -rf {quote(own)}", "Removing the client's files")
        return done


def _check_ending(trace: Trace, done: Done, ticket: Ticket) -> None:
    """Only a run in which the model had its say can pass or fail."""
    if troubles := list(ticket.troubles.values()):
        raise troubles[0]
    if not trace.ending:
        raise CouldNotRun(f"`claude` gave no result ({done.ending}).", "Install `gate.claude_version`.")
    if trace.error and trace.ending != "error_max_turns":
        raise CouldNotRun(f"The agent stopped: {clip(one_line(trace.error), 300)}", "Run it again.")
    if not ticket.answered:
        raise BrokenCase("The prompt never reached the model.", "Do not start it with `/`.")


def _is_fair(grader: Grader) -> bool:
    """To ask for the skill itself would fail every run that lacks it, however useless the skill."""
    if grader.arm == "with-only":
        return False
    if isinstance(grader, ToolOrder):
        return all(pattern.tool.lower() != "skill" for pattern in grader.patterns)
    return not (isinstance(grader, ToolUsed) and grader.tool.lower() == "skill")


def _out_of_turns(run: Run, execution: Execution, graders: list[Grader]) -> Run:
    """The limit is part of the case and the same in both arms, so the work is graded as it stands."""
    cause = f"The agent used all of `max_turns` ({execution.max_turns})."
    if run.outcome == "pass" and all(map(only_forbids, graders)):
        cause += " Its graders only forbid, so unfinished work shows nothing."
        raise BrokenCase(cause, "Raise `max_turns`, or add a grader for the task itself.")
    return dataclasses.replace(run, detail=f"{run.detail} {cause}".strip())
