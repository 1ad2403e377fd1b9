"""The one line that the person sees at session start. The hook decides how often."""

from typing import Literal

from lessonloop.core.files import write_atomically
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import printable
from lessonloop.core.text import clip, one_line


def set_notice(enrolment: Enrolment, kind: Literal["failing", "waiting"], line: str | None) -> None:
    """`None` takes the notice down."""
    file = enrolment.folder / "notices" / kind
    if line is None:
        file.unlink(missing_ok=True)
    else:
        file.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(file, clip(printable(one_line(line)), 400).encode())
