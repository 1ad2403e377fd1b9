"""What the store keeps of a call that worked: its command or its file's name, without secrets."""

from collections.abc import Sequence

from msgspec.structs import replace

from lessonloop.core.shell import shell_commands
from lessonloop.core.tools import BASH, EDITS
from lessonloop.evidence.moment import Call, Success
from lessonloop.extract.extraction import Extraction


def as_stored(extraction: Extraction, successes: Sequence[Success]) -> list[Success]:
    """Return those that guards and flows need. Pass a session's together: one may label another's secret."""
    commands = [_without_documents(one.call.gist) for one in successes if one.call.tool == BASH]
    redacted = iter(extraction.redactor.without_secrets(commands) if commands else ())
    calls = (
        {"command": next(redacted)} if one.call.tool == BASH else {"file_path": _file_of(one.call)}
        for one in successes
    )
    return [
        replace(one, call=Call(one.call.tool, kept))
        for one, kept in zip(successes, calls, strict=True)
        if one.call.tool == BASH or one.call.tool in EDITS
    ]


def _file_of(call: Call) -> str:
    return call.input.get("file_path") or call.input.get("notebook_path", "")


def _without_documents(line: str) -> str:
    """A here-document is mostly a file's contents."""
    for command in shell_commands(line) if "<<" in line else ():
        for document in command.stdin:
            line = line.replace(document, "", 1)
    return line
