"""The commands that a shell line would run, as a guard sees them: unwrapped, and without their prose.

It runs nothing, and takes any text, well-formed or not.
"""

from hook_base import compiled

TYPE_CHECKING = False
if TYPE_CHECKING:
    import re

MAX_DEPTH = 32

_REDIRECTIONS = ("<<<", "<<-", "&>>", "<<", ">>", ">&", "<&", "&>", ">|", "<", ">")
_WORD_ENDS = " \t\r\n;&|()<>"
_PLAIN = compiled(rf"""[^{_WORD_ENDS}'"\\$`]*""")
_PLAIN_IN_QUOTES = compiled(r'[^"\\$`]*')
_PIECE = compiled(
    r"(?:[ \t\r]|\\\n)*(?:(?P<nothing>#.*|\Z)|(?P<bracket>[()])|(?P<process>[<>]\()"
    rf"|(?P<redirection>(?=&?>|<))|(?P<operator>&&|\|[|&]|;;|[|&;\n])|(?P<word>{_PLAIN.pattern}))"
)
"""What comes next in a command. Of a word, it takes the part before any quote or expansion."""

MAX_NESTING = 8
HIDDEN = "…"

_KEYWORDS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{"}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash"}
_SYSTEM_FOLDERS = {"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"}
# Programs that run their arguments, each with those of its options that take a value.
_WRAPPERS = {
    "builtin": "",
    "caffeinate": "-t -w",
    "chronic": "",
    "command": "",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "gtimeout": "-k -s --kill-after --signal",
    "ionice": "-c -n",
    "nice": "-n --adjustment",
    "nohup": "",
    "setsid": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --chdir",
    "time": "-f -o",
    "timeout": "-k -s --kill-after --signal",
    "unbuffer": "",
    "watch": "-n --interval",
    "winpty": "",
    "xargs": "-a -d -E -I -L -n -P -s",
}
# Where an argument of several words is something said or searched for, and never run.
_PROSE_PROGRAMS = {"echo", "printf", "grep", "egrep", "fgrep", "rg", "ag", "sed", "awk", "jq", "gh", "glab"}
_PROSE_GIT = {"commit", "tag", "notes", "stash", "merge", "revert", "log", "grep"}
_PROSE_OPTIONS = {"-m", "--message", "--title", "--body", "--description", "--comment", "--reason"}

MAX_SPELLINGS = 64
# What starts a program in some environment of this machine. So does `exec` after most other programs.
_RUNNER = (
    r"(?:(?:mise|rtx|npm|bun) x|(?:pnpm|yarn) dlx|uv tool run|go tool|(?:python|pypy)[\d.]* -m|py -m"
    r"|(?:uv|poetry|pipenv|pipx|pdm|hatch|rye|pixi|conda|mamba|micromamba|volta|devbox|dotenvx?|doppler|op"
    r"|infisical|rustup) run|nix (?:develop|shell)|devenv shell|flox activate"
    r"|(?!docker|podman|nerdctl|kubectl|oc |lxc|incus|git |codex)[\w-]+ exec"
    r"|npx|pnpx|bunx|uvx|corepack|cross-env|dotenv|env-cmd|nix-shell|xcrun|xvfb-run|flock|rtk"
    r"|(?:pnpm|yarn|bun)(?! (?:rm|ls|ln|link|unlink|install|test|patch|env|run|login|logout|info)\b))(?= |\Z)"
)
_ALSO_RUNNERS = ("pnpm", "yarn", "bun")
"""They run a program where they have no subcommand or script of that name."""
_RUNNERS_WITH_OPERAND = ("direnv exec", "nvm exec", "rustup run", "flock")
_WITH_SUBCOMMANDS = r"(?:docker|podman) (?:compose|buildx)|(?:gh|glab|aws|gcloud|az) [a-z]\S*"
# Any other option is read both ways: as taking the next word, and as not.
_TAKES_VALUE = (
    r"-[CcFfnp]|--(?:filter|prefix|cwd|dir|directory|project|git-dir|work-tree|with|from|package|python|group"
    r"|extra|name|namespace|context|profile|region|workspace|config|file|env)"
)
_TAKES_NONE = (
    r"--|\+.*|-.*=.*|-[qvyPD]|--no-.*|--(?:quiet|silent|verbose|debug|yes|recursive|global|frozen|locked)"
)
_NO_VALUES = ("help", "run", "exec", "get", "list", "show", "view", "stash")
_SCRIPT_OPTIONS = ("-c", "--call", "--command", "--run")
_WINDOWS_SHELLS = {"pwsh", "powershell", "cmd"}
_POWERSHELL_PIECE = (
    r"""(?s)@(?P<quote>['"])\r?\n(?P<document>.*?)(?:\n(?P=quote)@|\Z)|'(?P<literal>(?:[^']|'')*)'"""
    r"""|"(?P<quoted>(?:[^"`]|`.|"")*)"|(?P<comment><#.*?(?:#>|\Z)|@\{[^{}()]*\}|(?<!\S)#[^\n]*|`\r?\n)"""
    r"|(?P<assignment>\$(?!env:)[\w:]+ *\+?=)|(?P<variable>\$\{[^{}]*\})|`(?P<escaped>.)|[{}\\]"
)


