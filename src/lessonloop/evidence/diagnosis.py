"""What an error says went wrong: its diagnostic lines, picked out from banners, logs and quoted code."""

import functools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from lessonloop.core import shipped
from lessonloop.core.text import start_and_end

_ENVELOPE = re.compile(r"\A\s*(?:<tool_use_error>)?(?:(?:Error: )?Exit code \d+)?")
MAX_ERROR = 12_000
"""Of a longer error only the start and the end are kept, since tools say what is wrong first or last."""
_MAX_LINE = 400
_MAX_CAUSES = 40
_ERRORS_HELD = 256
"""A check that is run again, or a session that is resumed, gives the same error again."""
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"

# Patterns that are written in lower case are tried on lower-cased lines.
ENVIRONMENT = re.compile(
    r"command not found|: not found|is not recognized as|no module named|no matches found"
    r"|cannot find (?:module|package) '[^.]|externally.managed|permission denied|operation not permitted"
    r"|connection refused|econnrefused|eaddrinuse|already in use|is not set|not installed|missing script"
    r"|no rule to make target|un(?:recognized|known) (?:sub)?(?:command|option)|i(?:nvalid|llegal) option"
    r"|ignored by one of your|already (?:used by worktree|checked out)|cannot connect|could not connect"
)
"""A fact about the machine or the project's set-up, and not about the code being written."""
COMPLAINT = re.compile(
    r"error|fatal|fail|cannot|can't|could not|unable|invalid|denied|missing|not found|no such"
)
_EXCEPTION = re.compile(r"(?:e +|caused by: )?[\w.$]*(?:error|exception)(?: \[\w+\])?: .|e +assert |panic: ")
_COMPILE_ERROR = re.compile(
    r"(?:vet: )?\S+\.go:\d+:\d+: (?!too many errors)|\S+:\d+(?::\d+)?: (?:fatal )?error: |e: (?:file:)?/"
    r"|\[error\] \S+\.\w+:\[?\d|type error: |.*import cycle not allowed|conflict \("
)
_EXPECTATION = re.compile(r"expect|want|\bgot\b|should|mismatch")
_BANNER = re.compile(
    # Asides, quoted code, stack frames and logs
    r"\W*(?:npm )?(?:warn|hint|note|help:|traceback|at |file \"|raise )|[\W\d]*\Z|[>$] |\d* *[|│]|--> "
    r"|\S+:\d+: \w+\Z|[\d/: -]{19} (?:info|warn|debug)|shell cwd was reset"
    # Frames and counts
    r"|[=_!⎯─-]{3}.*[=_!⎯─-]{3}\Z|(?:fail|pass|ok|\?)(?:\Z|\s+\S+(?:\Z|\s+[\[(\d]))|[✓✔√]|\(pass\)"
    r"|\W*(?:tests?(?: files| suites| result| run)?:? |found |failed \(|ran )?"
    r"\W*(?:failed\. |failures=|errors=)?\d+(?:\)|, fail| (?:tests? |files? )?"
    r"(?:fail|pass|error|issue|problem|warning|diagnostic|skip|complet|would|did not))"
    r"|[#ℹ] \w+ [\d.]+\Z|\* \w+: \d+\Z|\W*(?:failures|errors|failing tests):\Z"
    # make, mise, just
    r"|g?make(?:\[\d+\])?: (?:\*\*\* \[|entering|leaving)|error: recipe "
    r"|(?:mise )?error task failed|mise error (?:run with|version)|finished in "
    # Python
    r"|\S+::.* passed\b|\S+\.py [.sxfe]+ +\[|importerror: failed to import test"
    # JavaScript
    r"|npm err(?:or|!) (?:code|path|errno|a complete log|lifecycle|command|workspace|location)"
    r"|\W*(?:elifecycle|err_pnpm_\w+_first_fail(?!.* not found)|undefined\Z|command failed)"
    r"|(?:error:? +)?(?:run failed|command finished with)|failed: +\S+#"
    r"|husky - |\[(?:started|completed|skipped|failed)\]|✖ .*:\Z"
    r"|error (?:context|trace):|test-results/|failed to compile|error during build"
    # Go
    r"|# \S+(?: \[\S+\])?\Z|=== |--- (?:pass|skip)|fail.*failed\]\Z|\S+ too many errors|\{\"time\":"
    # Rust
    r"|error: (?:could not compile|aborting due to|test (?:run )?failed)"
    r"|summary \[|for more information|some errors have|test \S+ \.\.\. ok"
    # Gradle and Maven
    r"|build fail|\d+ actionable tasks?:|failure: build"
    r"|\* (?:what went wrong|try:)|execution failed for task|\[info\]"
    r"|\[error\] *(?:\Z|compilation error|failures:|errors:|tests run|-> |\[help)"
    r"|\[error\] *(?:to see|re-run|for more|please refer|see )"
)
_BANNER_WITHIN = re.compile(
    r'exit(?<!" failed with exit)(?:ed with)? (?:code|status)|━━━|\.\.\.\.failed\Z| \{\Z'
)
_SHELL_PREFIX = re.compile(
    r"\A(?:(?:\S*/)?(?:ba|z|da)?sh|\(eval\)):(?:(?: line)? ?\d+:| eval:)* ?(?:(\w+):\d+:)?"
)

