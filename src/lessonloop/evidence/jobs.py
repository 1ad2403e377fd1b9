"""What the commands of a shell line are for: which do its work, and which only look, or filter the output."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from lessonloop.core import shipped
from lessonloop.core.shell import ShellCommand, shell_commands

_CMDLET = shipped.hook_module("hook_failures").LOOKING_CMDLET
_READ_ONLY_COMMAND = re.compile(
    rf"(?:{_CMDLET}|ls|cat|head|tail|grep|rg|find|which|type|command -v|pwd|echo|wc|tree|file|stat|sed -n"
    r"|sleep|printenv|ps|lsof|true|sort|test|cd|pip3? (?:list|show|freeze)"
    r"|git (?:-C \S+ )?(?:status|log|diff|show|branch|blame|rev-parse|rev-list|merge-base|ls-\w+|cat-file))"
    r"(?:\s|\Z)|.*\s--(?:version|help)\s*\Z|(?:env)?\Z|\$(?:_|PSItem)\b"
)
_CHANGING_FORM = re.compile(
    r"find .* -delete\b|git (?:-C \S+ )?branch (?:[^-]|(?:.* )?-(?:[dDmMcCfu]|-delete|-move)\b)"
)
"""The forms in which one of those commands changes something after all."""
_FILTERS = {"head", "tail", "tee", "cat", "sort", "uniq", "grep", "egrep", "rg", "wc", "sed", "awk", "cut"}
_ASIDES = ("cd", "echo", "set-location", "write-output", "write-host")
_LAUNCHER = re.compile(
    r"(?:(?:\w+=\S*|sudo|env|time|do|then|else|timeout \d+\w?|npx|bunx|uvx|(?:uv|poetry|pipenv|pdm) run"
    r"|(?:bundle|pnpm|mise) exec(?: --)?|mise x --|direnv exec \S+|(?:\S*/)?py(?:thon)?[\d.]* -m) )*"
)
_RUNNER = re.compile(
    r"(?:(?:npm|pnpm|yarn|bun)(?: (?:--filter|-F|-C|--prefix|-w) \S+| -r| --\S+=\S+)*(?: run)?|mise run"
    r"|make|just|rake|task|\./gradlew|\./mvnw|gradle|mvn"
    r"|(?:\S*/)?(?:python[\d.]*|node|ruby|bash|sh)) (?=[\w./])"
)
"""What runs one of a project's own tasks or scripts."""
_SPACE = re.compile(r"\s")
_SUBCOMMAND = re.compile(r"[a-z][a-z:_-]*")
_SUBCOMMANDS_OF = {"gh": 2, "docker": 2, "docker-compose": 1} | dict.fromkeys(
    ("git", "go", "cargo", "uv", "pip", "pip3", "poetry", "bundle", "mise", "kubectl", "terraform"), 1
)
_CHECK = re.compile(
    r"\b(?:\w*tests?|jest|mocha|rspec|tox|nox|e2e|\w*lint|\w*check|verify|validate|vet|clippy"
    r"|tsc|mypy|pyright|ruff|flake8|biome)\b"
)


class Job(NamedTuple):
    """A command that does some of a line's work, such as `uv run pytest -x`."""

    launcher: str
    """What starts it, and does not change what it does: `uv run`, `CI=1`, a folder of programs."""
    runner: str
    """What runs it as a project's own task or script: `make`, `npm run`, `python3`."""
    name: str
    """The task, the script, or the program with its subcommand."""
    arguments: tuple[str, ...]
    command: ShellCommand

    @property
    def is_own_task(self) -> bool:
        return bool(self.runner) or "/" in self.name

    @property
    def verb(self) -> str:
        """For a program that is not known, the first argument if it could be a subcommand."""
        first = self.arguments[0] if self.arguments and " " not in self.name else ""
        return first if _SUBCOMMAND.fullmatch(first) else ""

    @property
    def is_check(self) -> bool:
        """Whether its name is that of a test run, a linter or the like."""
        return bool(_CHECK.search(self.name.rpartition("/")[2].replace("_", " ")))


@functools.lru_cache(maxsize=512)
def jobs_of(line: str) -> tuple[Job, ...]:
    """What a shell line is run for: its commands that do more than look, or else its looks.

    Filters of the output, and what runs only after a failure, are not among them.
    """
    commands = [one for one in shell_commands(line) if not (is_filter(one) or one.follows == "||")]
    doing = [one for one in commands if not is_a_look(one)]
    return tuple(map(job_of, doing or [one for one in commands if one.program.lower() not in _ASIDES]))


def is_a_look(command: ShellCommand) -> bool:
    """Whether one command only reads and prints."""
    return bool(_READ_ONLY_COMMAND.match(command.text)) and not (
        command.writes or _CHANGING_FORM.match(command.text)
    )


def blinds_in(line: str) -> Iterator[str]:
    """The parts of a shell line that could keep a failure from showing."""
    commands = shell_commands(line)
    for one in commands:
        if one.follows == "||" or (is_filter(one) and not _lets_failure_through(one)):
            yield one.text
    is_exit_code_lost = any(one.is_piped_into or one.follows == ";" for one in commands)
    if is_exit_code_lost and re.search(r"> ?/dev/null", line):
        yield "/dev/null"


def is_filter(command: ShellCommand) -> bool:
    return command.is_piped_into and (
        command.program in _FILTERS or bool(re.fullmatch(_CMDLET, command.program))
    )


def _lets_failure_through(command: ShellCommand) -> bool:
    program = command.program.lower()
    if program in ("head", "tail", "select", "select-object"):
        return not re.search(r"[ n-][01]\b", command.text)  # one line is seldom the verdict
    if program not in ("grep", "egrep", "rg", "select-string", "sls", "findstr"):
        return program in ("tee", "cat", "sort", "uniq", "out-string", "out-host")
    flags = "".join(word for word in command.words if re.fullmatch(r"-[a-zA-Z]+", word))
    if "v" in flags:
        return bool(re.fullmatch(r"(?i)(?:\W|ok|pass|no test files|cached)*", command.words[-1]))
    return not {"c", "q"} & set(flags) and bool(re.search(r"(?i)fail|error", command.text))


def job_of(command: ShellCommand) -> Job:
    # Each word stays one word, so that the patterns can count them.
    text = " ".join(_SPACE.sub("_", word) or "_" for word in command.words)
    launcher = found[0] if (found := _LAUNCHER.match(text)) else ""
    runner = found[0] if (found := _RUNNER.match(text, len(launcher))) else ""
    name, *arguments = command.words[(launcher + runner).count(" ") :] or ("",)
    if not runner and (found := re.fullmatch(r"(.*/\.?bin/)(.+)", name)):
        launcher, name = launcher + found[1], found[2]
    if name == "git" and arguments[:1] == ["-C"]:
        arguments = arguments[2:]
    for _ in range(_SUBCOMMANDS_OF.get(name, int("/" in name))):
        if arguments and _SUBCOMMAND.fullmatch(arguments[0]):
            name += f" {arguments.pop(0)}"
    return Job(launcher.strip(), runner.strip(), name, tuple(arguments), command)
