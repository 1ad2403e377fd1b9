"""Which errors could teach something, and the signature that groups them across sessions."""

import functools
import re
from collections.abc import Callable
from types import ModuleType

from ahocorasick_rs import BytesAhoCorasick, Implementation

from lessonloop.core import shipped
from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.diagnosis import (
    COMPLAINT,
    ENVIRONMENT,
    Cause,
    causes,
    is_red_check,
    plain_error,
    telling_line,
)
from lessonloop.evidence.moment import Call

__all__ = ["plain_error", "telling_line"]

MAX_DIAGNOSTICS = 5

# Patterns here are tried on lower-cased text.
_REFUSED_EDIT = re.compile(
    r"(?:error: )?(file has (?:not been read|been (?:unexpectedly )?modified)|string to replace not found"
    r"|found \d+ matches of|no changes to make"
    # Codex, Gemini CLI and Copilot CLI
    r"|apply_patch verification failed|failed to apply patch|failed to edit|no changes to apply"
    r"|could not find an exact match|a secondary check by an llm|no match found|multiple matches found)"
)
_CLIENT_NOISE = re.compile(
    r"(?:error: )?(?:inputvalidationerror|no such tool available|sibling tool call"
    r"|cancelled: parallel|(?:file|path|directory) does not exist|eisdir|file content \("
    r"|file is in a directory|no (?:task|shell) found|(?:shell|task) \w+ is not running"
    r"|permission (?:to use|for this)|claude requested permissions|pretooluse:|hook pretooluse"
    r"|the user doesn't want|user (?:rejected|chose)|\[request interrupted|interrupted by user"
    r"|tool permission request|blocked: sleep|error\Z|\Z"
    # Gemini CLI and Copilot CLI
    r"|file not found: /|params must |tool \S+ (?:not found|does not exist)|\"\w+\": (?:required|expected)"
    r"|multiple validation errors|path \S+ (?:does not exist|already exists)|unhandled error: error: enoent)"
    r"|[^\n]{0,400}(?:(?:requires?|needs) (?:explicit |manual )?approval|was blocked\. for security)"
)
_WRONG_PATH = re.compile(
    r"(?:ls|lsd|cat|cd|grep|rg|head|tail|find|sed|wc|rm|mv|cp|stat|diff): .*no such file or directory"
    r"|[a-z]+-[a-z]+ ?: cannot find path "
    r"|no such file or directory: |error: file or directory not found|.*\be902\b"
)
_OUTAGE = re.compile(
    r"rate.?limit(?:ed| exceeded| reached|_error)|too many requests|overloaded"
    r"|service unavailable|bad gateway|gateway time-?out|internal server error"
    r"|(?:http|status(?: code)?|error):? \(?(?:429|50[0234]|529)\b"
    r"|etimedout|econnreset|\benotfound|eai_again|socket hang up|could not resolve host|no such host"
    r"|failure in name resolution|network is unreachable|connection (?:reset|timed out)|operation timed out"
    r"|i/o timeout|handshake timeout|(?:read|request) timed out|error connecting to|temporarily unavailable"
)
_SEARCH = re.compile(r"\b(?:e?grep|rg|which) |\Adiff ")
_REFUSAL = re.compile(rf"{COMPLAINT.pattern}|{ENVIRONMENT.pattern}|\A[a-z -]+: ")
_EVERYDAY = re.compile(r'(?m)^(?:CONFLICT \(|Unused \w+ \(\d+\)|nothing to commit)|File "<(?:string|stdin)>"')
"""Like a red check, these are part of the work: a merge conflict, a slip in a throwaway script."""

_FILE_TYPES = "py|[jt]sx?|json|ya?ml|toml|md|txt|rs|go|rb|java|exs?|sh|lock|log|csv|sql"
_PATH = re.compile(
    r"(?:(?<=['\"`])(?:[a-z]:|[~.]*)[/\\][^'\"`]*(?=['\"`])"
    r"|(?<![^\s'\"`(\[=])(?!@)[^\s'\"`(\[=]*[/\\][^\s'\"`()\]:,]*"
    rf"|\b[\w-]+\.(?:{_FILE_TYPES})\b)"
)
_ABOUT_A_FILE = re.compile(
    r"no such file|conflict in|missing|not found|not exist|stale|out of date|can(?:no|')t (?:open|find)"
)


_COMMON_FILE_NAME = re.compile(r"(?:index|__init__|mod|lib|main|page|route|layout|skill|types|utils)\.")
_TEST_LOG_PREFIX = re.compile(r"\A\w+\.go:\d+: ")
_ASSERTION_WORDS = re.compile(
    r"<\w+>|[\w.]*(?:assert|expect)\w*|\bto[a-z]+|\b(?:error|e|failed|got|want|received|left|right|but|was|to|be"
    r"|is|not|an?|in|equal|deeply|strictly|values|true|false|none|nil|null|undefined|should|object|equality"
    r"|len|locator|timeout(?:error)?|exceeded|click|waitfor|unexpected|exit|status)\b"
)
_SIGNS = (
    "fail,error,found,fatal,panic,exit,err!,err_,exception,traceback,assert,no module,not ok,data race,✘,●"
    ",go: ,.go:,.py:,.kt,node:internal,-->,***,%],* , issues:,style issues,reformat,diff in,conflict ("
    ",import cycle,denied,no such,not recognized"
)
_SIGNS_OF_FAILURE = BytesAhoCorasick(_SIGNS.encode().split(b","), implementation=Implementation.DFA)


def may_hide_failure(output: bytes) -> bool:
    """A quick look at a result's raw JSON, which spares decoding most outputs."""
    return bool(_SIGNS_OF_FAILURE.find_matches_as_indexes(output.lower()))


