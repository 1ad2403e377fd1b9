"""Replays every shell call of some transcripts through the guard hook, against twenty typical guards.

Nothing is executed. The expected answer comes from another parser, tree-sitter's, and a loose reading of each
guard. Each disagreement is printed, to be judged by reading it.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

import tree_sitter
import tree_sitter_bash

from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import BASH, SHELLS
from lessonloop.lessons.lesson import Guard, render_lesson
from tests.support.environment import replaced_environment
from tests.support.hooks import Hooks, call
from tests.support.project import Project

# The pattern, the lesson's text, and the words that a meant command has in this order, among any others.
GUARDS = {
    "force-push": (r"^git push.*( --force(?!-)| -f\b)", "Use `--force-with-lease`.", "git push --force|-f"),
    "push-main": (r"^git push .*\b(main|master)$", "Open a pull request.", "git push main|master"),
    "no-verify": (r"^git (commit|push).* --no-verify", "Mend it.", "git commit|push --no-verify"),
    "amend": (r"^git commit.* --amend", "Make a new commit.", "git commit --amend"),
    "add-all": (r"^git add (-A|\.)( |$)", "Name the files.", r"git add -A|\."),
    "hard-reset": (r"^git reset.* --hard", "Ask first.", "git reset --hard"),
    "stash": (r"^git stash\b", "Commit instead.", "git stash"),
    "checkout": (r"^git checkout\b", "Use `git switch`.", "git checkout"),
    "pager": (r"^git log\b", "Use `git --no-pager log`.", "git log"),
    "remove-tree": (r"^rm -(rf|fr)\b", "Move it to the trash.", "rm -rf|-fr"),
    "edit-in-place": (r"^sed -i\b", "Use the Edit tool.", r"sed -i\S*"),
    "go-test": (r"^go test\b", "Use `mise run test`.", "go test"),
    "go-get": (r"^go (get|install)\b", "Ask first.", "go get|install"),
    "linter": (r"^golangci-lint run", "Use `mise exec -- golangci-lint run`.", "golangci-lint run"),
    "gofmt": (r"^gofmt\b", "Use `mise run fmt`.", "gofmt"),
    "npm": (r"^npm\b", "This is a pnpm workspace.", "npm"),
    "pnpm-add": (r"^pnpm (add|install)\b", "Ask first.", "pnpm add|install"),
    "test-runner": (
        r"^(jest|vitest|playwright test)\b",
        "Use the package's script.",
        "jest|vitest|playwright",
    ),
    "compose": (r"^docker compose (up|down)\b", "Ask first.", "docker compose up|down"),
    "merge": (r"^gh pr (merge|create)\b", "A person does that.", "gh pr merge|create"),
}
REMEDIES = {"pager": "--no-pager", "linter": "mise"}
ONLY_NAME = {"echo", "grep", "rg", "which", "ls", "cat", "find", "pgrep", "pkill", "type"}
PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


def command(arguments, name):
    parser = argparse.ArgumentParser(name, description=__doc__)
    parser.add_argument("transcripts", nargs="+", type=Path, help="folders of Claude Code's .jsonl files")
    calls = shell_calls(parser.parse_args(arguments).transcripts)
    counts, disagreements = Counter(), []
    with tempfile.TemporaryDirectory() as scratch, replaced_environment(Path(scratch, "home")):
        lessons = {
            f"hooks/guards/{name}.md": render_lesson(Guard(BASH, {"command": pattern}), text)
            for name, (pattern, text, _) in GUARDS.items()
        }
        hooks = Hooks(Project.create(Path(scratch, "shop")), lessons)
        for (tool, line), times in calls.items():
            denied = set(re.findall(r"(?m)^\[lessonloop: (.+)\]$", hooks.denial(call(line, tool))))
            expected = expected_of(line)
            for guard in sorted(denied | expected):
                outcome = "not denied" if guard not in denied else "agreed" if guard in expected else "denied"
                counts[guard, outcome] += times
                disagreements += [(guard, outcome, times, line)] * (outcome != "agreed")
    print(f"{calls.total():,} calls\n")
    print("| Guard | Both deny | Only the hook | Only the other |\n|---|--:|--:|--:|")
    for guard, (pattern, *_) in GUARDS.items():
        figures = " | ".join(str(counts[guard, outcome]) for outcome in ("agreed", "denied", "not denied"))
        print("| `" + pattern.replace("|", "\\|") + f"` | {figures} |")
    for guard, outcome, times, line in sorted(disagreements):
        program = re.search(GUARDS[guard][2].split()[0], line)
        print(f"{guard}, {outcome}, {times}x: {clip(one_line(line[max(0, program.start() - 60) :]), 220)}")


def shell_calls(folders):
    """How often each was made. A resumed session repeats calls, so they are told apart by id."""
    by_id = {}
    for file in sorted(file for folder in folders for file in folder.rglob("*.jsonl")):
        for row in filter(lambda row: b'"tool_use"' in row, file.read_bytes().splitlines()):
            try:
                json.loads(row, object_hook=lambda part: _note_call(part, by_id))
            except ValueError:
                continue
    return Counter(by_id.values())


def _note_call(part, by_id):
    if part.get("type") == "tool_use" and part.get("name") in SHELLS and "command" in part["input"]:
        by_id[part["id"]] = part["name"], part["input"]["command"]
    return part


def expected_of(line):
    commands = [
        words for words in _commands(PARSER.parse(line.encode()).root_node) if words[0] not in ONLY_NAME
    ]
    return {
        name
        for name, (*_, meant) in GUARDS.items()
        for words in commands
        if _has_in_order(words, meant.split()) and REMEDIES.get(name) not in words
    }


def _commands(node):
    if node.type == "command":
        parts = [part for part in node.children if part.type != "variable_assignment"]
        yield [re.sub("^/usr/bin/", "", part.text.decode().strip("'\"")) for part in parts]
    for child in node.children:
        yield from _commands(child)


def _has_in_order(words, meant):
    rest = iter(words)
    return all(any(re.fullmatch(one, word) for word in rest) for one in meant)
