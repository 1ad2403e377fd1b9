"""Tries rule files on a payload, and answers. A rule that is broken or slow costs only itself."""

import json
import re
import signal
import sys
import time

import hook_spool
from hook_base import CACHE, RULES, Clone, attempt, exists, read, system, write
from hook_index import Needs
from hook_matching import Call, recalls
from hook_payload import Json, answer, parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

FORMAT = 1
CPU_SECONDS_PER_RULE = 0.25
MAX_RECALLS = 3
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
    rules = event.matching(names, Call(tool, fields, clone.root).is_blocked_by)
    event.answer("block", rules, "permissionDecisionReason", "PreToolUse", permissionDecision="deny")


def remind(clone: Clone, names: list[str], payload: bytes) -> None:
    event = Event(clone, "known-cases", payload)
    failures = _failures(event.fields)
    rules: dict[str, str] = {}
    found = event.matching(names, lambda rule: any(recalls(rule, tool, error) for tool, error in failures))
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


def needs_of(path: str) -> tuple[Needs, Needs]:
    """A broken rule needs nothing: it is a candidate for every payload, and so gets reported."""
    try:
        rule = _load(path)
        of_tool, of_text = (
            [[w.encode() for w in words] for words in rule[k]] for k in ("tool_needs", "needs")
        )
    except Exception:
        return [], []
    return of_tool, of_text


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
        self.session = str(self.fields.get("session_id", ""))
        self.warnings: list[str] = []

    def matching(self, names: list[str], test: "Callable[[Json], bool]") -> dict[str, str]:
        """The text of each rule that passes `test`, by lesson."""
        found = {}
        for name in names:
            lesson = name.removesuffix(".json")
            try:
                rule = _load(f"{self.clone.root}/{RULES}/{self.kind}/{name}")
                if _in_time(test, rule):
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
        if not self.session:
            return True
        if _claim(f"day-{time.time() // DAY:.0f}"):
            attempt(_forget_old_sessions)
        listener = f"{self.session}-{self.fields.get('agent_id', '')}"[:100]
        return _claim("".join(c if c.isalnum() else "-" for c in listener) + f"-{what}")

    def answer(self, kind: str, rules: dict[str, str], field: str, event: str, **more: str) -> None:
        output: Json = {"systemMessage": " ".join(self.warnings)} if self.warnings else {}
        if rules:
            text = "\n\n".join(f"[lessonloop: {lesson}]\n{text}" for lesson, text in rules.items())
            output["hookSpecificOutput"] = {"hookEventName": event, **more, field: text}
        answer(output)
        for lesson in rules if self.clone.state else ():
            record = {"session_id": self.session, "lesson": lesson}
            hook_spool.add(self.clone.state, kind, json.dumps(record).encode())


def _claim(name: str) -> bool:
    """Only one of several hooks at once can create the file. Where none can, each goes ahead."""
    return attempt(lambda: write(SEEN, name, b"", "xb")) or not exists(f"{SEEN}/{name}")


def _forget_old_sessions() -> None:
    for entry in system.scandir(SEEN):
        if entry.stat().st_mtime < time.time() - SEEN_DAYS * DAY:
            system.unlink(entry.path)


def _in_time(test: "Callable[[Json], bool]", rule: Json) -> bool:
    """The limit is on CPU time, so that a busy machine switches no rule off."""
    if sys.platform == "win32":  # it has no such timer; Claude Code's time-out ends the hook
        return test(rule)
    signal.signal(signal.SIGVTALRM, _too_slow)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_PER_RULE)
    try:
        return test(rule)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _too_slow(*_: object) -> None:
    raise BrokenRule("its pattern took too long; make it simpler")
