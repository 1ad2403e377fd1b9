"""Tells from its output how a shell line ended, even if it failed and exited 0, as `pytest | tail` does.

Compiling all of its patterns would take much of the hook's time. So they are left as text, and each
is compiled at its first use.
"""

from hook_base import compiled
from hook_shell import Command, commands_in

_COLOUR = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"
_LABEL = (
    r"\n(?:\[(?!error\]|warn\]|info\])[a-z\d@/][\w:@/.-]*\] "  # mise, concurrently
    r"|[a-z@/][\w@/.-]*(?::[a-z][a-z\d-]*)+: "  # turbo
    r"|(?:[\w.-]+/[\w./-]+|\.) (?:test|lint|build|type-?check|check)[\w:-]*: "  # pnpm -r
    r"|#\d+ \d+\.\d+ "  # docker build
    r"|\d+:(?![\d ]\d|\d))"  # grep -n
)
_LONG_LINE = r"(\n.{350}).{2,}(.{49})"
"""Cut short, it cannot make a pattern slow. It keeps its end, where linters name their rule."""

_POWERSHELL_FRAME = (
    r"\n.*\nLine \|\n *\d+ \|.*\n +\| +~+(\n) +\| "  # PowerShell 7 puts it before the message
    r"|\nAt .* char:\d+\n\+ .*\n\+ +~+|\n +\+ (?:CategoryInfo|FullyQualifiedErrorId) .*"
)
"""The place and the quoted code, which PowerShell prints around an error."""
NOT_RECOGNIZED = r"'([^'\n]+)' is not recognized as "
"""How PowerShell and cmd say `command not found`."""
LOOKING_CMDLET = (
    r"(?i:(?:get|test|select|where|sort|group|measure|compare|resolve|convertto|convertfrom)-[a-z]+"
    r"|format-(?:table|list)|out-(?:string|null|host)|write-(?:output|host)|(?:set|push|pop)-location"
    r"|start-sleep|gci|gc|gi|gcm|sls|dir|select|where(?:\.exe)?|findstr|ft|fl)"
)
"""PowerShell's commands that only read and print, with their usual short names."""

_NOT_RUN = (
    r"<tool_use_error>|(?:Hook )?PreToolUse:|The user doesn't want|Permission (?:to|for) |E[A-Z]+: .*spawn"
    r"|Claude requested permission|.{0,400}(?:(?:needs|requires?) (?:\w+ )?approval|was blocked\b)"
)
_NOT_FINISHED = r"Exit code \d|\[Request interrupted|Command (?:did not complete|timed out|.{0,30}background)"
_OBJECTION = r"(?i).*\b(?:commands?|can't|cannot|contains|denied|approv\w+|expansion|syntax|parse)\b.*\Z"
"""With nobody to ask for approval, the client gives one line on why it would have asked, in many wordings."""
_NO_OUTPUT = r"\(\w+ completed with no output\)"
_BANNER = r"\n(?:[$>] |yarn run |Shell cwd was reset).*"
_ALL_IS_WELL = (
    r"(?i)\b(?:ok|pass(?:ed|ing)?|success\w*|clean|finished|done|unchanged|all (?:good|matched)"
    r"|(?:0|no) (?:\w+ )?(?:issue|error|problem|warning|offense|fix)\w*)\b|[✓✔]"
)
_DOUBTFUL = (
    r"(?i)\b[1-9]\d* (?:\w+ )?(?:issue|error|problem|violation|offense|fail)"
    r"|\n\W*(?:\w+:? )?(?:error|fail(?:ed|ure)?|not ok)\b(?!:? 0)|\n\S+\.\w+:\d+:\d+|[✗✖✘]"
)


def _line_of(*starts: str) -> str:
    """Beginning with a line break, and not with `^`, makes the search several times faster."""
    return r"(?m)\n(?:" + "|".join(starts) + ")"


