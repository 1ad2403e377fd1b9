"""Text from a person or a model, made safe to post."""

import re

from lessonloop.core.terminal import printable
from lessonloop.core.text import fenced

_ACTIVE = re.compile(r"@|#(?=[\d\[])|\bGH-(?=\d)|/(?:issues|pull)/(?=\d)|<(?=!--)|^[ \t]*/", re.I | re.M)
_GAP = "\u200b"


def inert(text: str) -> str:
    """A code block that mentions nobody and closes nothing.

    Bots read the raw text, fenced or not, so a zero-width space goes into whatever they look for.
    """
    return fenced(_ACTIVE.sub(rf"\g<0>{_GAP}", printable(text)))


def as_written(text: str) -> str:
    """The inside of such a block, without the spaces that were put in."""
    return text.replace(_GAP, "")
