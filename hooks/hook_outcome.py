"""What a call's result says of it. A batch of results has no error flag, so only the text can tell."""

import re

from hook_failures import hidden_failure, plain

_NOT_RUN = (
    r"<tool_use_error>|(?:Hook )?PreToolUse:|The user doesn't want|Permission (?:to|for) |E[A-Z]+: .*spawn"
    r"|Claude requested permission|.{0,400}(?:(?:needs|requires?) (?:\w+ )?approval|was blocked\b)"
)
_NOT_FINISHED = r"Exit code \d|\[Request interrupted|Command (?:did not complete|timed out|.{0,30}background)"
_OBJECTION = r"(?i).*\b(?:commands?|can't|cannot|contains|denied|approv\w+|expansion|syntax|parse)\b.*\Z"
"""With nobody to ask for approval, the client gives one line on why it would have asked, in many wordings."""
_NO_OUTPUT = "(Bash completed with no output)"
_BANNER = r"\n(?:[$>] |yarn run |Shell cwd was reset).*"
_GREEN = (
    r"(?i)\b(?:ok|pass(?:ed|ing)?|success\w*|clean|finished|done|unchanged|all (?:good|matched)"
    r"|(?:0|no) (?:\w+ )?(?:issue|error|problem|warning|offense|fix)\w*)\b|[✓✔]"
)
_DOUBTFUL = (
    r"(?i)\b[1-9]\d* (?:\w+ )?(?:issue|error|problem|violation|offense|fail)"
    r"|\n\W*(?:\w+:? )?(?:error|fail(?:ed|ure)?|not ok)\b(?!:? 0)|\n\S+\.\w+:\d+:\d+|[✗✖✘]"
)


def was_run(result: str) -> bool:
    return not re.match(_NOT_RUN, result)


def exited_well(result: str) -> bool:
    is_objection = len(result) < 1000 and re.match(_OBJECTION, result) and not re.search(_GREEN, result)
    return was_run(result) and not is_objection and not re.match(_NOT_FINISHED, result)


def reads_as_green(line: str, output: str) -> bool:
    """For a command whose exit status was lost: it said that all is well, or nothing at all."""
    if output.startswith("<persisted-output>") or hidden_failure(line, output):
        return False
    text = re.sub(_BANNER, "", plain(output.replace(_NO_OUTPUT, "")))
    return not text.strip() or bool(re.search(_GREEN, text) and not re.search(_DOUBTFUL, text))