# A look-ahead at the start of a pattern only lets most lines fail sooner.
_MARGIN = r"(?=[= ]*[T\d])[= ]*"
_COULD_NOT_START = _line_of(
    r"\S+: ?(?:line )?\d+: (?:\S+: )?(?:command not found|no matches found|(?:=\S* )?not found$)",
    r"(?=\S*sh: )(?:\S*/)?(?:ba|z)?sh: (?:\S+: )?command not found|ModuleNotFoundError: ",
    r"\S*python[\d.]*: No module named",
    rf"(?:\S+ ?: )?(?:The term )?{NOT_RECOGNIZED}",
)
_RED_COUNT = _line_of(
    rf"{_MARGIN}(?:Test(?:s| \w+)?:? +)?(?:\d+ \w+[,|] )*[1-9]\d* fail(?:ed|ing)?(?:$|,| ?[(|]| in \d)",
    rf"{_MARGIN}(?:\d+ \w+, )*[1-9]\d* errors? in \d|[1-9]\d* errors?(?:$|, \d+ warning)",
    r"Found (?:\d+ warnings? and )?[1-9]\d* (?:errors?(?! \(\d+ fixed, 0 )|diagnostics?)\b",
)
"""Most tools end with a count."""
_RED_REPORT = _line_of(
    # Python
    r"FAILED (?:\S+::|\S+\.py|\((?:failures|errors)=)|ERROR (?:\S+\.py\b|collecting)",
    r"\S+::\S+ (?:FAILED|ERROR)\b|=+ (?:FAILURES|ERRORS) =|\S+\.py [.sxF]*F[.sxFE]* +\[",
    r"E   +(?:assert |[\w.]*(?:Error|Exception)\b)",
    r"\S+:\d+:\d+: [A-Z]{1,5}\d{3,4}\b|[A-Z]{1,5}\d{3,4} .*\n +--> |Your code has been rated .* below",
    r"[Ww]ould reformat:? |\d+ files? would be reformatted|\S.*\.\.\.\.Failed$",
    # JavaScript
    r" *(?:\(fail\) |not ok \d+ (?!.*# TODO)|FAIL +\[)|[#ℹ] fail [1-9]|⎯+ Failed ",
    r" +● (?:(?!Console).* › |Test suite failed)| +(?:✘ +\d+|\d+\)) (?:\[[\w -]+\]|\S+:\d+:\d+) › ",
    r" +\d+:\d+ +error  |\d+:\d+ +Error: |✖ \d+ problems? \([1-9]|ESLint found too many warnings",
    r"error TS\d+|Type error: |Failed to compile| +× Some errors were emitted|\[warn\] Code style issues",
    # Go
    r' *--- FAIL: |panic: |WARNING: DATA RACE|\{"Time":.*"Action":"fail"',
    r"(?:vet: )?\S+\.go:\d+:\d+: |.*import cycle not allowed(?: in test)?$",
    r"\S+\.go:\d+: .* \([a-z]+\)$|[1-9]\d* issues:$|\* [a-z]+: [1-9]\d*$",
    # Rust
    r"test result: FAILED|test \S+ \.\.\. FAILED|Diff in \S+(?::| at line )\d",
    r"error\[[\w-]+\]|error: (?:.*\n +--> |could not compile|aborting due to|test failed)",
    # The JVM
    r"(?:\[\w+\] )?Tests run: \d+, Failures: (?:[1-9]|0, Errors: [1-9])",
    r"\S.* > .* FAILED$|\d+ tests? completed, |\[ERROR\] (?:COMPILATION ERROR|\S+\.\w+:\[?\d)",
    r"e: (?:file:)?/|\S+\.kts?:\d+:\d+: .*[)\]]$|Summary error count",
    # Several languages
    r" *FAIL(?:$|\t|:? +\S+(?:$| [(>\[]| +[\d(|]))",
    r"(?=.* error\b) *\S+(?::\d+(?::\d+)?:?|\(\d+,\d+\):) (?:- )?(?:fatal )?error\b",
)
_RED_RUNNER = _line_of(
    r"(?:mise )?ERROR task failed|mise ERROR ",
    r"g?make(?:\[\d+\])?: \*\*\* |task: Failed to run|error: [Rr]ecipe | +\S+: FAIL code \d",
    r"npm (?:ERR!|error) |\s?ELIFECYCLE\s|\s?ERR_PNPM_|error Command failed|error: script \".*\" exited",
    r" ?ERROR +run failed|Failed: +\S+#|ERROR: command finished with error",  # turbo
    r"husky - .* (?:failed|exited)",
    r"(?:\[INFO\] )?BUILD FAIL(?:ED|URE)|FAILURE: Build |> Task \S+ FAILED",
    r"\[ERROR\] (?:Failed to execute|-> \[Help|\[Help)",
    r"error during build:|✘ \[ERROR\] |.{0,20} compiled with [1-9]\d* error",  # vite, esbuild, webpack
)
_VERDICTS = (_RED_COUNT, _RED_RUNNER, _RED_REPORT, _COULD_NOT_START)  # the longest to compile comes late
_COMPLAINT = _line_of(
    r"(?:error|ERROR|fatal|fatal error): | *(?:[A-Z]\w*)?Error(?: \[\w+\])?: |level=error |CONFLICT \(",
    r"Traceback \(most recent|Exception in thread |thread '.*panicked at",
    r"Node\.js v\d| +at .*\(node:internal/",
    r"go: (?!downloading|finding|found|added|upgraded|downgraded|removed|creating|to add|warning|switch|\t)",
    r"(?:\S*sh|\(eval\)):.*(?i:permission denied|no such file)",
    r"exit status [1-9]|(?i:exit(?:[ _]code| status)?|rc) ?[:=] ?[1-9]\d*$",
)
"""What a failing program prints, and so does the log of a test that passes."""
_GREEN = _line_of(
    r"ok  |PASS\b| *--- PASS|OK\b|test result: ok|(?:\[INFO\] )?BUILD SUCCESS|[#ℹ] fail 0| 0 fail$| +[✓✔] ",
    rf"{_MARGIN}(?:Tests?:? +)?(?:\d+ \w+, )*\d+ pass(?:ed|ing)\b",
)
_REFUSED_WORD = r"\n\S+:\d+: (?:no matches found: (\S+)|(=\S*) not found)"
"""zsh refuses a glob that matches nothing, and a word such as `===`."""

