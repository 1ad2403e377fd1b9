"""Expected failures. Each names its cause and its remedy, and carries the exit code."""


class Failure(Exception):
    """An error that is shown to the person with no traceback: what is wrong, and what to do about it."""

    exit_code: int

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


class Refused(Failure):
    """The command ran, and the answer is no."""

    exit_code = 1


class WrongUsage(Failure):
    exit_code = 2


class CouldNotRun(Failure):
    """Something that the command needs is missing or down, so there is no answer either way."""

    exit_code = 3


class BadFile(Refused):
    """A lesson, case or setting that cannot be read as it is written."""

    def __init__(self, path: str, problem: str, remedy: str, line: int = 1) -> None:
        super().__init__(f"{path}:{line}: {problem}", remedy)
        self.path = path
        self.problem = problem
        self.line = line


class NewerFormat(CouldNotRun):
    """Stored data that only a newer lessonloop can read."""


def check_format(what: str, found: int, supported: int) -> None:
    """Refuse something that a newer lessonloop stored."""
    if found > supported:
        raise NewerFormat(
            f"{what} is in format {found}, and this lessonloop reads up to format {supported}.",
            "Upgrade lessonloop; nothing was changed.",
        )
