"""Guards that require a step first: the recall hook notes each success, and the guard hook asks for one."""

import os

from hook_base import HEARD, MAX_READ_BYTES, Json, Session, compiled
from hook_failures import exited_well, reads_as_green, was_run
from hook_rules import Call, matched_form, shell_line
from hook_shell import Command, commands_in_order

_PIPES = ("|", "|&")

_EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_SUBAGENTS = ("Task", "Agent")

_LOOKS = (
    r"(?:cd|pushd|popd|pwd|ls|tree|cat|bat|less|head|tail|[ef]?grep|rg|ag|find|fd|sed|awk|jq|yq|cut|tr|sort"
    r"|uniq|wc|tee|diff|file|stat|du|which|type|command|echo|printf|true|false|:|test|\[\[?|sleep|date|set"
    r"|export|unset|source|\.|exit|read|for|done|fi|\}|mkdir|chmod|cp|mv|rm|touch|gh(?! pr checkout)|glab"
    r"|git(?: -[Cc] \S+| --\S+)* (?:add|commit|push|fetch|status|diff|log|show|branch|tag|remote|config"
    r"|rev-\w+|ls-\w+|blame|grep|rm --cached|restore --staged|reset(?!.* --(?:hard|merge|keep))"
    r"|(?:checkout -b|switch -c) \S+$))(?: |\Z)|\Z|\d*[<>]"
)
"""Programs that change no file but those which `writes` finds among their words."""
_CHECKS = (
    r"\b(?:\w*tests?|jest|mocha|rspec|tox|\w*lint|\w*check|verify|vet|clippy|tsc|mypy|pyright|build)(?!\w)"
)
_MENDS = r"\b(?:fix|write|fmt|format|update\w*|gen|generate)\b| -u\b"
_IN_PLACE = r"(?:g?sed|perl|ruby|yq)(?: .*)? (?:-[a-zA-Z]{0,3}i|--in-?place)"
_PATCHES = r"patch\b|git (?:apply(?!.* --(?:check|stat|cached))|am|mv|rm(?!.* --cached))(?: |\Z)"

GIT_SECONDS = 2


class Line:
    def __init__(self, text: str, rule: Json, folder: str, root: str) -> None:
        self.text = text
        self.commands = commands_in_order(text)
        self.steps = [at for at in range(len(self.commands)) if self._is_step(at, rule["requires"])]
        self._match, self._advice = rule["match"].get("command"), rule["text"]
        # The places of the commands, other than the step, that surely edit, and of those that may.
        self.writes: list[int] = []
        self._unknown: list[int] = []
        now = folder
        for at, command in enumerate(self.commands):
            if not self._belongs_to_step(at):
                has_left = now != folder and not is_inside(".", now, root)
                self.writes += [at] * writes(command, now, root)
                self._unknown += [at] * (may_edit(command) and not has_left)
            now = folder_after(command, now)

    def is_covered(self, has_passed: bool) -> bool:
        """Whether each guarded command can run only after the step, with no edit between.

        `has_passed` is whether the step has succeeded since the last edit before this line.
        """
        places = range(len(self.commands))
        guarded = [
            at for at in places if self._match and matched_form(self.commands, at, self._match, self._advice)
        ]
        return bool(places) and all(
            at in self.steps
            or (has_passed and not self.edits(0, at, guarded))
            or any(self._leads_to(step, at) and not self.edits(step, at, guarded) for step in self.steps)
            for at in guarded or places[-1:]
        )

    def passed(self, output: str) -> bool:
        """Given that the line exited 0, whether the step succeeded and nothing edited after it."""
        end = len(self.commands)
        return any(
            (
                self._leads_to(step, end)
                or (self._is_shown(step, output) and reads_as_green(self.text, output))
            )
            and not self.edits(step, end)
            for step in self.steps
        )

    def edits(self, start: int, end: int, but: "list[int] | None" = None) -> bool:
        """Whether one of these commands may change a file."""
        return any(start <= at < end and at not in (but or ()) for at in self.writes + self._unknown)

    def _is_step(self, at: int, pattern: str) -> bool:
        command = self.commands[at]
        if not matched_form(self.commands, at, pattern) or {"--help", "--version"} & set(command.words):
            return False
        # `cat lint.sh` only names the step.
        return not only_looks(command) or bool(matched_form(self.commands, at, pattern, from_start=True))

    def _belongs_to_step(self, at: int) -> bool:
        """The step itself, or the `tee` that keeps its output."""
        is_log = self.commands[at].words[:1] == ["tee"] and at - 1 in self.steps
        return at in self.steps or (is_log and self.commands[at - 1].operator in _PIPES)

    def _always_runs(self, step: int) -> bool:
        return not self.commands[step].is_conditional and not (
            step and self.commands[step - 1].operator == "||"
        )

    def _leads_to(self, step: int, end: int) -> bool:
        """Whether the command at `end`, or exit code 0 at the end of the line, needs the step to succeed."""
        if step >= end or not self._always_runs(step):
            return False
        operators = [command.operator for command in self.commands[step:end]]
        if end == len(self.commands) and operators[-1] == ";":
            operators[-1] = "&&"
        is_kept = operators[0] == "&&" or any(map(_sets_pipefail, self.commands[:step]))
        return is_kept and "&&" in operators and all(one in ("&&", *_PIPES) for one in operators)

    def _is_shown(self, step: int, output: str) -> bool:
        """Whether the end of the step's output, where a verdict stands, reached the result."""
        at = step
        while self.commands[at].operator in _PIPES and at + 1 < len(self.commands):
            at += 1
            if not _shows_the_end(self.commands[at], output):
                return False
        redirections = [one for command in self.commands[step : at + 1] for one in command.redirections]
        is_sent_away = any(compiled(r"[\d&]?>+\|? ").match(one) for one in redirections)
        return self._always_runs(step) and self.commands[at].operator in (";", "&&") and not is_sent_away