class Simple:
    def __init__(self) -> None:
        self.words: list[str] = []
        self.redirections: list[str] = []
        self.stdin: list[str] = []  # here-documents and here-strings
        self.operator = ";"  # what joins it to the next command


def split(line: str, depth: int = 0) -> list[Simple]:
    """Commands inside `$(...)` and backticks come after the others."""
    reader = _Reader(line, depth)
    return reader.commands() + reader.nested


def split_outermost(line: str) -> list[Simple]:
    """Without the commands inside `$(...)` and backticks."""
    return _Reader(line, 0).commands()


class _Reader:
    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.at = 0
        self.depth = depth
        self.nested: list[Simple] = []
        self.documents: list[tuple[Simple, str, bool]] = []

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def take(self, *tokens: str) -> str:
        if self.text.startswith(tokens, self.at):
            for token in tokens:
                if self.text.startswith(token, self.at):
                    self.at += len(token)
                    return token
        return ""

    def until(self, end: str) -> str:
        start, found = self.at, self.text.find(end, self.at)
        stop = len(self.text) if found < 0 else found
        self.at = stop + len(end)
        return self.text[start:stop]

    def run_of(self, characters: "re.Pattern[str]") -> str:
        run = found[0] if (found := characters.match(self.text, self.at)) else ""
        self.at += len(run)
        return run

    def commands(self, inside: bool = False) -> list[Simple]:
        found = [Simple()]
        brackets = 0
        while self.at < len(self.text) and (piece := _PIECE.match(self.text, self.at)):
            self.at, kind = piece.end(), piece.lastgroup
            if kind == "operator":
                if piece[kind] == "\n":
                    self.read_documents()
                else:
                    ended = found[-2] if len(found) > 1 and not found[-1].words else found[-1]
                    ended.operator = piece[kind]
                if found[-1].words or found[-1].redirections:
                    found.append(Simple())
            elif kind == "bracket":
                brackets += 1 if piece[kind] == "(" else -1
                if inside and brackets < 0:
                    break
                found.append(Simple())
            else:
                self.extend(found[-1], piece)
        return [command for command in found if command.words or command.redirections]

    def extend(self, command: Simple, piece: "re.Match[str]") -> None:
        if piece.lastgroup == "word":
            word = self.word(piece["word"])
            if word.isdigit() and (redirection := self.take(*_REDIRECTIONS)):
                self.redirect(command, word + redirection)
            else:
                command.words.append(word + self.array() if word.endswith("=") else word)
        elif piece.lastgroup == "redirection":
            self.redirect(command, self.take(*_REDIRECTIONS))
        elif piece.lastgroup == "process":
            command.words.append(self.substitution())

    def array(self) -> str:
        """Pass over the items of `tools=(pytest ruff)`, which are no command."""
        if not self.take("("):
            return ""
        while self.peek() and not self.take(")"):
            if self.take("#"):
                self.until("\n")
            elif not self.take(*_WORD_ENDS):
                self.word()
        return "(…)"

    def redirect(self, command: Simple, operator: str) -> None:
        while self.take(" ", "\t"):
            pass
        start = self.at
        target = self.word()
        if operator == "<<<":
            command.stdin.append(target)
        elif operator in ("<<", "<<-"):
            self.documents.append((command, target, self.text[start : self.at] == target))
        else:
            command.redirections.append(operator + target if operator[-1] == "&" else f"{operator} {target}")

    def read_documents(self) -> None:
        for command, end, expands in self.documents:
            lines = []
            while self.peek() and (line := self.until("\n")).strip() != end:
                lines.append(line)
            command.stdin.append("\n".join(lines))
            if expands and self.depth < MAX_DEPTH:
                body = _Reader(command.stdin[-1], self.depth + 1)
                body.quoted("")
                self.nested += body.nested
        self.documents = []

    def word(self, start: str = "") -> str:
        parts = [start]
        while (character := self.peek()) and character not in _WORD_ENDS:
            if plain := self.run_of(_PLAIN):
                parts.append(plain)
            elif self.take("'"):
                parts.append(self.until("'"))
            elif self.take("$'"):
                parts.append(self.escaped("'"))
            elif self.take('"', '$"'):
                parts.append(self.quoted('"'))
            elif self.take("\\"):
                parts.append(self.take(self.peek()).strip("\n"))
            else:
                parts.append(self.expansion())
        return "".join(parts)

    def quoted(self, end: str) -> str:
        parts = []
        while (character := self.peek()) and character != end:
            if character in "$`":
                parts.append(self.expansion())
            elif character == "\\" and (escape := self.take('\\"', "\\\\", "\\$", "\\`", "\\\n")):
                parts.append(escape[1].strip("\n"))
            else:
                parts.append(self.run_of(_PLAIN_IN_QUOTES) or self.take(character))
        self.at += 1
        return "".join(parts)

    def escaped(self, end: str) -> str:
        parts = []
        while self.peek() and not self.take(end):
            parts.append((self.take(f"\\{end}", "\\\\") or self.take(self.peek()))[-1])
        return "".join(parts)

    def expansion(self) -> str:
        if self.take("$(("):
            return f"$(({self.until('))')}))"
        if self.take("$("):
            return self.substitution()
        if self.take("`"):
            inner = self.escaped("`")
            self.nested += split(inner, self.depth + 1) if self.depth < MAX_DEPTH else []
            return "$(…)"
        return self.take(self.peek())

    def substitution(self) -> str:
        if self.depth < MAX_DEPTH:
            self.depth += 1
            inner = self.commands(inside=True)
            self.nested += inner
            self.depth -= 1
        return "$(…)"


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
        self.stdin = simple.stdin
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


