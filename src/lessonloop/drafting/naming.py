"""Ids for themes and lessons. Whatever words they come from, code makes them safe and unused."""

import hashlib
import re
from collections.abc import Container

from lessonloop.core.text import slug
from lessonloop.proposal import without_filler
from lessonloop.redaction.placeholders import PLACEHOLDER

_MOST_WORDS = 5
_NUMBER_OR_HASH = re.compile(r"\d{3,}|(?=[a-f]*\d)[0-9a-f]{7,}")


def short_name(redacted: str) -> str:
    """Make a name of two to five words from the start of a text, or "" if it has too few."""
    words = [
        one for one in slug(PLACEHOLDER.sub(" ", redacted)).split("-") if not _NUMBER_OR_HASH.fullmatch(one)
    ]
    name = without_filler("-".join(words[:_MOST_WORDS]))
    return name if "-" in name else ""


def unused_name(words: str, salt: str, taken: Container[str]) -> str:
    """Return the slug `words`, with a few characters made from `salt` where it cannot be used as it is."""
    # One word alone may mean something else, such as `readme`, or `con` on Windows.
    name = words if "-" in words else ""
    while not name or name in taken:
        salt = hashlib.sha256(salt.encode()).hexdigest()
        name = f"{words}-{salt[:6]}"
    return name
