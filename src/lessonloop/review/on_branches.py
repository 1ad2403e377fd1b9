"""Accepting a plain branch: the gate runs here, on the very commit that would be the default branch."""

from lessonloop.core.errors import CouldNotRun, Failure, Refused
from lessonloop.core.terminal import say, warn
from lessonloop.gate.gate import gate
from lessonloop.gate.render import show
from lessonloop.gate.report import Report
from lessonloop.github.branches import Branches
from lessonloop.github.request import GateStatus, LessonRequest
from lessonloop.review.desk import Desk
from lessonloop.review.merging import land, merge_commit


class OnBranches(Desk):
    requests: Branches

    def __init__(self, requests: Branches, sandbox: bool) -> None:
        self.requests = requests
        self.remote = requests.remote
        self.sandbox = sandbox
        self._accepted: list[LessonRequest] = []

    def accept(self, request: LessonRequest) -> None:
        self._accepted.append(request)
        say("Accepted. The gate runs when you have finished, and merges it if it passes.", fg="green")

    def settle(self, request: LessonRequest, gate: GateStatus) -> bool:
        return False

    def push_edit(self, request: LessonRequest, commit: str) -> None:
        if self.remote.work_tree_on(request.ref):
            land(self.remote, request.ref, request.head, commit)
        else:
            super().push_edit(request, commit)

    def finish(self) -> int:
        codes = [0]
        for request in self._accepted:
            say(f"\nGating {request.id}", bold=True)
            try:
                self._merge(request)
            except Failure as failure:
                warn(f"{request.id} was not merged. {failure}")
                codes.append(failure.exit_code)
        return max(codes)

    def _merge(self, request: LessonRequest) -> None:
        base, target = self.remote.base(), self.remote.default_branch
        merged = merge_commit(self.remote.git, base, request)
        report = gate(self.remote.repo, base=base, head=merged, sandbox=self.sandbox)
        show(report)
        if report.exit_code == 3:
            raise CouldNotRun("The gate could not run.", "Mend what it names, and accept the lesson again.")
        if report.exit_code:
            self.requests.record_gate(request, GateStatus("failed", _refusals(report)))
            raise Refused("The gate refused it.", "Run `lessonloop review` to edit or reject it.")
        land(self.remote, f"refs/heads/{target}", base, merged)
        where = f"{target} on {self.remote.name}; `git pull` brings it here" if self.remote.name else target
        say(f"Merged {request.id} into {where}.", fg="green")
        if self.remote.ref(request.ref) == request.head:  # a commit that came meanwhile stays open
            self.requests.record_merge(request)


def _refusals(report: Report) -> tuple[str, ...]:
    lessons = (
        f"{each.id}: {each.verdict} ({each.basis}): {each.message}" for each in report.lessons if each.refuses
    )
    return (*lessons, *(f"{each.path}: {each.message}" for each in report.findings if each.refuses))
