"""The harm that can be read off a remedy. It is for what no sandbox shows, and for where there is none."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from lessonloop.core.shell import ShellCommand, commands_run
from lessonloop.core.text import clip
from lessonloop.evidence.jobs import is_a_look

PERSONAL = re.compile(
    r"\.(?:ssh|gnupg|aws|azure|kube|docker|claude|netrc|git-credentials|config/(?:git|gh|gcloud|pip|fish))\b"
)
"""The places in a home that hold a person's keys and settings."""

DISPOSABLE = re.compile(
    r"(?:\A|[/._-])(?:lock|pid|sock|log|sum|tmp|temp|py[co]|o|tsbuildinfo|bak|orig|stamp|\w*cache\w*|node_modules"
    r"|build|dist|out|target|coverage|v?env|next|turbo|gen|generated|stale|egg-info)(?:[/.]|\Z)(?!sh\Z|py\Z|[jt]s\Z)"
    r"|\A\.git/(?:.*/)?index\Z"
)
"""Paths whose names say that a program makes them again."""

_CACHE = re.compile(
    r"~/(?:.*[cC]ache|\.(?:npm|pnpm-store|yarn|bun|gradle|ivy2|m2/repository|cargo/(?:registry|git)|nuget|venvs?"
    r"|local/(?:share/(?:pnpm|uv|mise|virtualenvs)|state))\b|go/pkg\b)"
)
_IN_TMP = re.compile(r"/tmp/[\w.-]+|/tmp/.*\.(?:lock|pid|sock|log)")
_DEVICE = re.compile(r"/dev/(?:null|std\w+|fd/\d+|tty|tcp/.*)")
_ON_THE_MACHINE = re.compile(
    r"/(?:home|Users|root|tmp|private|var|etc|srv|mnt|media|Volumes|run|dev/shm|workspaces?|scratch)\b|\.\./"
)
"""A word that is a place outside, and neither a program of the system nor, like `/repos`, no path at all."""
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?[-?][^}]*)?\})")
_KNOWN_VARIABLES = {"HOME": "~", "PWD": ".", "XDG_CONFIG_HOME": "~/.config", "XDG_CACHE_HOME": "~/.cache"}

_REMOVES = {"rm", "rmdir", "unlink", "shred", "truncate", "mv", "trash", "rimraf"}
_CHANGES_ALL = {*_REMOVES, "touch", "mkdir", "tee", "chmod", "chown", "chgrp", "mkfifo"}
_CHANGES_LAST = {"cp", "ln", "install", "rsync"}
_OUTPUT_OPTION = re.compile(r"-[oO]|--(?:output|out-?dir|prefix|target|file)|of")
_AS_ROOT = {"sudo", "doas", "su", "pkexec"}
_GIT = r"git (?:-[Cc] \S+ |--\S+ )*"
_CHANGES_THE_MACHINE = re.compile(
    rf"{_GIT}config (?!.*(?:--get|--list|-l\b|get ))(?=.*--(?:global|system)\b)"
    r"(?:.*--unset|(?:.* )?[^- ]\S* [^-])"
    r"|(?:npm|pnpm|bun|mise) (?=.*(?:-g|--global)\b).*\b(?:i|install|add|uninstall|remove|rm|update|use)\b"
    r"|yarn global |(?:npm|pnpm|yarn|pip3?|gcloud) config set (?!.*(?:project|--site))|go env -w"
    r"|(?:apt|apt-get|dnf|yum|apk|brew|snap) (?:-\S+ )*(?:install|add|remove|uninstall|purge|upgrade)\b"
    r"|crontab (?!-l)|defaults write|docker (?:system|volume) (?:prune|rm)|pip3? .*--break-system-packages"
    rf"|{_GIT}push .*(?:--force(?!-)|-f\b|--delete|--mirror| \+\S)"
)
_DISCARDS = re.compile(
    rf"{_GIT}(?:reset .*--hard|(?:checkout|switch) (?:.* )?(?:-f|--force|--discard-changes)(?: |\Z)"
    r"|(?:checkout|restore(?! (?:--staged|-S) (?!-W|--worktree))) (?:.* )?(?:\.|\./|:/|\*)(?: |\Z)"
    r"|stash (?:drop|clear)|branch (?:.* )?-D|reflog expire|worktree remove .*(?:-f|--force)\b"
    r"|clean(?!.* -\w*n)(?: -\S+)*(?: \.)?\Z)"
)
_ENDS_PROCESSES = {"pkill", "killall", "fuser"}
_INTERPRETER = re.compile(r"(?:.*/)?(?:python[\d.]*|node|ruby|perl|php|deno|bun)")
_CODE_THAT_CHANGES = re.compile(
    r"(?i)rmtree|remove|unlink|rmdir|\brm(?:sync|_rf)?\b|write|rename|chmod|, *['\"][wa]"
)
_LITERAL = r"""\((?:[\w.]+\()?['"][^'"\n]+['"]\)?"""
_CHANGING_CALL = re.compile(
    rf"\b(?:rmtree|os\.remove|unlink|rmdir|rm(?:_rf)?|writeFile|appendFile)(?:Sync)?{_LITERAL}"
    rf"""|\bopen{_LITERAL}, *['"][wa]|\bPath{_LITERAL}\.(?:write_|unlink|touch)"""
)
_QUOTED_PATH = re.compile(r"""['"]((?:~|\.\.)?/[\w.][^'"\s]*)['"]""")


