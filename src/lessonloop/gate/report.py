"""What the gate found. `gate --json` prints a `Report` as it is."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from lessonloop.core.errors import BadFile
from lessonloop.gate.rule import Verdict
from lessonloop.lessons.case import Basis


@dataclass(frozen=True)
class Arm:
    passed: int = 0
    failed: int = 0
    actions: tuple[str, ...] = ()
    """What the agent did in a failed run, or in a passing one where none failed."""
    detail: str = ""


@dataclass(frozen=True)
class Trial:
    """The runs of one case."""

    case: str
    basis: Basis
    verdict: Verdict
    without: Arm = Arm()
    with_lesson: Arm = Arm()
    dollars: float = 0
    detail: str = ""
    """Why the case failed, or could not run."""

    @property
    def runs(self) -> int:
        return sum(arm.passed + arm.failed for arm in (self.without, self.with_lesson))


@dataclass(frozen=True)
class Judgement:
    id: str
    verdict: Verdict
    basis: Basis
    path: str
    message: str
    remedy: str = ""
    line: int = 1
    runs: int = 0
    trials: tuple[Trial, ...] = ()
    earlier_refusals: tuple[str, ...] = ()

    @property
    def refuses(self) -> bool:
        return self.verdict not in ("proven", "could-not-run")


@dataclass(frozen=True)
class Finding:
    """A refusal or a remark, other than a lesson's verdict."""

    code: str
    path: str
    message: str
    remedy: str = ""
    refuses: bool = True
    line: int = 1
    detail: str = ""

    @classmethod
    def of(cls, problem: BadFile) -> "Finding":
        return cls("unreadable", problem.path, problem.problem, problem.remedy, line=problem.line)


@dataclass
class Report:
    lessons: list[Judgement] = field(default_factory=list)
    """Lessons that needed a proof or got a new case, and any other whose case did not pass."""
    findings: list[Finding] = field(default_factory=list)
    unproven: list[str] = field(default_factory=list)
    """Lessons that hold text which the base already loaded."""
    removed: list[str] = field(default_factory=list)
    still_pass: list[str] = field(default_factory=list)
    """Cases of untouched lessons that were run again."""
    dollars: float = 0

    @property
    def exit_code(self) -> int:
        if any_refuses(self.lessons) or any_refuses(self.findings):
            return 1
        return 3 if any(lesson.verdict == "could-not-run" for lesson in self.lessons) else 0


def any_refuses(found: Iterable[Judgement | Finding]) -> bool:
    return any(item.refuses for item in found)