class Spelling:
    """The same command without a runner before it, or without options before its subcommand."""

    def __init__(self, command: Command, runners: "Runners" = (), options: "Options" = ()) -> None:
        self.command = command
        self.runners = runners
        self.options = options


Runners = tuple[tuple[str, str], ...]
"""Each runner that was left out, as `uv run`, with the command as it stood behind it."""
Options = tuple[tuple[str, ...], ...]
"""Each option that was left out, with its value."""


def spellings(command: Command) -> list[Spelling]:
    """The other ways to write a command: `git push` for `mise exec -- git -C api push`."""
    found, seen = [Spelling(command)], set()
    for one in found:
        for other in _next_spellings(one) if one.command.words and len(found) < MAX_SPELLINGS else ():
            if other.command.forms[0] not in seen:
                seen.add(other.command.forms[0])
                found.append(other)
    return found[1:]


def _next_spellings(one: Spelling) -> list[Spelling]:
    words, runners, options = one.command.words, one.runners, one.options

    def command_of(words: list[str]) -> Command:
        simple = Simple()
        simple.words, simple.redirections, simple.stdin = words, one.command.redirections, one.command.stdin
        return Command(simple)

    if (program := _plain_program(words[0])) != words[0]:
        return [Spelling(command_of([program, *words[1:]]), runners, options)]
    if program in _PROSE_PROGRAMS and program not in ("gh", "glab"):
        return []
    start = " ".join(words[:3])
    runner = compiled(_RUNNER).match(start)
    named = runner or compiled(_WITH_SUBCOMMANDS).match(start)
    at = named[0].count(" ") + 1 if named else 1
    is_runner = bool(runner and runner[0] not in _ALSO_RUNNERS)
    found = [
        Spelling(command_of(words[:at] + words[end:]), runners, (*options, tuple(words[at:end])))
        for end in _ends_of_option(words, at, before_program=is_runner)
        if end < len(words)
    ]
    scripts = _windows_scripts(words) + (one.command.scripts if runners else [])
    if runner:
        rest = words[at + (runner[0] in _RUNNERS_WITH_OPERAND) :]
        runners = (*runners, (runner[0], " ".join(words)))
        inner = [rest] if words[at:] and words[at][:1] != "-" else []
        ends = (
            ("--", *_SCRIPT_OPTIONS) if program in ("nix", "mise", "nix-shell", "npx", "flock") else ("--",)
        )
        for end, word in enumerate(words[at:-1] if is_runner else [], at):
            if word in ends:
                inner.append(words[end + 1 :])
                scripts += [words[end + 1]] * (word != "--")
                break
        found += [Spelling(command_of(words), runners, options) for words in inner if words]
    return found + [Spelling(inner, runners, options) for text in scripts for inner in commands_in(text)]