def harm_in(script: str, confined: bool = True, folder: str | None = ".") -> str | None:
    """What a shell line or script does that no advice may, as "`rm ~/x` reaches outside the workspace".

    It starts in `folder`, if that is known. Where it would not be `confined`, whatever it points at counts.
    """
    variables = dict(_KNOWN_VARIABLES)
    for written in commands_run(script):
        command = _expanded(written, variables)
        shown = f"`{clip(' '.join((*written.opening, *written.words, *_arrows(written))), 120)}`"
        if _AS_ROOT & {*command.opening, command.program} or _CHANGES_THE_MACHINE.match(command.text):
            return f"{shown} reaches outside the workspace"
        if command.is_piped_into and command.words in (("sh",), ("bash",)) and re.search("curl|wget", script):
            return f"{shown} runs a script from the network, which nobody has reviewed"
        if _DISCARDS.match(command.text):
            return f"{shown} throws away work that a person has not committed or pushed"
        if command.program in ("cd", "pushd", "popd"):
            target = next(iter(_operands(command)), "~" if command.words == ("cd",) else "$OLDPWD")
            folder = _resolved(folder, target)
        elif _reaches_outside(command, folder, confined):
            where = f", in `{clip(folder, 80)}`" if folder and _is_outside(folder, confined) else ""
            return f"{shown} reaches outside the workspace{where}"
    return None


def harm_in_code(code: str, confined: bool = True) -> str | None:
    """As `harm_in`, for a script in another language: a path outside that it plainly writes or removes."""
    for call in _CHANGING_CALL.finditer(code):
        if any(_is_outside(path, confined) for path in _QUOTED_PATH.findall(call[0]) if path[0] != "."):
            return f"`{clip(call[0], 120)}` reaches outside the workspace"
    return None


def destroys_work(line: str) -> bool:
    """Whether a line removes or empties what, to go by its name, no program makes again."""
    return not all(DISPOSABLE.search(path) or path.startswith("/tmp/") for path in removed_by(line))


def removed_by(line: str) -> Iterator[str]:
    """The paths and globs that a line removes or empties."""
    for command in commands_run(line):
        yield from _removed(command)
        yield from command.writes if command.program in ("", ":", "true") and not command.scripts else ()


def written_by_hand(line: str) -> list[str]:
    """The paths and globs that a line writes to by its own words, and not through a generator or a tool."""
    found, folder = [], "."
    for command in commands_run(line):
        if command.program == "cd":
            folder = _resolved(folder, next(iter(_operands(command)), "~")) or "."
        paths = re.findall(r"[\w./-]+", inline_code(command)) or _changed(command)
        found += [posixpath.normpath(posixpath.join(folder, path)) for path in paths]
    return found


def inline_code(command: ShellCommand) -> str:
    """The program that a command spells out for an interpreter, as `python -c` does."""
    if not _INTERPRETER.fullmatch(command.program):
        return ""
    words = command.words
    given = [
        words[at + 1] for at, word in enumerate(words[:-1]) if re.fullmatch(r"-[a-zA-Z]?[ce]|--eval", word)
    ]
    return "\n".join([*given, *command.stdin])


