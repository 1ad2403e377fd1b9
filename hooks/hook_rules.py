"""Tries rule files on a payload, and answers. A rule that is broken or slow costs only itself."""

import json
import re
import signal
import sys

import hook_spool
from hook_base import RULES, Clone, read
from hook_index import Needs
from hook_matching import Call, recalls
from hook_payload import Json, answer, parse
from hook_session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from hook_steps import Steps

FORMAT = 2
CPU_SECONDS_PER_RULE = 0.25
MAX_RECALLS = 3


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
            hook_spool.add(self.clone.state, kind, json.dumps(record).encode())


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
