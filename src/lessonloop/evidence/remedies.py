"""Tells a shell line that cures a failure from one that dodges it, or has nothing to do with it."""

import itertools
import re
from collections.abc import Sequence

from lessonloop.evidence.jobs import Job, blinds_in, is_a_look, jobs_of
from lessonloop.evidence.moment import Call

_DISPLAY_FLAG = re.compile(r"-v+|-q|--(?:verbose|quiet|silent|no-cache|(?:no-)?color\S*|tb=\w+)|-count=1")
SKIPS = re.compile(
    r"-{1,2}(?:no-verify|skip|ignore|exclude|deselect|disable|exit-zero|no-?(?:check|test|lint)|pass-?with"
    r"|D(?:maven\.test\.)?skip|issues-exit-code|max-warnings)|\w*SKIP\w*=|(?:HUSKY|LEFTHOOK)=0",
    re.IGNORECASE,
)
NARROWS = re.compile(
    r"-[kmtpx]\Z|-{1,2}(?:run|short|grep|filter|tests?|lib|only|lf|last-failed|select|new|collect|list)\b"
    r"|--(?:test[A-Z]|co\Z|dry-run|changed|package|project)|-Dtest="
)
A_TEST = re.compile(r"(?:\A|[/_.])(?:tests?|specs?)(?:[/_.]|\Z)|Tests?\.\w+\Z")
_EDITING = re.compile(
    r"(?:sed|perl) (?:\S+ )*?-\w*i|patch |git apply|(?:python|node)\S* .*\bwrite"
    r"|(?i:(?:set|add)-content|out-file) (?!.*\.env)",
    re.DOTALL,
)
_UNDOING = ("git stash", "git checkout", "git switch", "git restore", "git reset", "git revert")
_PREPARING = re.compile(
    r"\b(?:install|ci|sync|tidy|download|\w*gen|generate|build|compile|migrate|seed|setup|bootstrap|init|up"
    r"|start|restart|login|trust|activate|export|clean|fmt|format|fix|write|p?kill)\b"
)
_REPORTING = re.compile(r"gh (?!auth|repo set)|git (?:add|commit|push|tag)|curl")
"""Jobs that record the work or tell of it. They cure nothing but a failure of `git` or `gh`."""
_QUOTED_PATTERN = re.compile(r"""['"]([^'"\s*?]*[*?][^'"\s]*)['"]""")
CANNOT_RUN = re.compile(r"(?i)not found|not recognized|externally.managed|not installed|no module named")
_WORD_START, _WORD_END = re.compile(r"(?<![\w/.])"), re.compile(r"(?![\w/])")
_COMMON_WORDS = frozenset({"the", "and", "not", "for", "run", "error", "exit", "code", "src", "tmp", "users"})


def runs_again(failed: str, later: str) -> Sequence[Job] | None:
    """If `later` runs all of `failed` in plain sight, the jobs that it runs first; otherwise None."""
    tried, jobs = jobs_of(failed), jobs_of(later)
    # A commit that is tried again seldom needs its files added again.
    wanted = [_essence(job) for job in tried if job.name != "git add" or job is tried[-1]]
    done = [_essence(job) for job in jobs]
    if not wanted or not set(wanted) <= set(done):
        return () if failed == later else None
    return None if _dodges(failed, later) else jobs[: done.index(wanted[0])]


def changes_the_work(failed: str, later: str) -> bool:
    """Whether `later` edits files, removes a test, or puts aside the work that `failed` was run on."""
    tried = {job.command.text for job in jobs_of(failed)}
    is_about_git = any(job.name.startswith("git ") for job in jobs_of(failed))
    return any(
        _edits(job) or _removes_a_test(job) or (job.name in _UNDOING and not is_about_git)
        for job in jobs_of(later)
        if job.command.text not in tried
    )


def likely_fixes(failed: str, error: str, between: Sequence[Call]) -> list[Call]:
    """Those of the calls between a failure and its passing retry that can account for the cure.

    These prepare something, or share a word with the failure. Failing that, a lone task of the project does.
    """
    about = _words(f"{failed} {error}")
    is_about_git = any(job.name.startswith(("git ", "gh ")) for job in jobs_of(failed))
    able = [(call, job) for call in between for job in jobs_of(call.gist) if _can_cure(job, is_about_git)]
    related = [call for call, job in able if _prepares(job) or _words(_subject(job)) & about]
    tasks = [call for call, job in able if job.is_own_task]
    return list({call.gist: call for call in related or (tasks if len(tasks) == 1 else [])}.values())


def does_the_same_job(failed: str, error: str, later: str) -> bool:
    """Whether `later` does in another way what `failed` could not: `uv add rich` for `pip install rich`."""
    culprits, jobs = _culprits(failed, error), jobs_of(later)
    if quotes_the_pattern(failed, error, later):
        return not {job.name for job in culprits}.isdisjoint(job.name for job in jobs)
    is_changed = not {_essence(job) for job in culprits} <= {_essence(job) for job in jobs}
    return (
        is_changed
        and all(any(_stands_in(culprit, error, job) for job in jobs) for culprit in culprits)
        and not _dodges(failed, later)
    )