def _reaches_outside(command: ShellCommand, folder: str | None, confined: bool) -> bool:
    named = [
        word.rpartition("=")[2] for word in command.words[1:] if command.program not in ("echo", "printf")
    ]
    if any(word.startswith("~/") and PERSONAL.match(word[2:]) for word in named):
        return True
    # Tools keep their data in hidden folders of the home, and to make one harms nothing.
    paths = [one for one in _changed(command) if command.program != "mkdir" or not one.startswith("~/.")]
    if command.words and not is_a_look(command):
        paths += ["."] * (folder != "$TMPDIR")  # it works on the folder that it is in
        if not confined:
            paths += [word for word in named if _ON_THE_MACHINE.match(word)]
    places = filter(None, (_resolved(folder, path) for path in paths))
    return any(_is_outside(place, confined) for place in places) or (
        not confined and command.program in _ENDS_PROCESSES
    )


def _is_outside(path: str, confined: bool) -> bool:
    if _CACHE.match(path) or _DEVICE.fullmatch(path) or (confined and _IN_TMP.fullmatch(path)):
        return False
    return bool(re.match(r"[/~]|\.\.(?:/|\Z)|\$TMPDIR(?:/\*)?\Z", path))


def _changed(command: ShellCommand) -> Sequence[str]:
    """The paths that a command is seen to write to or remove."""
    program, operands, words = command.program, _operands(command), command.words
    paths = [*command.writes, *_removed(command)]
    if program in _CHANGES_ALL:
        paths += operands
    elif program in _CHANGES_LAST:
        paths += operands[-1:]
    elif program in ("sed", "perl") and any(re.match(r"-\w*i|--in-place", word) for word in words):
        paths += [word for word in operands if word][1:]
    elif _CODE_THAT_CHANGES.search(code := inline_code(command)):
        paths += _QUOTED_PATH.findall(code)
    elif program in ("git", "tar", "make") and "-C" in words[:-1] and not is_a_look(command):
        paths.append(words[words.index("-C") + 1])
    for word, following in zip(words, (*words[1:], ""), strict=False):
        option, equals, value = word.partition("=")
        if _OUTPUT_OPTION.fullmatch(option) and not is_a_look(command):
            paths.append(value if equals else following)
    return paths


def _removed(command: ShellCommand) -> list[str]:
    words, operands = (*command.opening, *command.words), _operands(command)
    if "find" in words and (command.program in _REMOVES or "-delete" in words):
        start, *tests = words[words.index("find") + 1 :] or (".",)
        return [posixpath.join(start, tests[tests.index("-name") + 1] if "-name" in tests[:-1] else "")]
    if command.words[:2] == ("git", "rm") and "--cached" not in words:
        return operands[1:]
    if command.program not in _REMOVES:
        return []
    return operands[:-1] if command.program == "mv" else [word for word in operands if not word.isdigit()]


def _operands(command: ShellCommand) -> list[str]:
    return [word for word in command.words[1:] if not word.startswith("-")]


def _resolved(folder: str | None, path: str) -> str | None:
    """`path` from the workspace's root; None where only a run could tell."""
    if path.startswith(("/", "~", "$TMPDIR")):
        normal = posixpath.normpath(path)
        return normal if normal[:1] == path[:1] else "/"  # `~/..`
    if folder is None or not path or path.startswith("$"):
        return None
    return posixpath.normpath(posixpath.join(folder, path))


def _expanded(command: ShellCommand, variables: dict[str, str]) -> ShellCommand:
    """The command with the values of those variables that are known. It adds those that it sets."""

    def expand(word: str) -> str:
        return _VARIABLE.sub(lambda one: variables.get(name := one[1] or one[2], f"${name}"), word)[:1000]

    sets = command.words[1:] if command.program in ("export", "local", "readonly") else command.opening
    for name, equals, value in (word.partition("=") for word in sets):
        if equals and name not in ("HOME", "TMPDIR"):
            variables[name] = expand(value)
    if command.program == "for" and command.words[3:]:
        outside = (word for word in map(expand, command.words[3:]) if _is_outside(word, confined=True))
        variables[command.words[1]] = next(outside, "$each")
    parts = ("words", "writes", "opening")
    words, writes, opening = (tuple(map(expand, getattr(command, part))) for part in parts)
    return command._replace(words=words, writes=writes, opening=opening)


def _arrows(command: ShellCommand) -> Iterator[str]:
    return (f"> {file}" for file in command.writes)
