"""Matches guards with a call and known cases with an error, and answers.

A rule that is broken or slow costs only itself.
"""

import sys

from hook_base import (
    IGNORECASE,
    MULTILINE,
    SHELLS,
    Clone,
    Json,
    Needs,
    Session,
    as_json,
    compiled,
    edits_in_place,
    exists,
    git_folder,
    parse,
    read,
    spool,
    text_before,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from hook_shell import Command, Spelling
    from hook_steps import Steps

    T = TypeVar("T")

FORMAT = 2
CPU_SECONDS_PER_RULE = 0.25
MAX_RECALLS = 3

_PATHS = ("file_path", "notebook_path", "path")
_NEW_TEXTS = ("content", "new_string", "new_source")
_MAX_CHAIN = 8
_CONTEXT = 12

Sighting = tuple[str, str, str]
"""A match with its line, with what leads up to it, and with what follows it."""


class BrokenRule(Exception):
    pass


def deny(clone: Clone, names: list[str], payload: bytes) -> Json:
    event = Event(clone, "guards", payload)
    tool, fields = event.fields.get("tool_name"), event.fields.get("tool_input")
    if not isinstance(tool, str) or not isinstance(fields, dict):
        return {}
    call = Call(tool, fields, clone.root, is_upcoming=True)

    def denies(lesson: str, rule: Json) -> bool:
        if "requires" not in rule:
            return _in_time(lambda: call.is_blocked_by(rule))
        is_concerned = _in_time(lambda: call.is_blocked_by(rule) or call.runs(rule["requires"]))
        # Reading a large work tree is no fault of the pattern, so it is not timed.
        return is_concerned and event.steps().denies(lesson, call, rule)

    rules = event.matching(names, denies)
    return event.answer("block", rules, "permissionDecisionReason", "PreToolUse", permissionDecision="deny")


def record_steps(clone: Clone, names: list[str], payload: bytes) -> None:
    """Note which of the steps that these guards require have succeeded, and which an edit has undone."""
    event = Event(clone, "guards", payload)
    for name in names:
        path, lesson = f"{clone.rules}/guards/{name}", name.removesuffix(".json")
        try:
            if "tool_calls" not in event.fields:
                event.steps().record_failure(lesson)
            elif "requires" in (rule := _load(path)):
                event.steps().record(lesson, event.fields["tool_calls"], rule)
        except Exception as error:
            clone.remember(f"{lesson}.broken", f"its step could not be recorded ({error!r:.80})")


def remind(clone: Clone, names: list[str], payload: bytes) -> Json:
    event = Event(clone, "known-cases", payload)
    results = _results(event.fields)
    rules: dict[str, str] = {}

    def is_recalled(_: str, rule: Json) -> bool:
        matched = _in_time(lambda: [one for one in results if recalls(rule, one.tool, one.text)])
        # Telling whether a result is a failure takes longest, and is no fault of the pattern.
        return any(one.is_failure() for one in matched)

    found = event.matching(names, is_recalled)
    for lesson, text in found.items():
        if len(rules) < MAX_RECALLS and event.is_first(f"recall-{lesson}"):
            rules[lesson] = text
    return event.answer("recall", rules, "additionalContext", event.fields.get("hook_event_name", ""))


class Result:
    def __init__(self, call: Json, text: str, has_failed: "bool | None") -> None:
        self.call = call
        self.tool = str(call.get("tool_name"))
        self.text = text
        self._has_failed = has_failed  # None until its output has been read

    def is_failure(self) -> bool:
        if self._has_failed is None:
            from hook_failures import hidden_failure

            self._has_failed = hidden_failure(shell_line(self.tool, self.call["tool_input"]), self.text)
        return self._has_failed


def _results(fields: Json) -> list[Result]:
    """Of a batch, those for which no failure event fires: a refused edit, and a command that exited 0."""
    if isinstance(fields.get("error"), str):
        return [Result(fields, fields["error"], not fields.get("is_interrupt"))]
    found = []
    for call in fields.get("tool_calls", []):
        text = call.get("tool_response")
        if not isinstance(text, str):
            continue
        if refused := compiled("(?s)<tool_use_error>(.*)</tool_use_error>").match(text):
            found.append(Result(call, refused[1], True))
        elif (
            is_shell(str(call.get("tool_name")))
            and "tool_input" in call
            and not text.startswith("Exit code ")
        ):
            found.append(Result(call, text, None))
    return found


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
                rule = _load(f"{self.clone.rules}/{self.kind}/{name}")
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

    def answer(self, kind: str, rules: dict[str, str], field: str, event: str, **more: str) -> Json:
        output: Json = {"systemMessage": " ".join(self.warnings)} if self.warnings else {}
        if rules:
            text = "\n\n".join(f"[lessonloop: {lesson}]\n{text}" for lesson, text in rules.items())
            output["hookSpecificOutput"] = {"hookEventName": event, **more, field: text}
        for lesson in rules if self.clone.state else ():
            record = {"session_id": self.session.id, "lesson": lesson}
            spool(self.clone.state, kind, as_json(record).encode())
        return output


def _in_time(test: "Callable[[], T]") -> "T":
    """The limit is on CPU time, so that a busy machine switches no rule off."""
    if sys.platform == "win32":  # it has no such timer; Claude Code's time-out ends the hook
        return test()
    signal: Any = __import__("_signal")  # `signal` itself imports much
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
        error = compiled(r"\x1b\[[0-9;]*[A-Za-z]").sub("", error)
    return covers(rule, tool) and _found(rule["error"], [error])


def is_shell(tool: str) -> bool:
    return any(tool.lower() == shell.lower() for shell in SHELLS)


def shell_line(tool: str, fields: Json) -> str:
    """What a call runs, as a line for a POSIX shell; empty if it runs none."""
    line = fields.get("command")
    if not (is_shell(tool) and isinstance(line, str)):
        return ""
    from hook_shell import from_powershell

    return from_powershell(line) if tool.lower() == "powershell" else line


class Call:
    """`root` is the repository's. Only a call that `is_upcoming` can be compared with the files on disk."""

    def __init__(self, tool: str, fields: Json, root: str, is_upcoming: bool = False) -> None:
        self.tool = tool
        self.fields = fields
        self.root = root
        self.is_upcoming = is_upcoming
        self.line = shell_line(tool, fields)
        self.commands = []
        if self.line:
            from hook_shell import commands_in

            self.commands = commands_in(self.line)

    def is_blocked_by(self, rule: Json) -> bool:
        return covers(rule, self.tool) and all(
            self._matches(field, pattern, rule["text"]) for field, pattern in rule["match"].items()
        )

    def runs(self, pattern: str, advice: str = "") -> bool:
        return any(matched_form(self.commands, at, pattern, advice) for at in range(len(self.commands)))

    def _matches(self, field: str, pattern: str, advice: str) -> bool:
        if field == "command" and is_shell(self.tool):
            return self.runs(pattern, advice)
        if field in _PATHS:
            return any(_found(pattern, self._places(path, pattern)) for path in _values(self.fields, _PATHS))
        if field in _NEW_TEXTS:
            return any(_found(pattern, [new]) and _adds(pattern, old, new) for old, new in self._changes())
        return _found(pattern, _values(self.fields, ("command" if field == "raw_command" else field,)))

    def _changes(self) -> list[tuple[str, str]]:
        """Each text that the call replaces, with the one that takes its place."""
        file = text_before(self.fields, self.root) if self.is_upcoming else ""
        if "new_source" in self.fields:
            cells = [] if self.fields.get("edit_mode") == "insert" else parse(file.encode()).get("cells", [])
            own = (cell for cell in cells if cell.get("id", "") == self.fields.get("cell_id"))
            file = "".join("".join(cell["source"]) for cell in own)
        whole = [(file, new) for new in _values(self.fields, ("content", "new_source"))]
        return whole + edits_in_place(self.fields, file)

    def _places(self, path: str, pattern: str) -> list[str]:
        """From the root of its worktree, so that where a person keeps their clone never matters."""
        if not (inside := path_from_root(path, self.root, of_worktree="worktrees" not in pattern)):
            return [path.replace("\\", "/")]
        return [inside] if "^" in pattern.replace("[^", "") else [inside, f"/{inside}"]


def path_from_root(path: str, root: str, of_worktree: bool = True) -> str:
    """Empty for a file outside the clone's worktrees."""
    path = path.replace("\\", "/")
    inside = path.removeprefix(f"{root}/")
    if inside.startswith(("/", "./")) or any(odd in inside for odd in ("/./", "../", "//", ":")):
        inside = _resolved(path, root)
    return _within_worktree(inside, root) if inside and of_worktree else inside


def _resolved(path: str, root: str) -> str:
    """The path from the root of this or another worktree of the clone; empty for a file outside them."""
    import os

    root = os.path.abspath(root)
    path = os.path.normpath(os.path.join(root, path))
    for resolve in (os.path.normpath, os.path.realpath):
        start, whole = os.path.join(resolve(root), ""), resolve(path)
        if os.path.normcase(whole).startswith(os.path.normcase(start)):
            return whole[len(start) :].replace("\\", "/")
    return _below_worktree(whole.replace("\\", "/"), "", root)


def _within_worktree(inside: str, root: str) -> str:
    """The usual folders count by their names, so that a replay needs no real worktree."""
    usual = compiled(r"^\.(?:claude/)?worktrees/[^/]+/")
    return _below_worktree(inside, f"{root}/", root) or usual.sub("", inside)


def _below_worktree(path: str, start: str, root: str) -> str:
    """What follows the last folder of `start + path` that is a worktree of the clone at `root`."""
    folder = path
    while folder := folder.rpartition("/")[0]:
        if exists(f"{start}{folder}/.git") and exists(f"{root}/.git"):
            import os

            if os.path.realpath(git_folder(start + folder)) == os.path.realpath(git_folder(root)):
                return path[len(folder) + 1 :]
    return ""


def _adds(pattern: str, old: str, new: str) -> bool:
    """Whether `new` has a match that is not one of those in `old`, kept or moved."""
    before, after = _sightings(pattern, old), _sightings(pattern, new)
    for sign in range(3):  # each match in `old` accounts for one in `new`, by the surest sign first
        left: dict[str, list[Sighting]] = {}
        for one in before:
            left.setdefault(one[sign], []).append(one)
        after = [one for one in after if not (left.get(one[sign]) and left[one[sign]].pop())]
        before = [one for same in left.values() for one in same]
    return bool(after)


def _sightings(pattern: str, text: str) -> "list[Sighting]":
    text, found = text.replace("\r\n", "\n"), []
    for match in compiled(pattern, MULTILINE).finditer(text):
        start, end = match.span()
        before, after = text[max(0, start - 200) : start], text[end : end + 200]
        line = before.rpartition("\n")[2] + match[0] + after.partition("\n")[0]
        lead, trail = "".join(before.split())[-_CONTEXT:], "".join(after.split())[:_CONTEXT]
        found.append((line.strip(), lead + match[0], match[0] + trail))
    return found


def matched_form(
    commands: "list[Command]", at: int, pattern: str, advice: str = "", from_start: bool = False
) -> str:
    """The form in which a pattern for `command` matches this one of a line's commands; empty if in none.

    Assignments and neighbouring commands are shown only to a pattern that asks about them.
    """
    from hook_shell import spellings

    command, rest = commands[at], ""
    if any(operator in pattern for operator in (r"\|", "[|]", "&&")):
        chain = commands[at : at + _MAX_CHAIN]
        rest = "".join(f" {chain[i].operator} {c.forms[0]}" for i, c in enumerate(chain[1:]))
    asks = command.assignments and "=" in pattern.replace("?=", "").replace("?<=", "")
    starts = ("", f"{command.assignments} ") if asks else ("",)
    test = getattr(compiled(pattern, MULTILINE), "match" if from_start else "search")

    def first_match(forms: list[str], end: str = "") -> str:
        matches = (form for form in reversed(forms) for start in starts if test(start + form + end + rest))
        return next((form or " " for form in matches), "")

    if form := first_match(command.forms):
        return form
    for other in spellings(command):
        # An option that the pattern names is the same option after the subcommand.
        named = "".join(f" {' '.join(one)}" for one in other.options if _names(pattern, one[0]))
        if (form := first_match(other.command.forms, named)) and not _is_remedy(other, pattern, advice):
            return form
    return ""


def _is_remedy(other: "Spelling", pattern: str, advice: str) -> bool:
    """Whether the guard asks for what this spelling leaves out, as `^pytest` may for `uv run`."""
    start = other.command.words[:2]
    bans_program = _found(pattern, [" ".join([*start[:1], "x"])])
    if bans_program and other.options and not other.runners:
        return True  # it has seen the options as they were written, and let them pass
    for option, *_ in other.options:
        if _names(pattern, option):
            if _is_negative(pattern):
                return True
        elif _names(advice, option) and (
            option.startswith("--")
            or any(f"{word} {option}" in advice.replace("`", "` ") for word in ("`", *start))
        ):
            return True
    return any(_asks_for(runner, whole, pattern, advice, bans_program) for runner, whole in other.runners)


def _asks_for(runner: str, whole: str, pattern: str, advice: str, bans_program: bool) -> bool:
    from hook_shell import commands_in

    program = runner.split()[0].rstrip("0123456789.")
    if _names(pattern, program) and _is_negative(pattern):
        return True
    examples = compiled(rf"(?<![\w/-]){program}[\d.]*(?![\w-])[^`\n<…]*") if program in advice else None
    return any(
        bans_program
        or (example.startswith(runner) and whole.startswith(example.rstrip(" .,")))
        or matched_form(commands_in(example), 0, pattern)
        for example in (examples.findall(advice) if examples else ())
    )


def _is_negative(pattern: str) -> bool:
    return "(?!" in pattern or "(?<!" in pattern


def _names(text: str, word: str) -> bool:
    word = word.partition("=")[0]
    plain = compiled(r"\\[bsS]").sub(" ", text).replace("\\-", "-")
    return word != "--" and word in compiled(r"[\w-]+").findall(plain)


def covers(rule: Json, tool: str) -> bool:
    named: str = rule["tool"]
    names = (tool, "Bash") if is_shell(tool) else (tool,)
    return named in ("", *names) or any(map(compiled(named, IGNORECASE).fullmatch, names))


def _found(pattern: str, texts: list[str]) -> bool:
    search = compiled(pattern, MULTILINE).search
    return any(search(text.replace("\r\n", "\n")) for text in texts)


def _values(fields: Json, names: tuple[str, ...]) -> list[str]:
    values = [fields[name] for name in names if name in fields]
    if all(isinstance(value, str) for value in values):
        return values
    import json

    return [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values]