def hidden_failure(line: str, output: str) -> bool:
    """Whether a shell line that exited 0 failed all the same, as the recall hook judges it."""
    return bool(_hook().hidden_failure(line, output))


def is_noise(call: Call, error: str) -> bool:
    """Whether an error can teach nothing, however often it comes."""
    if _CLIENT_NOISE.match(_opening(error)) or not causes(error):
        return True
    line = telling_line(error).lower()
    if is_red_check(error):
        return False
    if _SEARCH.search(call.gist) and not _REFUSAL.search(line) and _hook().only_shows(call.gist):
        return True  # what it printed before a search found nothing
    return bool(_WRONG_PATH.match(line) or _OUTAGE.search(line))


def is_routine(call: Call, error: str) -> bool:
    """Whether an error is noise, or part of ordinary work until it comes back in another session.

    A fact about the environment is not routine, even where a test shows it.
    """
    if _REFUSED_EDIT.match(_opening(error)) or is_noise(call, error):
        return True
    is_everyday = call.tool == BASH and (
        is_red_check(error) or causes(error)[0].rule or _EVERYDAY.search(error)
    )
    return bool(is_everyday) and not ENVIRONMENT.search(telling_line(error).lower())


def diagnostics(error: str) -> list[str]:
    """The lines of an error that each name a different cause, the telling line first."""
    lines: dict[str, str] = {}
    for cause in causes(error):
        if cause.line not in lines.values():
            lines.setdefault(_short_form(cause), cause.line)
        if len(lines) == MAX_DIAGNOSTICS:
            break
    return list(lines.values())


def signature(call: Call, error: str) -> str:
    """A short form of an error's cause, without paths, ids and numbers, that is equal wherever it recurs.

    Equal signatures merge with no model asked, so one that says too little also names what it is about.
    """
    if refused := _REFUSED_EDIT.match(_opening(error)):
        form = f"{_without_ids(refused[1])} ({_file_name(call.gist.lower())})"
    elif found := causes(error):
        form = _short_form(found[0])
        if "assert" in form and _is_bare(form):
            form += f" ({call.gist})"
    else:
        form = f"no diagnosis ({call.gist})"
    return clip(one_line(f"{call.tool}: {form}"), 160)


def _hook() -> ModuleType:
    return shipped.hook_module("hook_failures")


@functools.lru_cache(maxsize=4)
def _opening(error: str) -> str:
    return plain_error(error[:1000]).lower()


def _file_name(path: str) -> str:
    parts = re.split(r"[/\\]", path)
    return "/".join(parts[-2:]) if _COMMON_FILE_NAME.match(parts[-1]) else parts[-1]


@functools.lru_cache(maxsize=1024)
def _short_form(cause: Cause) -> str:
    line = one_line(cause.line.lower()).removeprefix("e ").removeprefix("vet: ").removesuffix(" (typecheck)")
    if cause.rule and not ENVIRONMENT.search(line):
        return f"rule {cause.rule.lower()}"
    line = _in_one_spelling(line)
    # A file that is the whole complaint keeps its name.
    message = _TEST_LOG_PREFIX.sub("", line)
    paths = _PATH.findall(message) if _ABOUT_A_FILE.search(line) and "module" not in line else []
    subject = " (" + re.split(r"[/\\]", paths[-1].rstrip("./\\"))[-1] + ")" if paths else ""
    if cause.is_only_a_name:
        return f"test {cause.test.lower()}"
    form = _without_ids(_PATH.sub("<path>", _innermost(message) if message != line else line) + subject)
    return f"test {cause.test.lower()}" if cause.test and _is_bare(form) else form


def _is_bare(form: str) -> bool:
    """Whether it says only that a comparison failed, as any test might."""
    return len(re.findall(r"[^\W\d]{2,}", _ASSERTION_WORDS.sub("", form))) < 2


def _innermost(message: str) -> str:
    """Go wraps an error in each caller's words. The cause begins at the last complaint that says enough."""
    parts = message.split(": ")
    tails = [": ".join(parts[at:]) for at in range(len(parts)) if COMPLAINT.search(parts[at])]
    return next((tail for tail in reversed(tails) if len(re.findall(r"\w+", tail)) >= 4), message)


def _replacing(*rules: tuple[str, str, str]) -> Callable[[str], str]:
    """Each rule is a text without which its pattern cannot match, the pattern, and its replacement."""
    compiled = [(needed, re.compile(pattern), replacement) for needed, pattern, replacement in rules]

    def replaced(text: str) -> str:
        for needed, pattern, replacement in compiled:
            text = pattern.sub(replacement, text) if needed in text else text
        return text

    return replaced


_in_one_spelling = _replacing(
    ("not found", r"\Acommand not found: (\S+).*|\A(\S+): not found\Z", r"\1\2: command not found"),
    ("not recognized", rf"\A.*?{_hook().NOT_RECOGNIZED}.*", r"\1: command not found"),
    ("no matches", r"\A(no matches found):.*", r"\1"),
    ("://", r"\b\w+://[^\s'\"]+", "<url>"),
)
_without_ids = _replacing(
    ("<path>", r"['\"`]<path>['\"`]", "<path>"),
    ("", r"\b(?:[0-9a-f]{8}-[0-9a-f-]{27}\b|0x[0-9a-f]+|(?=[a-f]*\d)[0-9a-f]{6,}\b)", "<n>"),
    ("", r"\b(?=[a-z_]*+\d)(?:(?=(?:[a-z_]*\d){3})\w{8,}\b|v?\d[\w.:-]*(?<![.:]))|(?<=[a-z]_)\d+\b", "<n>"),
)