def _sets_pipefail(command: Command) -> bool:
    return bool(compiled(r"set (?:-\w+ )*-\w*o pipefail").match(command.forms[-1]))


def _shows_the_end(command: Command, output: str) -> bool:
    if command.words[:1] != ["head"]:
        return command.words[:1] in (["tail"], ["tee"], ["cat"])
    limit = compiled(r"\d+").search(command.forms[-1])
    return "-c" not in command.words and output.count("\n") + 1 < (int(limit[0]) if limit else 10)


class Steps:
    """The steps of one session, for the length of one event."""

    def __init__(self, session: Session, root: str, folder: str) -> None:
        self.session = session
        self.root = root
        self.folder = folder or root
        self._known_digest: str | None = None

    def denies(self, lesson: str, call: Call, rule: Json) -> bool:
        """Whether to deny a call. Where a success could not be known of, none is denied."""
        line = self._line(call.tool, call.fields, rule)
        is_denied = (
            call.is_blocked_by(rule)
            and not line.is_covered(has_passed=False)
            and not ((not line.commands or line.is_covered(has_passed=True)) and self._has_passed(lesson))
            and self._is_recording(lesson)
        )
        if line.steps and not is_denied:
            self.session.keep(f"started-{lesson}")
        return is_denied

    def record(self, lesson: str, calls: list[Json], rule: Json) -> None:
        """Take in the results of a batch, in order."""
        if self.session.kept(HEARD) is None:
            self.session.claim(HEARD)
        has_passed = False
        for call in calls:
            tool, fields, result = call["tool_name"], call["tool_input"], str(call.get("tool_response", ""))
            if not isinstance(fields, dict) or not was_run(result):
                continue
            line = self._line(tool, fields, rule)
            if line.writes or self._is_edit(tool, fields):
                has_passed = False
                self.session.forget(f"passed-{lesson}")
            # The digest is taken after the whole batch, so it would not show what these change.
            if tool in _SUBAGENTS or line.edits(0, len(line.commands)):
                has_passed = False
            is_in_background = tool == "Monitor" or fields.get("run_in_background")
            if line.steps and exited_well(result) and not is_in_background:
                has_passed = has_passed or line.passed(result)
        if has_passed:
            self.session.keep(f"passed-{lesson}", self._digest)

    def record_failure(self, lesson: str) -> None:
        """A failure is reported at once, before the rest of its batch has run."""
        self.session.forget(f"started-{lesson}")

    def _has_passed(self, lesson: str) -> bool:
        then = self.session.kept(f"passed-{lesson}")
        return then is not None and (not then or self._digest in ("", then))

    def _is_recording(self, lesson: str) -> bool:
        """False if the step was started and no result has ever come, or if no note can be kept."""
        return not self.session.has_unheard_step(lesson) and self.session.keep("denied", lesson)

    def _is_edit(self, tool: str, fields: Json) -> bool:
        path = str(fields.get("file_path") or fields.get("notebook_path") or "")
        return tool in _EDITS and is_inside(path, self.folder, self.root)

    def _line(self, tool: str, fields: Json, rule: Json) -> Line:
        return Line(shell_line(tool, fields), rule, self.folder, self.root)

    @property
    def _digest(self) -> str:
        if self._known_digest is None:
            self._known_digest = digest(self.root)
        return self._known_digest


