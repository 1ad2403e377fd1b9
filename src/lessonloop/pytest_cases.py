"""A team's cases as pytest items. Each runs with all the lessons, and passes as it would in the gate."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import pytest

from lessonloop.core.errors import Failure
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import printable
from lessonloop.lessons.case import Case
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.lesson import Lesson
from lessonloop.models.budget import Budget
from lessonloop.runner.journal import NEVER_LOADED, STAYED_QUIET
from lessonloop.runner.run import Run
from lessonloop.runner.runner import Runner, open_runner
from lessonloop.trial import More, Trial, stages, still_passes

_SUITES = pytest.StashKey[dict[Path, "Suite"]]()


@dataclass(frozen=True)
class Suite:
    """One repository's cases. They share an export, a `setup` and a budget."""

    repo: Repo
    catalog: Catalog
    runner: Runner

    @classmethod
    def around(cls, path: Path, config: pytest.Config) -> "Suite":
        """Return the suite that the case file at `path` belongs to, opening it on first use."""
        suites = config.stash.setdefault(_SUITES, {})
        evals = next(folder for folder in path.parents if folder.name == "evals")
        if evals not in suites:
            repo = Repo.find(evals)
            snapshot = repo.snapshot()
            budget = Budget("budget.pull_request", snapshot.config.budget.pull_request)
            sandbox = not config.getoption("--lessonloop-no-sandbox")
            stack = contextlib.ExitStack()
            config.add_cleanup(stack.close)
            runner = stack.enter_context(open_runner(repo, None, snapshot, snapshot.config, budget, sandbox))
            suites[evals] = cls(repo, read_catalog(snapshot), runner)
        return suites[evals]

    def tried(self, lesson: Lesson, case: Case) -> tuple[Trial, Run]:
        """The trial of a case with all the lessons, and its last run."""
        runs = []

        def run_once(_: More) -> list[Run]:
            runs.append(self.runner.run(case, lesson, list(self.catalog.lessons.values())))
            return runs[-1:]

        *_, trial = stages(case, still_passes, run_once)
        return trial, runs[-1]


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            suite = Suite.around(self.path, self.config)
        except Failure as failure:
            raise self.CollectError(printable(str(failure))) from None
        path = self.path.resolve().relative_to(suite.repo.root).as_posix()
        label = path.removeprefix(f"{suite.runner.snapshot.layout.evals}/").rpartition("/")[0]
        lesson_id = label.partition("/")[0]
        case = next((one for one in suite.catalog.cases.get(lesson_id, []) if one.path == path), None)
        if case or any(bad.path == path for bad in suite.catalog.broken.get(lesson_id, [])):
            item = CaseItem.from_parent(self, name=label)
            item.suite, item.case, item.lesson_id = suite, case, lesson_id
            item.extra_keyword_matches.update([case.basis, *case.spec.tags] if case else [])
            yield item


class CaseItem(pytest.Item):
    suite: Suite
    lesson_id: str
    case: Case | None
    """The case; None where its file cannot be read."""
    _failure = ""

    def setup(self) -> None:
        """Run the case here, so that one that could not run is reported as an error, not as a failure."""
        catalog = self.suite.catalog
        lesson = catalog.lessons.get(self.lesson_id)
        if not (self.case and lesson):
            unreadable = "\n".join(map(str, catalog.broken.get(self.lesson_id, [])))
            _stop(unreadable or f"There is no lesson `{self.lesson_id}`. Add it, or remove its cases.")
        trial, last = self.suite.tried(lesson, self.case)
        self.user_properties += [("basis", trial.basis), ("runs", trial.runs), ("dollars", trial.dollars)]
        if trial.verdict == "could-not-run":
            detail = trial.detail.replace("--no-sandbox", "--lessonloop-no-sandbox")
            _stop(f"Could not run: {detail}\n\n{last.account}".strip())
        if trial.verdict != "proven":
            why = STAYED_QUIET if self.case.is_quiet else NEVER_LOADED[lesson.destination]
            unloaded = why if last.never_loaded else ""
            hint = f"To run it alone: lessonloop run {self.case.label}"
            self._failure = "\n\n".join(filter(None, [trial.detail, unloaded, last.account, hint]))

    def runtest(self) -> None:
        if self._failure:
            _stop(self._failure)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _stop(message: str) -> NoReturn:
    pytest.fail(printable(message), pytrace=False)