def quotes_the_pattern(failed: str, error: str, later: str) -> bool:
    """Whether `later` keeps from the shell a pattern that the error complains of."""
    had, has = (set(_QUOTED_PATTERN.findall(line)) for line in (failed, later))
    return any(re.search(rf"[\s=]{re.escape(pattern)}(?!\S)", error) for pattern in has - had)


def _essence(job: Job) -> tuple[str, ...]:
    words = itertools.filterfalse(_DISPLAY_FLAG.fullmatch, job.arguments) if job.is_check else job.arguments
    return (job.launcher, job.runner, job.name, *words, *job.command.stdin)


def _dodges(failed: str, later: str) -> bool:
    """Whether `later` could pass with the cause still there."""
    had, has = ({word for job in jobs_of(line) for word in job.command.words} for line in (failed, later))
    return (
        any(map(SKIPS.match, has - had))
        or not set(blinds_in(later)) <= set(blinds_in(failed))
        or changes_the_work(failed, later)
    )


def _edits(job: Job) -> bool:
    command = job.command
    writes_text = job.name in ("cat", "echo", "printf") and any(
        not re.match(r"/tmp/|(?:.*/)?\.env", file) for file in command.writes
    )
    return writes_text or bool(_EDITING.match(" ".join((command.text, *command.stdin))))


def _removes_a_test(job: Job) -> bool:
    return job.name in ("rm", "mv", "git rm", "git mv", "Remove-Item", "Move-Item") and any(
        map(A_TEST.search, job.arguments)
    )


def _can_cure(job: Job, is_about_git: bool) -> bool:
    if is_a_look(job.command) or (job.is_check and not _prepares(job)):
        return False
    return (is_about_git and job.name != "git add") or not _REPORTING.match(job.name)


def _prepares(job: Job) -> bool:
    if job.is_check:  # `ruff format` and `eslint --fix` do, and `make test:ci` does not
        return bool(re.search(r"\b(?:fix|format|write|install|clean)\b", _subject(job)))
    return bool(_PREPARING.search(_subject(job).replace("_", " ")))


def _subject(job: Job) -> str:
    """A job's name and arguments, without free text and the folders above a file."""
    words = (job.name, *(word for word in job.arguments if " " not in word))
    return " ".join(word.rstrip("/").rpartition("/")[2] for word in words)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", text.lower())) - _COMMON_WORDS


def _is_named(word: str, error: str) -> bool:
    word = word.partition("=")[0].lstrip("-")
    at = error.find(word) if len(word) > 1 else -1  # a pattern for each word would be slow to compile
    while at >= 0 and not (_WORD_START.match(error, at) and _WORD_END.match(error, at + len(word))):
        at = error.find(word, at + 1)
    return at >= 0


def _culprits(failed: str, error: str) -> list[Job]:
    """The jobs of a failed line that its error names most; all of them if it names none."""
    jobs = [job for job in jobs_of(failed) if job.name]
    named = [sum(_is_named(word, error) for word in (*job.name.split(), *job.arguments)) for job in jobs]
    return [job for job, times in zip(jobs, named, strict=True) if times == max(named)]


def _stands_in(failed: Job, error: str, job: Job) -> bool:
    if is_a_look(job.command) and not is_a_look(failed.command):
        return False
    if job.name != failed.name:
        # Another program will do only for one that could not run, and on the same things.
        things = operands_of(failed)
        is_alike = things == operands_of(job) if things else failed.is_check and _is_same_kind(failed, job)
        return is_alike and bool(CANNOT_RUN.search(error))
    dropped = [word for word in failed.arguments if word not in job.arguments and not _is_named(word, error)]
    if is_a_look(failed.command):  # looking somewhere else cures nothing
        return not dropped and set(operands_of(failed)) <= set(job.arguments)
    if failed.verb != job.verb:  # `cleanup` for `verify`
        return False
    if failed.is_check or failed.verb in ("verify", "check", "test") or failed.name.endswith("build"):
        is_started_anew = (job.launcher, job.runner) != (failed.launcher, failed.runner)
        return not _is_narrower(failed, job) and (is_started_anew or not dropped)
    return not set(dropped) & set(operands_of(failed)) and 2 * len(dropped) <= len(failed.arguments)


def _is_same_kind(check: Job, job: Job) -> bool:
    """Whether `job` is the project's task for a check: `make test` for `pytest`."""
    return job.is_own_task and job.is_check and not job.arguments and check.name.endswith(job.name)


def _is_narrower(check: Job, job: Job) -> bool:
    return any(
        NARROWS.match(word) or (word[:1] != "-" and (before[:1] != "-" or re.search(r"[/.:]", word)))
        for before, word in itertools.pairwise(("", *job.arguments))
        if word not in check.arguments
    )


def operands_of(job: Job) -> list[str]:
    """The arguments that are neither a flag nor, as far as can be told, the value of one."""
    return [
        word
        for before, word in itertools.pairwise(("", *job.arguments))
        if word[:1] != "-" and not re.fullmatch(r"-\w|--[\w-]+", before)
    ]
