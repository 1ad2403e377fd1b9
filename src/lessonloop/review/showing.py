"""What a reviewer reads."""

import re

from lessonloop.core.terminal import count, say
from lessonloop.github.inert import as_written
from lessonloop.github.request import GateStatus
from lessonloop.review.change import Change
from lessonloop.review.item import Item

_PART = re.compile(r"^(`{3,})\w*\n(.*?)\n\1$|<!--.*?-->|^#+ ([^\n]*)", re.DOTALL | re.MULTILINE)
_REPEATED = re.compile(r"The (standard|skill|known case|guard)|Your decision")
_COLOURS = {"+": "green", "-": "red"}
_KINDS = {
    "add": "adds a {}",
    "edit": "changes a {}",
    "escalate": "ESCALATES a lesson, to a {} with more reach",
    "retire": "RETIRES a {}",
    "other": "changes no lesson's text",
}
_GATE = {
    "missing": ("has not run on this commit yet", "yellow"),
    "waiting": ("starts when you accept; read the case first, since it is code that will run", "yellow"),
    "running": ("is running", "yellow"),
    "passed": ("passed", "green"),
    "failed": ("did NOT pass", "red"),
}


def show_item(item: Item, place: str) -> None:
    change = item.change
    destination = change.lesson.destination.replace("-", " ") if change.lesson else ""
    say(f"\n=== {place}: {item.title}", bold=True)
    say(f"Commit {change.head[:12]} {_KINDS[change.kind].format(destination)}.")
    _show_diff(change)
    _show_body(item.body)
    _show_gate(item.gate)


def _show_diff(change: Change) -> None:
    in_header = False
    for line in change.diff().removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            in_header = True
            say()
            say(line.rpartition(" b/")[2] or line, bold=True, underline=True)
        elif line.startswith("@@"):
            if not in_header:
                say("...", dim=True)
            in_header = False
        elif not in_header:
            say(line, fg=_COLOURS.get(line[:1]))
        elif not line.startswith(("index ", "--- ", "+++ ", "new file mode 100644")):
            say(line.replace("deleted file mode 100644", "(deleted)"), dim=True)
    if change.generated:
        say(f"\nAlso {count(len(change.generated), 'generated file')}, as `sync` makes them.", dim=True)
    if change.out_of_step:
        say(
            "\nThe generated files are out of step. Press e, and close the editor, to make them again.",
            fg="red",
        )


def _show_body(body: str) -> None:
    """The request's Markdown as plain text, without what the diff and the keys already say."""
    say()
    place, repeated = 0, False
    for part in _PART.finditer(body):
        _show_prose(body[place : part.start()], repeated)
        place = part.end()
        if part[3] is not None:
            repeated = bool(_REPEATED.fullmatch(part[3]))
            if not repeated:
                say(part[3], bold=True)
        elif part[2] and not repeated:
            say("  " + as_written(part[2]).replace("\n", "\n  "))
    _show_prose(body[place:], repeated)


def _show_prose(text: str, repeated: bool) -> None:
    for line in filter(str.strip, text.split("\n")):
        if not repeated or line.startswith("**"):
            say(line.replace("**", ""))


def _show_gate(status: GateStatus) -> None:
    words, colour = _GATE[status.state]
    say(f"\nThe gate {words}.", fg=colour, bold=True)
    for note in status.notes:
        say("  " + note.replace("\n", "\n  "))
