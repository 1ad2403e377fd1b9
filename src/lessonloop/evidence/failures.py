"""Which errors could teach something, and the signature that groups them across sessions."""

import functools
import re
from collections.abc import Callable

from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.detours import only_looks
from lessonloop.evidence.moment import Call

_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_ENVELOPE = re.compile(r"(?:<tool_use_error>)?(?:(?:Error: )?Exit code \d+)?")
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"

_COULD_NOT_START = re.compile(
    r"(?m)^(?:\S+: ?(?:line )?\d+: (?:\S+: )?(?:command not|no matches) found|ModuleNotFoundError: )"
)
_UNMATCHED_GLOB = re.compile(r"(?m)^\S+:\d+: no matches found: (\S+)")


# The client's own refusals and slips, which the agent mends unaided. Patterns here are lower case.
_SLIP = re.compile(
    r"(?:error: )?(?:file has (?:not been read|been (?:unexpectedly )?modified)|string to replace not found"
    r"|found \d+ matches of|no changes to make|inputvalidationerror|no such tool available|sibling tool call"
    r"|cancelled: parallel|(?:file|path|directory) does not exist|eisdir|file content \("
    r"|file is in a directory|no (?:task|shell) found|(?:shell|task) \w+ is not running"
    r"|permission (?:to use|for this)|claude requested permissions|pretooluse:|hook pretooluse"
    r"|the user doesn't want|user (?:rejected|chose)|\[request interrupted|interrupted by user"
    r"|tool permission request|blocked: sleep|error\Z|\Z)"
    r"|[^\n]{0,400}(?:(?:requires?|needs) (?:explicit |manual )?approval|was blocked\. for security)"
)
_WRONG_PATH = re.compile(
    r"(?:ls|lsd|cat|cd|grep|rg|head|tail|find|sed|wc|rm|mv|cp|stat|diff): .*no such file or directory"
    r"|no such file or directory: |error: file or directory not found|.*\be902\b"
)
_ENVIRONMENT = re.compile(
    r"command not found|: not found|is not recognized as|no module named|no matches found"
    r"|cannot find (?:module|package) '[^.]|externally.managed|permission denied|operation not permitted"
    r"|connection refused|econnrefused|eaddrinuse|already in use|is not set|not installed|missing script"
    r"|no rule to make target|un(?:recognized|known) (?:sub)?(?:command|option)|i(?:nvalid|llegal) option"
    r"|ignored by one of your|already (?:used by worktree|checked out)|cannot connect|could not connect"
)
_EXCEPTION = re.compile(r"[\w.]*(?:error|exception)(?: \[\w+\])?: .")
_COMPLAINT = re.compile(
    r"error|fatal|fail|cannot|can't|could not|unable|invalid|denied|missing|not found|no such"
)
_SAYS_NOTHING = re.compile(
    r"\A(?:\W*(?:npm )?(?:warn|hint|note|traceback|at |file \"|raise )|> |[\W\d]*\Z"
    r"|npm err(?:or|!) (?:code|path|errno|a complete log)|make(?:\[\d+\])?: \*\*\* \[)"
    r"|exit(?:ed with)? (?:code|status)|━━━"
)
_SHELL_PREFIX = re.compile(
    r"\A(?:(?:\S*/)?(?:ba|z|da)?sh|\(eval\)):(?:(?: line)? ?\d+:| eval:)* ?(?:(\w+):\d+:)?"
)
_FILE_TYPES = "py|[jt]sx?|json|ya?ml|toml|md|txt|rs|go|rb|java|exs?|sh|lock|log|csv|sql"
_PATH = re.compile(
    r"(?:(?<=['\"`])(?:[a-z]:|[~.]*)[/\\][^'\"`]*(?=['\"`])"
    r"|(?<![^\s'\"`(\[=])(?!@)[^\s'\"`(\[=]*[/\\][^\s'\"`()\]:,]*"
    rf"|\b[\w-]+\.(?:{_FILE_TYPES})\b)"
)
_ABOUT_A_FILE = re.compile(
    r"no such file|missing|not found|not exist|stale|out of date|can(?:no|')t (?:open|find)"
)


def is_noise(call: Call, error: str) -> bool:
    """Whether an error can teach nothing, however often it comes."""
    return bool(_SLIP.match(_start_and_end(error).lower()) or _WRONG_PATH.match(telling_line(error).lower()))


def diagnostics(error: str) -> list[str]:
    """The lines of an error that each name a different cause, the telling line first."""
    return [telling_line(error)]


def may_hide_failure(output: bytes) -> bool:
    """A quick look at a result's raw JSON, which spares decoding nearly every output."""
    return b" found" in output or b"NotFound" in output