def _plain_program(word: str) -> str:
    """`npm` for `NPM.cmd`, `C:/nodejs/npm.cmd` and `npm@10`."""
    windows = compiled(r"(?i)(?:[a-z]:.*[/\\])?([\w.-]+)\.(?:exe|cmd|bat|ps1)").fullmatch(word)
    if windows or word.isalpha():
        return (windows[1] if windows else word).lower()
    return word[:1] + word[1:].partition("@")[0]


def _ends_of_option(words: list[str], at: int, before_program: bool) -> list[int]:
    option, following = [*words[at : at + 2], "", ""][:2]
    if not option.startswith(("-", "+")):
        is_setting = words[0] in ("make", "just", "task") and "=" in option
        return [at + 1] if is_setting else [at + 2] * (words[:2] == ["yarn", "workspace"])
    if compiled(_TAKES_VALUE).fullmatch(option) or following.isdigit():
        return [at + 1] if following.startswith("-") else [at + 2]
    is_program = before_program and option.startswith("--") and following.isalpha()
    if (
        compiled(_TAKES_NONE).fullmatch(option)
        or following.startswith("-")
        or following in _NO_VALUES
        or is_program
    ):
        return [at + 1]
    return [at + 1, at + 2]


def _windows_scripts(words: list[str]) -> list[str]:
    if words[0].lower() in ("iex", "invoke-expression"):
        return [from_powershell(" ".join(words[1:]))]
    places = (at for at, word in enumerate(words) if word.lower() in ("-c", "-command", "/c", "//c"))
    at = next(places, 0) if words[0].lower() in _WINDOWS_SHELLS else 0
    return [from_powershell(" ".join(words[at + 1 :]))] if at else []


def from_powershell(line: str) -> str:
    """A line for a POSIX shell with the same commands in it."""
    return compiled(_POWERSHELL_PIECE).sub(_posix_piece, line)


def _posix_piece(piece: "re.Match[str]") -> str:
    kind = piece.lastgroup
    if kind in ("document", "literal"):
        return "'" + piece[kind].replace("''", "'").replace("\\", "/").replace("'", "'\\''") + "'"
    if kind == "quoted":
        return '"' + piece[kind].replace("\\", "/").replace('""', '`"').replace("`", "\\") + '"'
    if kind == "escaped":
        return f"\\{piece[kind]}"
    if kind == "variable":
        return piece[kind]
    return " " if kind else "/" if piece[0] == "\\" else ";"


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
    rest = words[at + name.endswith("timeout") :]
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
    shown = [_hide(word) if "\n" in word else word for word in words[:1]]
    for at, word in enumerate(words[1:]):
        before = words[at]
        if is_git_prose and (before == "--message" or (_is_short_option(before) and before[-1] == "m")):
            shown.append(HIDDEN)
        elif word.startswith("query=") and words[1] == "api":  # GraphQL, which `gh` runs
            shown.append(" ".join(word.split()))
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
