"""Matches guards with a call and known cases with an error, and answers.

A rule that is broken or slow costs only itself.
"""

import json
import re
import signal
import sys
import time

from hook_base import (
    CACHE,
    RULES,
    Clone,
    Json,
    Needs,
    answer,
    attempt,
    exists,
    parse,
    read,
    replace,
    spool,
    system,
    write,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from hook_shell import Command
    from hook_steps import Steps

FORMAT = 2
CPU_SECONDS_PER_RULE = 0.25
MAX_RECALLS = 3

_PATHS = ("file_path", "notebook_path", "path")
_NEW_TEXTS = ("content", "new_string", "new_source")
_MAX_CHAIN = 8

SEEN = f"{CACHE}/seen"
DAY = 24 * 3600
SEEN_DAYS = 30


class BrokenRule(Exception):
    pass


def deny(clone: Clone, names: list[str], payload: bytes) -> None:
    event = Event(clone, "guards", payload)
    tool, fields = event.fields.get("tool_name"), event.fields.get("tool_input")
    if not isinstance(tool, str) or not isinstance(fields, dict):
        return
    call = Call(tool, fields, clone.root)

    def denies(lesson: str, rule: Json) -> bool:
        if "requires" not in rule:
            return _in_time(lambda: call.is_blocked_by(rule))
        steps = event.steps()
        # Reading a large work tree is no fault of the pattern, so it is not timed.
        return _in_time(lambda: steps.concerns(call, rule)) and steps.denies(lesson, call, rule)

    rules = event.matching(names, denies)
    event.answer("block", rules, "permissionDecisionReason", "PreToolUse", permissionDecision="deny")


def record_steps(clone: Clone, names: list[str], payload: bytes) -> None:
    """Note which of the steps that these guards require have succeeded, and which an edit has undone."""
    event = Event(clone, "guards", payload)
    for name in names:
        path, lesson = f"{clone.root}/{RULES}/guards/{name}", name.removesuffix(".json")
        try:
            if "tool_calls" not in event.fields:
                event.steps().record_failure(lesson)
            elif "requires" in (rule := _load(path)):
                event.steps().record(lesson, event.fields["tool_calls"], rule)
        except Exception as error:
            clone.remember(f"{lesson}.broken", f"its step could not be recorded ({error!r:.80})")


def remind(clone: Clone, names: list[str], payload: bytes) -> None:
    event = Event(clone, "known-cases", payload)
    failures = _failures(event.fields)
    rules: dict[str, str] = {}
    found = event.matching(
        names, lambda _, rule: _in_time(lambda: any(recalls(rule, *failure) for failure in failures))
    )
    for lesson, text in found.items():
        if len(rules) < MAX_RECALLS and event.is_first(f"recall-{lesson}"):
            rules[lesson] = text
    event.answer("recall", rules, "additionalContext", event.fields.get("hook_event_name", ""))


def _failures(fields: Json) -> list[tuple[str, str]]:
    if isinstance(fields.get("error"), str):
        return [] if fields.get("is_interrupt") else [(str(fields.get("tool_name")), fields["error"])]
    calls = fields.get("tool_calls", [])
    return [(str(call.get("tool_name")), error) for call in calls if (error := _unreported_error(call))]


def _unreported_error(call: Json) -> str:
    """The error in a result for which no failure event fires: a refused edit, or a red run that exits 0."""
    response = call.get("tool_response")
    if not isinstance(response, str):
        return ""
    if refused := re.match("(?s)<tool_use_error>(.*)</tool_use_error>", response):
        return refused[1]
    if call.get("tool_name") != "Bash" or response.startswith("Exit code "):
        return ""
    from hook_failures import hidden_failure

    return response if hidden_failure(str(call.get("tool_input", {}).get("command", "")), response) else ""


def needs_of(path: str) -> tuple[Needs, Needs, bool]:
    """A broken rule needs nothing: it is a candidate for every payload, and so gets reported."""
    try:
        rule = _load(path)
        of_tool, of_text = (
            [[w.encode() for w in words] for words in rule[k]] for k in ("tool_needs", "needs")
        )
    except Exception:
        return [], [], False
    return of_tool, of_text, "requires" in rule


def _load(path: str) -> Json:
    rule = parse(read(path))
    if isinstance(rule.get("format"), int) and rule["format"] > FORMAT:
        raise BrokenRule("it is in a newer format than these hooks read; run `lessonloop init`")
    if not isinstance(rule.get("text"), str):
        raise BrokenRule("its generated file is damaged; run `lessonloop sync`")
    return rule


class Event:
    def __init__(self, clone: Clone, kind: str, payload: bytes) -> None:
        self.clone = clone
        self.kind = kind
        self.fields = parse(payload)
        self.session = Session(str(self.fields.get("session_id", "")))
        self.warnings: list[str] = []
        self._steps: Steps | None = None

    def steps(self) -> "Steps":
        from hook_steps import Steps

        self._steps = self._steps or Steps(self.session, self.clone.root, str(self.fields.get("cwd", "")))
        return self._steps

    def matching(self, names: list[str], test: "Callable[[str, Json], bool]") -> dict[str, str]:
        """The text of each rule that passes `test`, by lesson."""
        found = {}
        for name in names:
            lesson = name.removesuffix(".json")
            try:
                rule = _load(f"{self.clone.root}/{RULES}/{self.kind}/{name}")
                if test(lesson, rule):
                    found[lesson] = rule["text"]
            except BrokenRule as problem:
                self._report(lesson, str(problem))
            except Exception as error:
                self._report(lesson, f"its rule cannot be used ({error!r:.80}); run `lessonloop sync`")
        return found

    def _report(self, lesson: str, problem: str) -> None:
        self.clone.remember(f"{lesson}.broken", problem)
        if self.is_first(f"broken-{lesson}"):
            self.warnings.append(f"lessonloop skipped the lesson {lesson}: {problem}.")

    def is_first(self, what: str) -> bool:
        """True once for each session and each subagent, which cannot see what its parent was told."""
        return not self.session.id or self.session.claim(f"{self.fields.get('agent_id', '')}-{what}")

    def answer(self, kind: str, rules: dict[str, str], field: str, event: str, **more: str) -> None:
        output: Json = {"systemMessage": " ".join(self.warnings)} if self.warnings else {}
        if rules:
            text = "\n\n".join(f"[lessonloop: {lesson}]\n{text}" for lesson, text in rules.items())
            output["hookSpecificOutput"] = {"hookEventName": event, **more, field: text}
        answer(output)
        for lesson in rules if self.clone.state else ():
            record = {"session_id": self.session.id, "lesson": lesson}
            spool(self.clone.state, kind, json.dumps(record).encode())


def _in_time(test: "Callable[[], bool]") -> bool:
    """The limit is on CPU time, so that a busy machine switches no rule off."""
    if sys.platform == "win32":  # it has no such timer; Claude Code's time-out ends the hook
        return test()
    signal.signal(signal.SIGVTALRM, _too_slow)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_PER_RULE)
    try:
        return test()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _too_slow(*_: object) -> None:
    raise BrokenRule("its pattern took too long; make it simpler")


