"""A shell line in the order in which it runs: where a guard's step is, and what depends on its success."""

import re

import hook_edits
from hook_commands import Command, commands_in_order
from hook_matching import command_matches
from hook_outcome import reads_as_green
from hook_payload import Json

_PIPES = ("|", "|&")


class Line:
    def __init__(self, text: str, rule: Json, folder: str, root: str) -> None:
        self.text = text
        self.commands = commands_in_order(text)
        self.steps = [at for at in range(len(self.commands)) if self._is_step(at, rule["requires"])]
        self._match = rule["match"].get("command")
        # The places of the commands, other than the step, that surely edit, and of those that may.
        self.writes: list[int] = []
        self._unknown: list[int] = []
        now = folder
        for at, command in enumerate(self.commands):
            if not self._belongs_to_step(at):
                has_left = now != folder and not hook_edits.is_inside(".", now, root)
                self.writes += [at] * hook_edits.writes(command, now, root)
                self._unknown += [at] * (hook_edits.may_edit(command) and not has_left)
            now = hook_edits.folder_after(command, now)

    def is_covered(self, has_passed: bool) -> bool:
        """Whether each guarded command can run only after the step, with no edit between.

        `has_passed` is whether the step has succeeded since the last edit before this line.
        """
        places = range(len(self.commands))
        guarded = [at for at in places if self._match and command_matches(self.commands, at, self._match)]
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
        if not command_matches(self.commands, at, pattern) or {"--help", "--version"} & set(command.words):
            return False
        # `cat lint.sh` only names the step.
        return not hook_edits.only_looks(command) or command_matches(
            self.commands, at, pattern, from_start=True
        )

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
        is_sent_away = any(re.match(r"[\d&]?>+\|? ", one) for one in redirections)
        return self._always_runs(step) and self.commands[at].operator in (";", "&&") and not is_sent_away


def _sets_pipefail(command: Command) -> bool:
    return bool(re.match(r"set (?:-\w+ )*-\w*o pipefail", command.forms[-1]))


def _shows_the_end(command: Command, output: str) -> bool:
    if command.words[:1] != ["head"]:
        return command.words[:1] in (["tail"], ["tee"], ["cat"])
    limit = re.search(r"\d+", command.forms[-1])
    return "-c" not in command.words and output.count("\n") + 1 < (int(limit[0]) if limit else 10)
