"""The commands that a shell line would run, as a guard sees them: unwrapped, and without their prose."""

from hook_shell import Simple, split, split_outermost

MAX_NESTING = 8
HIDDEN = "…"

_KEYWORDS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{"}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash"}
_SYSTEM_FOLDERS = {"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"}
# Programs that run their arguments, each with those of its options that take a value.
_WRAPPERS = {
    "builtin": "",
    "command": "",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "nice": "-n --adjustment",
    "nohup": "",
    "setsid": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --chdir",
    "time": "-f -o",
    "timeout": "-k -s --kill-after --signal",
    "watch": "-n --interval",
    "xargs": "-a -d -E -I -L -n -P -s",
}
# Where an argument of several words is something said or searched for, and never run.
_PROSE_PROGRAMS = {"echo", "printf", "grep", "egrep", "fgrep", "rg", "ag", "sed", "awk", "jq", "gh", "glab"}
_PROSE_GIT = {"commit", "tag", "notes", "stash", "merge", "revert", "log", "grep"}
_PROSE_OPTIONS = {"-m", "--message", "--title", "--body", "--description", "--comment", "--reason"}


class Command:
    def __init__(self, simple: Simple) -> None:
        words = simple.words[2:] if simple.words[:1] == ["function"] else simple.words
        keywords = _count_leading(words, _KEYWORDS)
        self.is_conditional = bool(set(words[:keywords]) - {"{"})  # or negated
        words = words[keywords:]
        assigned = _count_assignments(words)
        self.assignments = " ".join(_hide(word) for word in words[:assigned])
        self.operator = simple.operator
        layers = [words[assigned:]]
        while len(layers) < MAX_NESTING and (inner := _unwrap(layers[-1])):
            layers.append(inner)
        self.words = layers[-1]
        self.redirections = simple.redirections
        self.scripts = _scripts(layers[-1], simple.stdin)
        shown = _without_prose(layers[-1], self.scripts)
        # Outermost first: `sudo pip install`, then `pip install`.
        self.forms = [
            " ".join([*layer[: len(layer) - len(shown)], *shown, *simple.redirections]) for layer in layers
        ]


def commands_in(line: str, nesting: int = 0) -> list[Command]:
    simples = split(line)
    for at, simple in enumerate(simples[:-1]):
        if simple.operator == "|":  # as in `echo ... | sh` and `cat <<EOF | sh`
            printed = {"echo": [" ".join(simple.words[1:])], "cat": simple.stdin[:1]}
            simples[at + 1].stdin += printed.get(_name(simple.words), [])
    commands = [Command(simple) for simple in simples]
    scripts = [script for command in commands for script in command.scripts if nesting < MAX_NESTING]
    return commands + [inner for script in scripts for inner in commands_in(script, nesting + 1)]


def commands_in_order(line: str, nesting: int = 0) -> list[Command]:
    """Those whose exit status counts, with the commands of `sh -c '...'` in its place."""
    found: list[Command] = []
    for command in map(Command, split_outermost(line)):
        is_opened = command.scripts and nesting < MAX_NESTING and not command.is_conditional
        inner = commands_in_order(command.scripts[0], nesting + 1) if is_opened else []
        if inner:
            inner[-1].operator = command.operator
            inner[-1].redirections += command.redirections
        found += inner or [command]
    return found


def _count_leading(words: list[str], names: set[str]) -> int:
    return next((at for at, word in enumerate(words) if word not in names), len(words))


def _count_assignments(words: list[str]) -> int:
    for at, word in enumerate(words):
        name, equals, _ = word.partition("=")
        if not (equals and name.removesuffix("+").isidentifier()):
            return at
    return len(words)


def _name(words: list[str]) -> str:
    return words[0].rpartition("/")[2] if words else ""


def _unwrap(words: list[str]) -> list[str]:
    """The command that `words` amounts to or runs, if there is another."""
    name = _name(words)
    if words and words[0].rpartition("/")[0] in _SYSTEM_FOLDERS:
        return [name, *words[1:]]
    if name == "find":
        return next((words[at + 1 :] for at, word in enumerate(words) if word in ("-exec", "-execdir")), [])
    if name not in _WRAPPERS or (name == "command" and words[1:2] in (["-v"], ["-V"])):
        return []
    at = 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in _WRAPPERS[name].split() else 1
    rest = words[at + (name == "timeout") :]
    return rest[_count_assignments(rest) :]


def _scripts(words: list[str], stdin: list[str]) -> list[str]:
    """Text that this command hands to a shell."""
    if _name(words) == "eval":
        return [" ".join(words[1:])]
    if _name(words) not in _SHELLS:
        return []
    for at, word in enumerate(words):
        if _is_short_option(word) and "c" in word:
            return [script for script in words[at + 1 :] if not script.startswith("-")][:1]
    return stdin


def _is_short_option(word: str) -> bool:
    return word.startswith("-") and word[1:].isalpha()


def _without_prose(words: list[str], scripts: list[str]) -> list[str]:
    """A script is hidden here too, since its own commands are looked at."""
    is_git_prose = _name(words) == "git" and not _PROSE_GIT.isdisjoint(words)
    is_prose = is_git_prose or _name(words) in _PROSE_PROGRAMS or "lessonloop" in words or bool(scripts)
    shown = words[:1]
    for at, word in enumerate(words[1:]):
        before = words[at]
        if is_git_prose and (before == "--message" or (_is_short_option(before) and before[-1] == "m")):
            shown.append(HIDDEN)
        elif is_prose or before in _PROSE_OPTIONS or word.partition("=")[0] in _PROSE_OPTIONS:
            shown.append(_hide(word))
        else:
            shown.append(word.replace("\n", " "))
    return shown


def _hide(word: str) -> str:
    """A text of several words becomes `…`; an option's or variable's name before it stays."""
    if len(word.split(maxsplit=1)) < 2:
        return word.strip()
    name, equals, _ = word.partition("=")
    return f"{name}={HIDDEN}" if equals and name.replace("-", "_").isidentifier() else HIDDEN