_FINDING = re.compile(
    r"(?!\w+_test\.go:\d+: )\S+\.go:[\d:]+ (?:([A-Z]+\d+|[a-z]+(?:[A-Z-][a-z]*)+|exported): )?"
    r".* \((?!typecheck|compile)(\w+)\)\Z"  # golangci-lint, staticcheck
    r"|\S+:\d+:\d+: ([A-Z]{1,5}\d{3,4})\b|([A-Z]{1,5}\d{3,4}) (?:\[\*\] )?[A-Z`]"  # ruff, flake8, pylint
    r"|(?:\S+ (?:- )?)?error (TS\d+):|(?:\S+ )?error\[([\w-]+)\]"  # tsc; rustc, ty
    r"|\S+: error: .*  \[([a-z-]+)\]\Z|.*\((report[A-Z]\w+)\)\Z"  # mypy; pyright
    r"|\d+:\d+ +(?:error|Error:) .*  ([\w@/-]+)\Z"  # eslint
    r"|\S+ (lint/\w+/\w+) |[×x] ([\w-]+\([\w/-]+\)): "  # biome; oxlint
    r"|\S+:\d+ (?:error )?(MD\d+)/|\^-*\^? (SC\d+)"  # markdownlint; shellcheck
    r"|\[(?:ERROR|WARN|ant:checkstyle)\] .*\.java:\d.* \[(\w+)\]\Z"
    r"|\[\w+\] \S+:\[[\d,]+\] \(\w+\) (\w+):"  # checkstyle
    r"|\S+\.kts?:\d+:\d+: .* [(\[]([\w:-]+)[)\]]\Z"  # ktlint, detekt
)
_WARNING = re.compile(r"\d+:\d+ +warning .*  ([\w@/-]+)\Z")
_RUST_LINT = re.compile(r"= (?:help: .*rust-clippy/.*#(\w+)|note: `(?:-D |#\[deny\()(?:clippy::)?([\w-]+))")
_UNFORMATTED = re.compile(
    r"[Ww]ould reformat:? |unformatted: |\[warn\] Code style issues|Diff in \S+(?::| at line )\d"
)

