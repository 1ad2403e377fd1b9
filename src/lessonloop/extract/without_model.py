"""What code alone can propose: notes, and remedies that are sure and known to be harmless.

No list of risks is ever complete, so this lists what is allowed. Everything else waits for a model.
"""

import re
from collections.abc import Callable

import msgspec

from lessonloop.core.shell import shell_commands
from lessonloop.core.text import clip, head, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.failures import telling_line
from lessonloop.evidence.jobs import Job, jobs_of
from lessonloop.evidence.moment import Moment
from lessonloop.extract.digest import Entry, calls_that_worked, entries_of
from lessonloop.extract.extraction import Extraction
from lessonloop.extract.proposing import BLANK_PROPOSAL, from_note, keep_proposal, scope_of, trigger_of
from lessonloop.lessons.lesson import Provenance
from lessonloop.proposal import Proposal

_PLAIN_LINE = re.compile(r"(?:[\w ./:=@|()-]|&&|2>&1){1,200}")
"""A short line with no quoted text, variable, pattern, redirection or second line."""
_INSIDE = r"(?:\./)?\w[\w-]*(?:/\w[\w-]*)*"
_AROUND_A_JOB = re.compile(
    rf"cd {_INSIDE}|(?:tail|head)(?: -n)?(?: -?\d+)?|(?:source|\.) \.?venv/bin/activate"
)
_HARMLESS_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pipenv|pdm) run|(?:bundle|pnpm|mise) exec(?: --)?)? ?(?:python3? -m)?"
    r"|(?:\./)?(?:\.?venv/bin/(?:python3? -m)?|node_modules/\.bin/)"
)
_TOOL = re.compile(
    r"(?:npm|pnpm|yarn|bun|poetry|bundle|mise) (?:install|ci)|uv sync|go mod (?:tidy|download)"
    r"|pip3? install (?:-e \.|-r requirements[\w-]*\.txt)|go (?:build|generate|test|vet)"
    r"|cargo (?:build|check|clippy|fetch|test)|pytest|jest|vitest run|rspec|mypy|tsc|eslint|ruff check"
    r"|golangci-lint run"
)
"""Installs the dependencies that the project declares, builds it, or checks it."""
_TASK_VERBS = r"gen|generate|codegen|build|compile|stubs|schemas?|protos?|deps|fmt|format|lint|test|typecheck"
_TASK_NOUNS = r"all|api|client|types|code|sources|assets|unit"
_TASK = re.compile(
    rf"(?:\./)?(?:(?:tools|scripts?|bin|hack)/)?(?:(?:{_TASK_NOUNS})[:_-])?(?:{_TASK_VERBS})"
    rf"(?:[:_-](?:{_TASK_VERBS}|{_TASK_NOUNS}))*(?:\.(?:py|sh|m?js|rb))?"
)
"""A task or script of the project's, every word of whose name says that it only makes or checks files."""
_HAS_EFFECTS = re.compile(
    r"deploy|publish|release|ship|push|post|send|upload|sync|notify|mail|comment|commit|merge|tag|bump|apply"
    r"|migrat|seed|import|restore|reset|clean|clear|purge|prune|drop|delete|remove|destroy|kill|stop|prod|stag"
)
_GENERAL_ARGUMENT = re.compile(
    r"\.|\./\.\.\.|-[qvx]|--(?:all|all-extras|dev|frozen|frozen-lockfile|locked|noEmit|quiet|timeout=\w+)"
)


def propose_without_model(extraction: Extraction) -> None:
    """Propose what code alone can: notes, and sure and harmless remedies. The rest stays pending."""
    pending = extraction.moments.pending("note", "failure", "detour")
    with extraction.store.transaction():
        for entry in entries_of(extraction.moments, pending):
            if entry.stored.kind == "note":
                keep_proposal(extraction, from_note(entry), [entry], by_model=False)
            elif entry.stored.kind == "detour" and _is_sure(entry) and _can_be_repeated(entry.moment):
                keep_proposal(extraction, _from_detour(entry), [entry], by_model=False)


def _is_sure(entry: Entry) -> bool:
    """Whether one call put the failure right, and the same jobs did so each time that any did."""
    remedies = [calls_that_worked(stored.moment) for stored in entry.alike if stored.kind == "detour"]
    ways = {tuple(job.name for call in calls for job in jobs_of(call.gist)) for calls in remedies}
    return len(ways) == 1 and all(len(calls) == 1 for calls in remedies)


def _can_be_repeated(detour: Moment) -> bool:
    """Whether the remedy is known to be harmless, and so is the failed call, which its case runs again."""
    [remedy], failed = calls_that_worked(detour), detour.call
    if not (failed and all(one.tool == BASH and _PLAIN_LINE.fullmatch(one.gist) for one in (failed, remedy))):
        return False
    if detour.instead and _folders(remedy.gist) != _folders(failed.gist):
        return False  # it may pass only because it looks at something else
    return _only_does(remedy.gist, _is_harmless) and _only_does(failed.gist, _stays_here)


def _only_does(line: str, is_allowed: Callable[[Job], bool]) -> bool:
    known = {job.command for job in jobs_of(line) if is_allowed(job)}
    return bool(known) and all(
        one.follows != "||" and (one in known or _AROUND_A_JOB.fullmatch(one.text))
        for one in shell_commands(line)
    )


def _folders(line: str) -> list[str]:
    return [one.text for one in shell_commands(line) if one.program == "cd"]


def _stays_here(job: Job) -> bool:
    """Whether it is harmless, or starts the project's own program, whose name tells of nothing worse."""
    is_own = job.is_own_task or job.launcher.endswith(" -m") or job.name in ("make", "just")
    is_plain = _is_started_plainly(job) and all(map(_GENERAL_ARGUMENT.fullmatch, job.arguments))
    return _is_harmless(job) or (is_own and is_plain and not _HAS_EFFECTS.search(job.name.lower()))


def _is_started_plainly(job: Job) -> bool:
    return bool(_HARMLESS_LAUNCHER.fullmatch(job.launcher)) and not re.match(r"/|\.\.", job.runner)


def _is_harmless(job: Job) -> bool:
    own = [word for word in job.arguments if not _GENERAL_ARGUMENT.fullmatch(word)]
    is_task = job.is_own_task and not own and _TASK.fullmatch(job.name)
    is_tool = _TOOL.fullmatch(" ".join(filter(None, (job.runner, job.name, *own))))
    return _is_started_plainly(job) and bool(is_task or is_tool)


def _from_detour(entry: Entry) -> Proposal:
    """Build a known case, with no model, from a failure and the command that put it right."""
    moment, trigger = entry.moment, trigger_of(entry.moment, with_remedy=True)
    error, remedy = telling_line(moment.text), trigger.instead or trigger.fix
    advice = f"run `{_short(remedy)}` " + ("instead" if trigger.instead else "and try again")
    return msgspec.structs.replace(
        BLANK_PROPOSAL,
        summary=f'When `{_short(trigger.call)}` fails with "{_short(error)}", {advice}.',
        destination="known-case",
        destination_reason="The failure names itself when it comes back, and its fix is a command.",
        what_happened=f"`{trigger.call}` failed: {error}",
        should_have=f"Run `{remedy}` " + ("in its place." if trigger.instead else "first."),
        pattern="failure with a known fix",
        misread_signal=error,
        correction_kind="environment",
        quote=error,
        provenance=Provenance(scope_of(moment), "detour", "verified", None, (moment.signature,)),
        task=moment.task,
        wrong=trigger.call,
        right=remedy,
        trigger=trigger,
    )


def _short(text: str) -> str:
    return clip(head(one_line(text), 110), 112)
