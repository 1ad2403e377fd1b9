"""Runs one case in one arm. Whatever a kind of case needs is made when the first such case comes."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lessonloop.core.config import Config
from lessonloop.core.errors import CouldNotRun, Failure
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.lessons.case import Basis, Case
from lessonloop.lessons.lesson import Lesson
from lessonloop.models.model import api_key, find_claude, open_model
from lessonloop.models.spend import Budget
from lessonloop.runner.arm import Arm, Compiler
from lessonloop.runner.base import build_base
from lessonloop.runner.client import PYTHON
from lessonloop.runner.fit import misfit
from lessonloop.runner.folders import scratch_folder
from lessonloop.runner.hooks import Hooks, copy_hooks
from lessonloop.runner.judge import Judge
from lessonloop.runner.matcher import Matcher
from lessonloop.runner.meter import RunBudget
from lessonloop.runner.once import Once
from lessonloop.runner.processes import Processes
from lessonloop.runner.replay import run_replay
from lessonloop.runner.repro import Reproduction
from lessonloop.runner.run import BrokenCase, Run
from lessonloop.runner.sandbox import Bubblewrap, Sandbox, Unconfined
from lessonloop.runner.workspace import Workspace

if TYPE_CHECKING:
    from lessonloop.runner.agent import Agent

PARALLEL_AGENTS = 4
"""They mostly wait for the model. More would meet its rate limits, at about 150 MB each."""


@contextlib.contextmanager
def open_runner(
    repo: Repo, commit: str | None, snapshot: Snapshot, settings: Config, budget: Budget, sandbox: bool = True
) -> Iterator["Runner"]:
    """Workspaces hold `commit`, or the work tree. `snapshot` gives only the layout and the judge's prompt."""
    processes = Processes()
    with processes.stopped_by_signals(), scratch_folder() as scratch, contextlib.ExitStack() as parts:
        try:
            yield Runner(repo, commit, snapshot, settings, budget, sandbox, processes, scratch, parts)
        finally:
            processes.stop()


@dataclasses.dataclass
class Runner:
    repo: Repo
    commit: str | None
    snapshot: Snapshot
    settings: Config
    budget: Budget
    confined: bool
    _processes: Processes
    _scratch: Path
    _parts: contextlib.ExitStack

    def __post_init__(self) -> None:
        self._shared = self._scratch / "shared"
        self._shared.mkdir()
        self._compiler = Compiler(self.snapshot.layout)
        self._matcher = self._parts.enter_context(contextlib.closing(Matcher(self._processes, self._scratch)))
        # Nearly all arms with their lesson are the same, so their hooks get a folder that seldom changes.
        self._hooks = {True: Once(self._make_hooks), False: Once(self._make_hooks)}
        self._sandbox = Once(self._make_sandbox)
        self._base = Once(self._make_base)
        self._agent = Once(self._make_agent)

    def run(self, case: Case, subject: Lesson, lessons: Sequence[Lesson]) -> Run:
        """`lessons` is the arm: the one with the lesson if it holds `subject`. Threads may share a runner."""
        started, budget = time.monotonic(), RunBudget(self.settings.budget.run, self.budget)
        try:
            self._processes.check()
            run = self._run(case, Arm(subject, lessons, self._compiler), budget)
        except Failure as failure:
            run = Run("could-not-run", str(failure), broken_case=isinstance(failure, BrokenCase))
        except OSError as error:
            remedy = f"Check the permissions and free space of {self._scratch.parent}."
            run = Run("could-not-run", f"{error}. {remedy}")
        return dataclasses.replace(run, dollars=round(budget.dollars, 9), seconds=time.monotonic() - started)

    def parallel(self, basis: Basis) -> int:
        """How many runs of this kind should go at once."""
        if not self.confined and self.settings.gate.setup.strip():
            return 1
        return PARALLEL_AGENTS if basis == "agent" else min((os.cpu_count() or 1) + 1, 16)

    def _run(self, case: Case, arm: Arm, budget: Budget) -> Run:
        spec = case.spec
        if problem := misfit(case, arm.subject):
            return Run("could-not-run", problem, broken_case=True)
        if spec.replay:
            return run_replay(spec.replay, arm, self._hooks[arm.has_subject]())
        if spec.repro:
            hooks = self._hooks[arm.has_subject]()
            return Reproduction(case, spec.repro, arm, self._workspace, hooks, self._matcher).run()
        assert spec.execution
        self._sandbox()  # each of these three can refuse, before anything is exported
        agent = self._agent()
        budget.check()
        with self._workspace(case) as workspace:
            return agent.run(workspace, spec.execution, arm, budget)

    @contextlib.contextmanager
    def _workspace(self, case: Case) -> Iterator[Workspace]:
        with self._sandbox().in_copy(self._base()) as box:
            yield Workspace(box, case, self.snapshot.layout)

    def _make_hooks(self) -> Hooks:
        folder = self._parts.enter_context(scratch_folder(self._scratch))
        return self._parts.enter_context(contextlib.closing(Hooks(self._processes, folder)))

    def _make_sandbox(self) -> Sandbox:
        places = self._processes, self._scratch, self._shared, self.repo.root
        if not self.confined:
            return Unconfined(*places)
        return Bubblewrap(*places, [PYTHON, *filter(None, [_client()])])

    def _make_base(self) -> Path:
        layout, setup = self.snapshot.layout, self.settings.gate.setup
        return build_base(self.repo, self.commit, layout, setup, self._sandbox(), self._scratch / "base")

    def _make_agent(self) -> "Agent":
        # Imported late: the HTTP client takes longer to load than a model-free case takes to run.
        from lessonloop.runner.agent import Agent
        from lessonloop.runner.relay import Relay

        if not api_key():
            raise CouldNotRun("An agent case needs an API key.", "Set ANTHROPIC_API_KEY, or leave it to CI.")
        if not (program := _client()):
            raise CouldNotRun("An agent case needs Claude Code.", "Put `claude` on PATH.")
        copy_hooks(self._shared)
        relay = Relay(api_key(), self.settings.models, self._shared if self.confined else None)
        self._parts.callback(relay.close)
        model = Once(lambda: open_model(self.settings.models, self.budget))
        return Agent(program, relay, self._matcher, Judge(model, self.snapshot.prompt("judge"), self.budget))


def _client() -> Path | None:
    found = find_claude()
    return Path(found).resolve() if found else None