_FAILED_TEST = re.compile(
    r"--- FAIL: ([^\s/]+)"  # Go
    r"|(?:FAILED|ERROR) \S+?::(\S+)|\S+?::(\S+) (?:FAILED|ERROR)|_{3,} (\S.*?) _{3,}\Z"  # pytest
    r"|(?:FAIL|ERROR): (\w+) \("  # unittest
    r"|● (?!Console|Test suite)(.+)|FAIL +\S+ > (.+)"  # Jest; Vitest
    r"|\(fail\) (.+?)(?: \[[\d.]+ms\])?\Z"  # Bun
    r"|(?:\d+\) |✘ +\d+ )?\[[\w -]+\] › \S+ › (.+?)(?: \([\d.]+m?s\)| ─+)?\Z"  # Playwright
    r"|not ok \d+ - (.+)|[✖×] (.+) \(?[\d.]+ms\)?\Z|\d+\) (\w.*):\Z"  # Node; Mocha
    r"|---- (\S+) stdout|test (\S+) \.\.\. FAILED|thread '(?!main')(\S+)'.* panicked"  # Rust
    r"|(\S+ > .+) FAILED\Z"  # Gradle
    r"|\[ERROR\] +(\w+\.\w+):\d+ |\[ERROR\] (\S+) +(?:-- )?Time elapsed"  # Maven
)
_SUMMARY = re.compile(r"(?:FAILED|ERROR) \S+ - (.+)|\[ERROR\] +\S+:\d+ (.+)")
"""pytest and Maven put the message after the test's name."""
_MESSAGE_FOLLOWS = re.compile(r"● |thread .* panicked at ")
_END_OF_TEST = re.compile(r"● (?:Console|Test suite)|-+ Captured |std(?:out|err) \| |(?:PASS|[✓✔]) ")
_Kind = Literal["name", "compiler", "exception", "other"]
_GO_TEST = re.compile(r"(?:=== (?:RUN|NAME|CONT)|--- (FAIL|PASS|SKIP):) +(\S+)")
_GO_LOG = re.compile(r"\w+\.go:\d+:(?: |\Z)")
_POSITION = re.compile(
    r"(?:vet: |e: |\[ERROR\] )?\S+\.\w+(?::\d+:\d+|:?[(\[]\d+,\d+[)\]]|:\d+(?=: (?:fatal )?error))(?::| -)? "
    r"(?=.*(?:['\"`‘/]|undefined: ))"
)
_LEADS_ON = re.compile(r"(?:exit status \d+|:)\Z")


class Cause(NamedTuple):
    """One line of an error that says what went wrong."""

    line: str
    rule: str = ""
    """The rule of the linter or type checker that reported it."""
    test: str = ""
    """The test that it made fail."""
    is_only_a_name: bool = False
    """Whether the line says which test failed, and not why."""


@functools.lru_cache(maxsize=_ERRORS_HELD)
def causes(error: str) -> tuple[Cause, ...]:
    """An error's diagnostic lines, the most telling first. There are none where it has only banners."""
    text = _plain_lines(error)
    lines = [line.lstrip(_SPINNER) for line in map(str.strip, text.splitlines()) if line]
    if found := [*_findings(lines), *(_go_test_failures(lines) if ".go:" in text else ())]:
        found += [Cause(line) for line in lines if _COMPILE_ERROR.match(line.lower())]
    else:
        found = _of_a_check(lines) if is_red_check(error) else _of_a_program(lines)
    return tuple(found[:_MAX_CAUSES])


def telling_line(error: str) -> str:
    """The one line of an error that a person would quote."""
    found = causes(error)
    return found[0].line if found else plain_error(error).partition("\n")[0][:_MAX_LINE]


def without_position(line: str) -> str:
    """A compiler's line without its file, if it names what it is about: any file that uses that gives it."""
    return line[found.end() :] if (found := _POSITION.match(line)) else line


def plain_error(error: str) -> str:
    """What the tool said, without colours and the client's wrapping."""
    text = shipped.hook_module("hook_failures").without_colours(error)
    return _ENVELOPE.sub("", text, count=1).removesuffix("</tool_use_error>").strip()


@functools.lru_cache(maxsize=_ERRORS_HELD)
def is_red_check(error: str) -> bool:
    """Whether an error is the report of a test, a compiler, a linter or a formatter."""
    return bool(shipped.hook_module("hook_failures").is_red_check(_plain_lines(error)))


@functools.lru_cache(maxsize=4)
def _plain_lines(error: str) -> str:
    return str(shipped.hook_module("hook_failures").plain(plain_error(start_and_end(error, MAX_ERROR))))


def _findings(lines: list[str]) -> Iterator[Cause]:
    """A linter that has rules of its own, as gosec has, is named with the rule."""
    heading = ""
    for line in lines:
        if found := _FINDING.match(line):
            yield Cause(line, " ".join(filter(None, reversed(found.groups()))))
        elif line.startswith(("error: ", "warning: ")):
            heading = line
        elif heading.startswith("error") and (found := _RUST_LINT.match(line)):
            yield Cause(heading, (found[1] or found[2]).replace("-", "_"))
            heading = ""
        elif _UNFORMATTED.match(line):
            yield Cause(line, "formatting")
        elif line.startswith("ESLint found too many warnings"):
            yield from (Cause(one, found[1]) for one in lines if (found := _WARNING.match(one)))