def only_looks(command: Command) -> bool:
    return bool(compiled(_LOOKS).match(command.forms[-1]))


def may_edit(command: Command) -> bool:
    """Whether it runs a program that is neither a look nor a check."""
    if only_looks(command):
        return " -delete" in command.forms[-1]
    name = " ".join(word for word in command.words[:4] if not word.startswith("-") and " " not in word)
    is_check = compiled(_CHECKS).search(name) and not compiled(_MENDS).search(command.forms[-1])
    return not (is_check or "--check" in command.words)


def writes(command: Command, folder: str, root: str) -> bool:
    """Whether it surely changes a file below `root`, when it is run in `folder`."""
    return any(is_inside(path, folder, root) for path in _written(command))


def is_inside(path: str, folder: str, root: str) -> bool:
    """A path that starts with a variable is taken for a scratch file."""
    whole = os.path.join(folder, os.path.expanduser(path))
    if path.startswith("$"):
        return False
    start, whole = (os.path.normcase(os.path.realpath(one)) + os.sep for one in (root, whole))
    return whole.startswith(start) and not whole.startswith(f"{start}.git{os.sep}")


def folder_after(command: Command, folder: str) -> str:
    if command.words[:1] not in (["cd"], ["pushd"]):
        return folder
    target = os.path.expanduser(command.words[-1] if command.words[1:] else "~")
    return folder if target.startswith("$") else os.path.join(folder, target)


def _written(command: Command) -> list[str]:
    redirections = (redirection.partition(" ") for redirection in command.redirections)
    paths = [file for way, _, file in redirections if ">" in way and file]
    program, *words = command.words or [""]
    named = [word for word in words if not word.startswith("-")]
    if program in ("tee", "rm", "mv", "touch", "truncate"):
        return paths + named
    if program in ("cp", "ln", "install", "rsync") or compiled(_IN_PLACE).match(command.forms[-1]):
        return paths + named[-1:]
    return [*paths, "."] if compiled(_PATCHES).match(command.forms[-1]) else paths


def digest(root: str) -> str:
    """Of each file that git does not ignore, so it shows an edit whatever made it, and no staging or commit.

    Empty where git cannot tell in time.
    """
    import hashlib
    import subprocess

    if not os.path.exists(f"{root}/.git"):
        return ""
    try:
        files = _staged(root)
        for path, content in _unstaged(root).items():
            files[path] = content
    except (OSError, subprocess.SubprocessError):
        return ""
    return hashlib.sha256(b"\0".join(sorted(path + sha for path, sha in files.items() if sha))).hexdigest()


def _staged(root: str) -> dict[bytes, bytes]:
    entries = (entry.partition(b"\t") for entry in _git(root, "ls-files", "-z", "--stage").split(b"\0"))
    return {path: about.split()[1] for about, _, path in entries if about.startswith(b"100")}


def _unstaged(root: str) -> dict[bytes, bytes]:
    """The name that git would give to each changed or new file's content; empty for one that is gone."""
    listed = _git(root, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
    found = dict.fromkeys(listed.split(b"\0"), b"")
    paths = [path for path in found if _is_small_file(os.path.join(os.fsencode(root), path))]
    asked = b"".join(b"./" + path + b"\n" for path in paths)
    names = _git(root, "hash-object", "--stdin-paths", stdin=asked).split() if paths else []
    return {**found, **dict(zip(paths, names))}


def _is_small_file(path: bytes) -> bool:
    is_plain = os.path.isfile(path) and not os.path.islink(path) and path.splitlines() == [path]
    return is_plain and os.path.getsize(path) <= MAX_READ_BYTES


def _git(root: str, *words: str, stdin: bytes = b"") -> bytes:
    import subprocess

    command = ["git", "-C", root, *words]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=GIT_SECONDS, check=True).stdout
