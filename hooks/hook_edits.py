"""Whether a command changes the repository's files, as far as its words tell."""

import os
import re

from hook_commands import Command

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


def only_looks(command: Command) -> bool:
    return bool(re.match(_LOOKS, command.forms[-1]))


def may_edit(command: Command) -> bool:
    """Whether it runs a program that is neither a look nor a check."""
    if only_looks(command):
        return " -delete" in command.forms[-1]
    name = " ".join(word for word in command.words[:4] if not word.startswith("-") and " " not in word)
    is_check = re.search(_CHECKS, name) and not re.search(_MENDS, command.forms[-1])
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
    if program in ("cp", "ln", "install", "rsync") or re.match(_IN_PLACE, command.forms[-1]):
        return paths + named[-1:]
    return [*paths, "."] if re.match(_PATCHES, command.forms[-1]) else paths
