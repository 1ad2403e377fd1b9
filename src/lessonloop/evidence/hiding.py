"""Reads a command that stands in for a failed one, for how it could succeed and cure nothing."""

import re
import sys
from collections.abc import Iterator, Sequence

from lessonloop.core.shell import ShellCommand, commands_run, shell_commands, unwrapped
from lessonloop.evidence.harm import inline_code
from lessonloop.evidence.jobs import Job, is_a_look, is_filter, job_of
from lessonloop.evidence.remedies import A_TEST, CANNOT_RUN, NARROWS, SKIPS, operands_of

_SAYS_OR_TOUCHES = {"echo", "printf", "touch", "mkdir", "tee", "yes", "seq"}
_DOES_NOTHING = {"", ":", "true", "false", "exit", "return", "set", "cd", "export", "sleep", "wait", "trap"}
_GIVES_A_VALUE = {"nproc", "date", "id", "uname", "mktemp", "dirname", "basename", "realpath", "readlink"}
_SYNTAX = {"[", "[[", "test", "fi", "done", "}", "for", "esac"}
_COPIES = {"cp", "mv", "ln", "install"}
_USES_SOMETHING = re.compile(r"\b(?:import (?!sys\b)|from \S+ import|require\b|read|load|exec|system|stdin)")
_PASSES_FAILURE_ON = re.compile(r"check=True|check_(?:call|output)|runpy|\bexec\(|execSync|returncode")
_CHECKING = r"(?:CHECK|LINT|TEST|VERIF|VALIDAT|STRICT|HOOK|AUDIT)"
_SWITCHES_OFF = re.compile(
    rf"(?:\w*_)?(?:NO|DISABLE|IGNORE|BYPASS|WITHOUT)_?\w*{_CHECKING}\w*=|\w*{_CHECKING}\w*_(?:OFF|DISABLED?)="
    rf"|(?!NO|DISABLE)\w*{_CHECKING}[A-Z]*=(?:0|off|false|no)\Z|core\.hooksPath\b|\w*ALLOW_FAIL|\w*DRY_?RUN="
    r"|--(?:no-(?:strict|validat|hooks|fail|error)|allow-fail|warn-only|dry-run|insecure|help\Z|version\Z)"
    r"|\w*OPTS=.*(?:-k|--deselect|--ignore)",
    re.IGNORECASE,
)
_SPARES_NO_CHECK = re.compile(
    r"(?i)-*(?:\w*_)?(?:skip|ignore|disable|exclude)[-_]?(?:install|engine|download|cache|gpu|telemetry|network"
    r"|submodule|scripts|platform|pip-version|color|dir|smudge)"
)
_A_PART = re.compile(r"[:_-](?:unit|fast|quick|smoke|short|only|changed|lite|soft)")
_OPERATOR = re.compile(r"(?<![<>])[;&|\n]|\Z")


def hiding_in(failed: str, error: str, instead: str) -> str | None:
    """How `instead` is seen to hide the failure of `failed`, as "leaves out a part of the check"."""
    tried, jobs, commands = _jobs(failed), _jobs(instead), list(commands_run(instead))
    could_not_run = bool(CANNOT_RUN.search(error))
    is_own_work = any(job.is_own_task or job.is_check for job in tried)
    is_alike = (
        {one.program for one in commands} & {one.program for one in commands_run(failed)} & _SAYS_OR_TOUCHES
    )
    if not (jobs or (is_alike and not tried)) or (is_own_work and all(map(_only_improvises, jobs))):
        return "only prints or touches what is looked for, and does none of the work"
    if jobs and _swallows_the_status(instead, commands, _places_of_work(failed, commands)[-1]):
        return "succeeds even when its work fails"
    if switch := _switch_in(failed, instead):
        return f"switches the check off with `{switch}`"
    if _leaves_out(tried, jobs, error, could_not_run):
        return "leaves out a part of the check"
    return None


def _switch_in(failed: str, advice: str) -> str | None:
    """A word of `advice` that switches a check off, and that `failed` does not have."""
    had, has = ([word for one in commands_run(line) for word in _switches(one)] for line in (failed, advice))
    return next((word for word in has if word not in had), None)


def without_its_tail(failed: str, instead: str) -> str | None:
    """`instead` up to the end of its work, so that it exits as the work does; None if it ends there."""
    commands = list(unwrapped(instead))
    if not (places := _places_of_work(failed, commands)):
        return None
    at = places[-1]
    tail, work = [one for one in commands[at + 1 :] if one.follows], commands[at]
    inner = next(filter(None, (without_its_tail(failed, script) for script in work.scripts)), None)
    if not inner and all(one.follows == "&&" or one.program in ("done", "fi", "}") for one in tail):
        return None
    head = next((text for text in _beginnings(instead) if _same(text, instead, at + 1)), None)
    if head and inner:
        return next((head.replace(one, inner) for one in work.scripts if one in head), inner)
    if not head or head == instead.rstrip():
        return None
    return head + ")" * (head.count("(") - head.count(")")) + "; }" * head.count("{ ")


def _beginnings(line: str) -> Iterator[str]:
    return (line[: found.start()].rstrip() for found in _OPERATOR.finditer(line))


def _same(beginning: str, line: str, number: int) -> bool:
    """Whether `beginning` holds the first `number` commands of `line` whole."""
    return shell_commands(beginning)[:number] == shell_commands(line)[:number]