def is_routine(call: Call, error: str) -> bool:
    """Whether an error can teach nothing: the agent's own slip, or an ordinary red test.

    A fact about the environment is not noise, even where a test shows it.
    """
    text = _start_and_end(error).lower()
    if _SLIP.match(text):
        return True
    if call.tool == BASH and _is_test_or_lint_report(f"\n{text}") and not _ENVIRONMENT.search(text):
        return True
    return bool(_WRONG_PATH.match(telling_line(error).lower()))


def hidden_failure(line: str, output: str) -> bool:
    """Whether a shell line that exited 0, as `failing | tail` does, shows that it could not even start.

    One that only looks may be printing an old log, so the complaint must then be about a glob of its own.
    """
    if (unmatched := _UNMATCHED_GLOB.search(output)) and unmatched[1] in line:
        return True
    return bool(_COULD_NOT_START.search(output)) and not only_looks(line)


def signature(call: Call, error: str) -> str:
    """A short form of an error, without paths, ids and numbers, that is equal wherever it recurs."""
    line = one_line(telling_line(error).lower()).removeprefix("e ")  # pytest's mark
    line = _in_one_spelling(line)
    # Equal signatures merge with no model asked, so a file that is the whole complaint keeps its name.
    paths = _PATH.findall(line) if _ABOUT_A_FILE.search(line) and "module" not in line else []
    subject = " (" + re.split(r"[/\\]", paths[-1].rstrip("./\\"))[-1] + ")" if paths else ""
    return clip(f"{call.tool}: {_without_ids(_PATH.sub('<path>', line) + subject)}", 160)


@functools.lru_cache(maxsize=4)
def telling_line(error: str) -> str:
    """The one line of an error that a person would quote."""
    lines = [line.strip().lstrip(_SPINNER)[:400] for line in _start_and_end(error).splitlines()]
    for order, tells in (
        (lines, _ENVIRONMENT.search),
        (reversed(lines) if "Traceback" in error else lines, _EXCEPTION.match),
        (lines, _COMPLAINT.search),
        (lines, bool),
    ):
        for line in order:
            if tells(line.lower()) and not _SAYS_NOTHING.search(line.lower()):
                return _SHELL_PREFIX.sub(lambda prefix: f"{prefix[1]}:" if prefix[1] else "", line)
    return lines[0] if lines else ""


def plain_error(error: str) -> str:
    """What the tool said, without colours and the client's wrapping."""
    return _ENVELOPE.sub("", _COLOUR.sub("", error), count=1).removesuffix("</tool_use_error>").strip()


@functools.lru_cache(maxsize=4)
def _start_and_end(error: str, size: int = 1500) -> str:
    """An error's plain text without its middle, since tools say what is wrong first or last."""
    if len(error) > 2 * size:
        error = error[:size] + "\n" + error[-size:].partition("\n")[2]
    return plain_error(error)


def _any_of(*patterns: str) -> Callable[[str], bool]:
    """Patterns that begin with a literal are found several times faster apart than as one alternation."""
    searches = [re.compile(pattern).search for pattern in patterns]
    return lambda text: any(search(text) for search in searches)


_is_test_or_lint_report = _any_of(
    r"test session starts",
    r"assertionerror",
    r"fail(?:(?<=\d fail)(?:ed|ing|ures?)\b|(?<=\nfail)\b|(?<=--- fail)|ed to compile)",
    r"error(?: ts\d|(?<=\nerror)\[|s?, \d+ warnings?)",
    r"found \d+ (?:errors?|diagnostics?)",
    r":\d+:\d+:? (?:- )?(?:error|[a-z]+\d+|lint/)",
    r"problem(?<=\d problem)",
    r"compilation (?:error|failed)",
    r"would reformat",
    r"\n(?:conflict \(|unused \w+ \(\d+\)|nothing to commit)",
    r'file "<(?:string|stdin)>"',
)


def _replacing(*pairs: tuple[str, str]) -> Callable[[str], str]:
    compiled = [(re.compile(pattern), replacement) for pattern, replacement in pairs]
    return lambda text: functools.reduce(lambda done, pair: pair[0].sub(pair[1], done), compiled, text)


_in_one_spelling = _replacing(
    (r"\Acommand not found: (\S+).*|\A(\S+): not found\Z", r"\1\2: command not found"),
    (r"\A(no matches found):.*", r"\1"),
    (r"\b\w+://[^\s'\"]+", "<url>"),
)
_without_ids = _replacing(
    (r"['\"`]<path>['\"`]", "<path>"),
    (r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b0x[0-9a-f]+|\b(?=[a-f]*\d)[0-9a-f]{6,}\b", "<n>"),
    (r"\b(?=(?:[a-z_]*\d){3})\w{8,}\b|\bv?\d[\w.:-]*(?<![.:])|(?<=[a-z]_)\d+\b", "<n>"),
)
