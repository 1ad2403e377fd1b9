"""Runs one case in one arm. Whatever a kind of case needs is made when the first such case comes."""

import contextlib
import dataclasses
import functools
import os
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lessonloop.core.config import Config
from lessonloop.core.errors import CouldNotRun, Failure
from lessonloop.core.files import scratch_folder
from lessonloop.core.interrupts import interruptible
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.lessons.case import Basis, Case, misfit
from lessonloop.lessons.lesson import Lesson
from lessonloop.models.budget import Budget, RunBudget
from lessonloop.models.client import find_claude
from lessonloop.models.credentials import CREDENTIAL_SETTINGS, find_credentials
from lessonloop.models.model import open_model
from lessonloop.runner.bases import Bases
from lessonloop.runner.bubblewrap import Bubblewrap
from lessonloop.runner.export import export
from lessonloop.runner.grading import Judge, Matcher
from lessonloop.runner.hooks import Hooks, copy_hooks
from lessonloop.runner.journal import Journal
from lessonloop.runner.once import Once
from lessonloop.runner.probes import check_promises
from lessonloop.runner.processes import PYTHON, Processes
from lessonloop.runner.replay import run_replay
from lessonloop.runner.repro import Reproduction
from lessonloop.runner.run import Arm, BrokenCase, Compiler, Run
from lessonloop.runner.sandbox import WITHOUT_A_SANDBOX, Sandbox, Surroundings, Unconfined, socket_folder
from lessonloop.runner.seatbelt import Seatbelt
from lessonloop.runner.setup import run_setup
from lessonloop.runner.workspace import Workspace

if TYPE_CHECKING:
    from lessonloop.runner.agent import Agent

PARALLEL_AGENTS = 4
"""How many agents run at once. They mostly wait for the model.

More would meet its rate limits, and each takes about 150 MB.
"""

_CANNOT_RENAME = "cross-device link"
"""What the C library, Go and Node all say of EXDEV."""

SANDBOXES: tuple[type[Sandbox], ...] = (Bubblewrap, Seatbelt)
"""The kinds of sandbox, in the order in which they are tried."""