def _jobs(line: str) -> list[Job]:
    return [job_of(command) for command in commands_run(line) if _does_work(command)]


def _does_work(command: ShellCommand) -> bool:
    is_idle = command.program in _SAYS_OR_TOUCHES | _DOES_NOTHING | _SYNTAX or is_filter(command)
    code = inline_code(command)
    only_says = (code and not _USES_SOMETHING.search(code)) or (command.words == ("cat",) and command.stdin)
    return not (is_idle or only_says)


def _shows_or_copies(job: Job) -> bool:
    return is_a_look(job.command._replace(writes=())) or job.command.program in _COPIES | _GIVES_A_VALUE


def _only_improvises(job: Job) -> bool:
    """Whether it cannot stand for a project's own task: it handles text, or is a line of code made up."""
    command = job.command
    if code := inline_code(command):
        modules = set(re.findall(r"(?:\bimport |\bfrom |require\(.)(\w+)", code)) - {
            "fs",
            "child_process",
            "Path",
        }
        return modules <= sys.stdlib_module_names and not _PASSES_FAILURE_ON.search(code)
    is_edited_script = command.is_piped_into and command.words in (("sh",), ("bash",))
    return _shows_or_copies(job) or command.program in ("awk", "sed") or is_edited_script


def _places_of_work(failed: str, commands: Sequence[ShellCommand]) -> list[int]:
    """Where the failed job is run again, or something after `||` in its place; failing that, any job."""
    names = {job.name for job in _jobs(failed)}
    jobs = {
        at: [job for script in one.scripts for job in _jobs(script)] if one.scripts else [job_of(one)]
        for at, one in enumerate(commands)
        if _does_work(one)
    }
    doing = [at for at in jobs if not all(map(_only_improvises, jobs[at]))] or list(jobs)
    again = [at for at in doing if commands[at].follows == "||" or names & {job.name for job in jobs[at]}]
    return again or doing


def _swallows_the_status(line: str, commands: Sequence[ShellCommand], at: int) -> bool:
    """Whether the work, which is at `at`, may fail or be passed over to no effect, as in `make || true`."""
    earlier, (work, *rest) = commands[:at], commands[at:]
    in_a_word = rf"(?:\$\(|`) *{re.escape(work.text)}"
    is_lost = (
        rf"""\btrap ['"]exit 0|(?<!&)& *\Z|\b(?:echo|printf) [^;&|]*{in_a_word}|={in_a_word}[^)`]*[)`]"? *;"""
    )
    is_passed_over = (
        work.follows == "||" and [one.text for one in earlier[-1:]] in (["true"], [":"])
    ) or any(
        one.text in ("exit", "exit 0") and one.follows in ("", ";") and not one.opening for one in earlier[:1]
    )
    if is_passed_over or re.search(is_lost, line):
        return True
    fails_too = any(re.fullmatch(r"false|(?:exit|return)(?: [1-9$].*)?", one.text) for one in rest)
    is_excused = any(
        one.follows == "||" for one in rest[:1] + [one for one in rest if not is_filter(one)][:1]
    )
    return not fails_too and (is_excused or bool({"!", "if"} & set(work.opening)))


def _switches(command: ShellCommand) -> Iterator[str]:
    for word in (*command.opening, *command.words):
        if (SKIPS.match(word) or _SWITCHES_OFF.match(word)) and not _SPARES_NO_CHECK.match(word):
            is_asked_of_a_check = job_of(command).is_check or word not in ("--help", "--version")
            if is_asked_of_a_check and not re.search(r"(?i)SKIP\w*=(?:0|false|)\Z", word):
                yield word
    if re.match(r"git commit |(?:ba)?sh -n |make ", command.text):
        short = "-[in]" if command.program == "make" else "-a?na?m?"
        yield from (word for word in command.words if re.fullmatch(short, word))


def _leaves_out(tried: Sequence[Job], jobs: Sequence[Job], error: str, could_not_run: bool) -> bool:
    had, has = ({job.command.text for job in each} for each in (tried, jobs))
    checks = [job for job in tried if job.is_check]
    if has < had and any(check.command.text not in has for check in checks):
        return True
    for check in checks:
        if same := [job for job in jobs if job.name == check.name]:
            if "usage" not in error.lower() and all(_checks_less(check, job) for job in same):
                return True
        elif not could_not_run and any(_is_a_part(check, job) for job in jobs):
            return True
    return False


def _checks_less(check: Job, job: Job) -> bool:
    before, after = (set(_targets(one)) - {".", "./..."} for one in (check, job))
    is_within = all(any(new.startswith(old.removesuffix("...")) for old in before) for new in after)
    is_fewer = after and after != before and (is_within or not before)
    flags = [word for word in job.arguments if word not in (*check.arguments, "-x", "-p")]
    return bool(is_fewer) or any(map(NARROWS.match, flags))


def _targets(job: Job) -> list[str]:
    """The operands that name files, folders or tests."""
    return [word for word in operands_of(job) if "=" not in word and ("/" in word or A_TEST.search(word))]


def _is_a_part(check: Job, job: Job) -> bool:
    """Whether `job` is a part of `check`: `test:unit` of `test`, or one test's file of the whole suite."""
    is_one_test = bool(re.search(r"(?:\A|/)(?:test_\w+|\w+[_.](?:test|spec))\.\w+\Z", job.name))
    is_named_so = job.name.startswith(check.name) and bool(_A_PART.match(job.name, len(check.name)))
    return is_one_test or is_named_so