def _go_test_failures(lines: list[str]) -> Iterator[Cause]:
    """Go prints a test's log and its failure alike, so take the last complaint of each test that failed."""
    logs: dict[str, list[list[str]]] = {}
    failed, test, entry = [], "", None
    for line in lines:
        if found := _GO_TEST.match(line):
            if found[1] and "" in logs:  # its start was cut off
                logs.setdefault(found[2], logs.pop("")) if len(logs) == 1 else logs.pop("")
            test, entry = found[2], None
            failed += [test] if found[1] == "FAIL" else []
        elif _GO_LOG.match(line):
            entry = [line]
            logs.setdefault(test, []).append(entry)
        elif line.startswith(("FAIL", "ok ", "panic: ")):
            entry = None
            failed += [""] if line == "FAIL" and not test else []
        elif entry:
            entry.append(line)
    for test in dict.fromkeys(failed):
        if entries := logs.get(test):
            complaining = [entry for entry in entries if _complains(entry[0]) or _LEADS_ON.search(entry[0])]
            yield Cause(_gist_of_entry((complaining or entries)[-1]), test=test.partition("/")[0])


def _gist_of_entry(entry: list[str]) -> str:
    """A log entry's first line, unless that only leads on to the output of a program or of testify."""
    first, *rest = entry
    if not _LEADS_ON.search(first):
        return first
    said = [line for line in rest if not _LEADS_ON.search(line) and not _is_banner(line.lower())]
    return next(filter(_complains, said), said[0] if said else first)


def _complains(line: str) -> bool:
    return bool(COMPLAINT.search(line.lower()) or _EXPECTATION.search(line.lower()))


def _is_banner(lower: str) -> bool:
    return bool(_BANNER.match(lower) or _BANNER_WITHIN.search(lower))


def _statements(lines: list[str]) -> Iterator[tuple[_Kind, Cause]]:
    """Each line that is no banner, with its kind and the failed test under whose name it stands."""
    test = ""
    for before, line in zip(["", *lines], lines, strict=False):
        if found := _FAILED_TEST.match(line):
            test = next(filter(None, found.groups()))
            yield "name", Cause(line, test=test, is_only_a_name=True)
            if not (summary := _SUMMARY.match(line)):
                continue
            line = summary[1] or summary[2]
        elif _END_OF_TEST.match(line):
            test = ""
        if not _is_banner(lower := line.lower()):
            kind: _Kind = "other"
            if _COMPILE_ERROR.match(lower):
                kind = "compiler"
            elif _EXCEPTION.match(lower) or (test and _MESSAGE_FOLLOWS.match(before)):
                kind = "exception"
            yield kind, Cause(_without_shell(line), test=test)


def _of_a_check(lines: list[str]) -> list[Cause]:
    """A report also quotes code and logs, so what stands under a failed test's name goes first."""
    said = list(_statements(lines))
    errors = [cause for kind, cause in said if kind == "compiler"]
    errors += [cause for kind, cause in said if kind == "exception"]
    errors = [cause for cause in errors if cause.test] or errors
    others = [cause for kind, cause in said if kind == "other"]
    return (
        sorted(errors, key=lambda cause: not ENVIRONMENT.search(cause.line.lower()))
        or _saying(ENVIRONMENT, others)
        or [cause for kind, cause in said if kind == "name"]
        or _saying(COMPLAINT, others)
    )


def _of_a_program(lines: list[str]) -> list[Cause]:
    said = list(_statements(lines))
    every = [cause for _, cause in said]
    errors = [cause for kind, cause in said if kind in ("compiler", "exception")]
    if any(line.startswith("Traceback") for line in lines):
        errors.reverse()
    return _saying(ENVIRONMENT, every) + errors or _saying(COMPLAINT, every) or every[:1]


def _saying(pattern: re.Pattern[str], said: list[Cause]) -> list[Cause]:
    return [cause for cause in said if pattern.search(cause.line.lower())]


def _without_shell(line: str) -> str:
    return _SHELL_PREFIX.sub(lambda prefix: f"{prefix[1]}:" if prefix[1] else "", line)