def recalls(rule: Json, tool: str, error: str) -> bool:
    if "\x1b" in error:
        error = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", error)
    return covers(rule, tool) and _found(rule["error"], [error])


class Call:
    def __init__(self, tool: str, fields: Json, root: str) -> None:
        self.tool = tool
        self.fields = fields
        self.root = root
        self.commands = []
        if tool.lower() == "bash" and isinstance(fields.get("command"), str):
            from hook_shell import commands_in

            self.commands = commands_in(fields["command"])

    def is_blocked_by(self, rule: Json) -> bool:
        return covers(rule, self.tool) and all(
            _found(pattern, self._texts(field, pattern)) for field, pattern in rule["match"].items()
        )

    def _texts(self, field: str, pattern: str) -> list[str]:
        if field == "command" and self.tool.lower() == "bash":
            return [line for at in range(len(self.commands)) for line in _lines(self.commands, at, pattern)]
        if field in _PATHS:
            return [view for path in _values(self.fields, _PATHS) for view in self._places(path, pattern)]
        if field in _NEW_TEXTS:
            parts = [self.fields, *self.fields.get("edits", [])]
            return [text for part in parts for text in _values(part, _NEW_TEXTS)]
        return _values(self.fields, (field.removeprefix("raw_"),) if field == "raw_command" else (field,))

    def _places(self, path: str, pattern: str) -> list[str]:
        """From the repository's root, so that where a person keeps their clone never matters."""
        import os

        root = os.path.abspath(self.root)
        path = os.path.normpath(os.path.join(root, path.replace("\\", "/")))
        for resolve in (os.path.normpath, os.path.realpath):
            start, whole = os.path.join(resolve(root), ""), resolve(path)
            if os.path.normcase(whole).startswith(os.path.normcase(start)):
                inside = re.sub(r"^\.claude/worktrees/[^/]+/", "", whole[len(start) :].replace("\\", "/"))
                return [inside] if "^" in pattern.replace("[^", "") else [inside, f"/{inside}"]
        return [path.replace("\\", "/")]