_SHOWS_TEXT = (
    r"(?:\S*/)?(?:z?cat|bat|less|more|head|tail|[efz]?grep|rg|ag|sed|awk|jq|yq|nl|tac|cut|strings|diff"
    rf"|{LOOKING_CMDLET}"
    r"|curl|wget|find|fd|ls|journalctl|glab|gh(?! \w+ (?:create|edit|merge|comment)\b)"
    r"|git(?: -[Cc] \S+| --\S+)* (?:(?:stash )?show|log|diff|grep|blame|cat-file|status|branch|reflog)"
    r"|(?:docker|podman|kubectl|fly|heroku|ssh)\b.* (?:logs|cat|tail|grep))(?: |\Z)"
)
_RUNS_NOTHING = (
    r"(?:echo|printf|cd|pushd|popd|pwd|sleep|true|false|test|\[\[?|export|set|unset|source|\.|for|done|fi|\}"
    r"|exit|read|wait|kill|break|continue|sort|uniq|wc|tr|tee|column|base64|which|type|command|date|mkdir"
    r"|rm|cp|mv|touch|unzip|tar|git (?:fetch|rev-parse|stash list))(?: |\Z)|\Z|[<>\d]"
)
_PIPES = ("|", "|&")


def hidden_failure(line: str, output: str) -> bool:
    """Whether a shell line that exited 0 failed all the same. Showing an old failure's text is no failure."""
    refused = " found" in output and compiled(_REFUSED_WORD).search(f"\n{output}")
    if refused and (refused[1] or refused[2]) in line:
        return True
    # Either the output or the line can rule a failure out, so read the quicker one first.
    is_short = len(output) < 10 * len(line)
    if is_short and not _tells_of_failure(plain(output)):
        return False
    commands = commands_in(line)
    places = _programs_run(commands)
    if any(_status_is_lost(commands[at:]) for at in places):
        return is_short or _tells_of_failure(plain(output))
    # Each program exited 0. A script may have lost the status inside, but nothing else may explain the text.
    if not places or any(compiled(_SHOWS_TEXT).match(command.forms[-1]) for command in commands):
        return False
    text = plain(output)
    last_green = max((green.start() for green in compiled(_GREEN).finditer(text)), default=0)
    return _is_red(text[last_green:])