@dataclasses.dataclass
class Runner:
    """Runs cases on one commit, unless they name their own. Threads may share it. See `open_runner`."""

    repo: Repo
    commit: str | None
    snapshot: Snapshot
    settings: Config
    budget: Budget
    confined: bool
    _processes: Processes
    _scratch: Path
    _cleanup: contextlib.ExitStack

    def __post_init__(self) -> None:
        self._shared = self._cleanup.enter_context(socket_folder())
        self._compiler = Compiler(self.snapshot.layout)
        self._matcher = self._cleanup.enter_context(
            contextlib.closing(Matcher(self._processes, self._scratch))
        )
        self._hooks = Once(self._make_hooks)
        self._in_copies: set[str] = set()
        self._sandbox = Once(self._make_sandbox)
        self._bases = Bases(self.repo.git, self._scratch, self._build_base)
        self._agent = Once(self._make_agent)

    def run(
        self, case: Case, subject: Lesson, lessons: Sequence[Lesson], journal: Journal | None = None
    ) -> Run:
        """Run `case` once among `lessons`. It is the arm with the lesson if they include `subject`."""
        started, budget = time.monotonic(), RunBudget(self.settings.budget.run, self.budget)
        journal = journal or Journal()
        try:
            self._processes.check()
            run = self._run_as_on_a_disk(case, Arm(subject, lessons, self._compiler), budget, journal)
        except Failure as failure:
            run = Run.stopped_by(failure)
        except OSError as error:
            remedy = f"Check the permissions and free space of {self._scratch.parent}."
            run = Run.stopped_by(CouldNotRun(f"{error}.", remedy))
        dollars, seconds = round(budget.dollars, 9), time.monotonic() - started
        account = journal.text or "\n".join(run.actions)
        return dataclasses.replace(run, dollars=dollars, seconds=seconds, account=account)

    def parallel(self, basis: Basis) -> int:
        """How many runs of this kind should go at once."""
        kinds = platform_sandboxes() if self.confined else [Unconfined]
        if self.settings.gate.setup.strip() and any(kind.takes_turns for kind in kinds):
            return 1
        if basis == "replay":  # one process answers for the hooks
            return 1
        return PARALLEL_AGENTS if basis == "agent" else min((os.cpu_count() or 1) + 1, 16)

    def _run_as_on_a_disk(self, case: Case, arm: Arm, budget: Budget, journal: Journal) -> Run:
        """An overlay cannot rename a folder. A run that has met with that is made again, in a copy."""
        try:
            run = self._run(case, arm, budget, journal)
        except BrokenCase:
            if not self._met_the_overlay(case, journal):
                raise
        else:
            if not self._met_the_overlay(case, journal):
                return run
        journal.begin_again()
        return self._run(case, arm, budget, journal)

    def _met_the_overlay(self, case: Case, journal: Journal) -> bool:
        if met := journal.is_in_overlay and _CANNOT_RENAME in journal.text:
            self._in_copies.add(case.label)
        return met

    def _run(self, case: Case, arm: Arm, budget: Budget, journal: Journal) -> Run:
        spec = case.spec
        if problem := misfit(case, arm.subject):
            return Run("could-not-run", problem, stop="broken-case")
        if spec.replay:
            return run_replay(spec.replay, arm, self._hooks())
        if spec.repro:
            hooks = self._hooks()
            workspace_for = functools.partial(self._workspace, journal=journal)
            return Reproduction(
                case, spec.repro, arm, workspace_for, hooks, self._matcher, self.confined
            ).run()
        assert spec.execution
        self._sandbox()  # each of these three can refuse, before anything is exported
        agent = self._agent()
        budget.check()
        with self._workspace(case, journal) as workspace:
            return agent.run(workspace, spec.execution, arm, budget)

    @contextlib.contextmanager
    def _workspace(self, case: Case, journal: Journal) -> Iterator[Workspace]:
        sandbox, keep = self._sandbox(), None if journal.workspaces else journal.keep
        with (
            self._bases.of(case.spec.context.commit) as base,
            sandbox.in_copy(base, keep, on_disk=case.label in self._in_copies) as box,
        ):
            journal.is_in_overlay |= box.is_overlay
            if journal.workspaces:
                journal.add("In a new workspace:")
            journal.workspaces += 1
            yield Workspace(box, case, self.snapshot.layout, journal)

    def _make_hooks(self) -> Hooks:
        folder = self._cleanup.enter_context(scratch_folder(self._scratch))
        return self._cleanup.enter_context(contextlib.closing(Hooks(self._processes, folder)))

    def _make_sandbox(self) -> Sandbox:
        programs = [PYTHON, *filter(None, [_claude_program()])]
        around = Surroundings(self._processes, self._scratch, self._shared, self.repo.root, programs)
        sets_up = bool(self.settings.gate.setup.strip())
        return _platform_sandbox(around, sets_up) if self.confined else Unconfined(around)

    def _build_base(self, earlier: str | None, folder: Path) -> None:
        layout = self.snapshot.layout
        export(self.repo, self.commit, earlier, layout, folder)
        run_setup(self.settings.gate, earlier, layout, self._sandbox(), folder)

    def _make_agent(self) -> "Agent":
        # Imported late: the HTTP client takes longer to load than a model-free case takes to run.
        from lessonloop.runner.agent import Agent
        from lessonloop.runner.relay import Relay

        if not (credentials := find_credentials()):
            raise CouldNotRun(
                "An agent case needs credentials for a model.",
                f"Set {CREDENTIAL_SETTINGS}, log in to `claude`, or leave it to CI.",
            )
        if not (program := _claude_program()):
            raise CouldNotRun("An agent case needs Claude Code.", "Put `claude` on PATH.")
        copy_hooks(self._shared)
        listen_in = None if self._sandbox().reaches_loopback else self._shared
        relay = Relay(credentials, self.settings.models, listen_in)
        self._cleanup.callback(relay.close)
        model = Once(lambda: open_model(self.settings.models, self.budget))
        return Agent(program, relay, self._matcher, Judge(model, self.snapshot.prompt("judge"), self.budget))


@contextlib.contextmanager
def open_runner(
    repo: Repo, commit: str | None, snapshot: Snapshot, settings: Config, budget: Budget, sandbox: bool = True
) -> Iterator["Runner"]:
    """A `Runner` whose processes and files go when the context ends.

    Workspaces hold `commit`, or the work tree. `snapshot` gives only the layout and the judge's prompt.
    """
    processes = Processes(settings.gate)
    # Or Ctrl-C would wait for every thread's run, and SIGTERM would skip the clean-up.
    with interruptible(processes.stop), scratch_folder() as scratch, contextlib.ExitStack() as cleanup:
        try:
            yield Runner(repo, commit, snapshot, settings, budget, sandbox, processes, scratch, cleanup)
        finally:
            processes.stop()


def check_sandbox(repo: Repo) -> None:
    """Raises `CouldNotRun`, with the remedy, where no sandbox can be started or it breaks a promise."""
    with scratch_folder() as scratch, socket_folder() as shared:
        _platform_sandbox(Surroundings(Processes(), scratch, shared, repo.root, [PYTHON]), sets_up=True)


def platform_sandboxes() -> list[type[Sandbox]]:
    return [kind for kind in SANDBOXES if sys.platform in kind.platforms]


def _platform_sandbox(around: Surroundings, sets_up: bool) -> Sandbox:
    """The first sandbox that works here and keeps its promises. Otherwise the first failure is raised."""
    failures = []
    for kind in platform_sandboxes():
        try:
            sandbox = kind(around)
            check_promises(sandbox, around, sets_up)
            return sandbox
        except CouldNotRun as failure:
            failures.append(failure)
    raise failures[0] if failures else CouldNotRun("There is no sandbox for this system.", WITHOUT_A_SANDBOX)


def _claude_program() -> Path | None:
    found = find_claude()
    return Path(found).resolve() if found else None