def command_matches(commands: "list[Command]", at: int, pattern: str, from_start: bool = False) -> bool:
    """Whether a pattern for `command` matches this one of a line's commands."""
    lines = _lines(commands, at, pattern)
    return any(re.match(pattern, line) for line in lines) if from_start else _found(pattern, lines)


def _lines(commands: "list[Command]", at: int, pattern: str) -> list[str]:
    """Assignments and neighbouring commands are shown only to a pattern that asks about them."""
    command, rest = commands[at], ""
    if any(operator in pattern for operator in (r"\|", "[|]", "&&")):
        chain = commands[at : at + _MAX_CHAIN]
        rest = "".join(f" {chain[i].operator} {c.forms[0]}" for i, c in enumerate(chain[1:]))
    with_assignments = command.assignments and "=" in pattern.replace("?=", "").replace("?<=", "")
    assigned = [f"{command.assignments} {command.forms[0]}"] if with_assignments else []
    return [form + rest for form in command.forms + assigned]


def covers(rule: Json, tool: str) -> bool:
    named: str = rule["tool"]
    return named in ("", tool) or bool(re.fullmatch(named, tool, re.IGNORECASE))


def _found(pattern: str, texts: list[str]) -> bool:
    search = re.compile(pattern, re.MULTILINE).search
    return any(search(text.replace("\r\n", "\n")) for text in texts)


def _values(fields: Json, names: tuple[str, ...]) -> list[str]:
    values = [fields[name] for name in names if name in fields]
    return [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values]


class Session:
    """What the hooks remember of a session and its subagents, by name.

    It lies in their cache, so it needs no enrolment or transcript.
    """

    def __init__(self, session_id: str) -> None:
        self.id = session_id

    def claim(self, name: str) -> bool:
        """True only the first time."""
        if _claim(f"day-{time.time() // DAY:.0f}"):
            attempt(_forget_old_sessions)
        return _claim(self._file(name))

    def keep(self, name: str, text: str = "") -> bool:
        """False where nothing can be kept."""
        return bool(self.id) and attempt(lambda: replace(SEEN, self._file(name), text.encode()))

    def kept(self, name: str) -> "str | None":
        path = f"{SEEN}/{self._file(name)}"
        return read(path).decode(errors="replace") if exists(path) else None

    def forget(self, name: str) -> None:
        attempt(lambda: system.unlink(f"{SEEN}/{self._file(name)}"))

    def _file(self, name: str) -> str:
        return "".join(c if c.isalnum() or c == "_" else "-" for c in f"{self.id[:60]}-{name[:140]}")


def _claim(name: str) -> bool:
    """Only one of several hooks at once can create the file. Where none can, each goes ahead."""
    return attempt(lambda: write(SEEN, name, b"", "xb")) or not exists(f"{SEEN}/{name}")


def _forget_old_sessions() -> None:
    for entry in system.scandir(SEEN):
        if entry.stat().st_mtime < time.time() - SEEN_DAYS * DAY:
            system.unlink(entry.path)