def only_shows(line: str) -> bool:
    """Whether a shell line runs nothing but searches and viewers."""
    commands = commands_in(line)
    return bool(commands) and not _programs_run(commands)


def is_red_check(text: str) -> bool:
    """Whether `plain` text is the report of a test, a compiler, a linter or a formatter that found fault."""
    return bool(compiled(_RED_COUNT).search(text) or compiled(_RED_REPORT).search(text))


def plain(output: str) -> str:
    """Each line after a line break, without colours and without the label that a task runner gave it."""
    text = "\n" + without_colours(output).replace("\r\n", "\n").replace("\r", "\n")
    if "\nLine |" in text or "+ CategoryInfo" in text:
        text = compiled(_POWERSHELL_FRAME).sub(lambda frame: frame[1] or "", text)
    text = compiled(_LONG_LINE).sub(lambda line: f"{line[1]}…{line[2]}", text)
    return compiled(_LABEL).sub("\n", text)


def without_colours(text: str) -> str:
    return compiled(_COLOUR).sub("", text) if "\x1b" in text else text


def _is_red(text: str) -> bool:
    return any(compiled(verdict).search(text) for verdict in _VERDICTS)


def _tells_of_failure(text: str) -> bool:
    return bool(compiled(_COMPLAINT).search(text) and not compiled(_GREEN).search(text)) or _is_red(text)


def _programs_run(commands: list[Command]) -> list[int]:
    """The places of the commands that speak for themselves, and do not pass on text that is stored."""
    places, passes_on = [], False
    for at, command in enumerate(commands):
        form = command.forms[-1]
        passes_on = passes_on or bool(compiled(_SHOWS_TEXT).match(form))
        if not (passes_on or command.scripts or compiled(_RUNS_NOTHING).match(form)):
            places.append(at)
        passes_on = passes_on and command.operator in _PIPES
    return places


def _status_is_lost(commands: list[Command]) -> bool:
    """Whether the line can exit 0 after the first of these has failed."""
    operators = [command.operator for command in commands[:-1]]
    return commands[0].operator in _PIPES or any(operator not in ("&&", *_PIPES) for operator in operators)


def was_run(result: str) -> bool:
    """A batch of results has no error flag, so only the text can tell."""
    return not compiled(_NOT_RUN).match(result)


def exited_well(result: str) -> bool:
    is_objection = (
        len(result) < 1000
        and compiled(_OBJECTION).match(result)
        and not compiled(_ALL_IS_WELL).search(result)
    )
    return was_run(result) and not is_objection and not compiled(_NOT_FINISHED).match(result)


def reads_as_green(line: str, output: str) -> bool:
    """For a command whose exit status was lost: it said that all is well, or nothing at all."""
    if output.startswith("<persisted-output>") or hidden_failure(line, output):
        return False
    text = compiled(_BANNER).sub("", plain(compiled(_NO_OUTPUT).sub("", output)))
    return not text.strip() or bool(
        compiled(_ALL_IS_WELL).search(text) and not compiled(_DOUBTFUL).search(text)
    )
