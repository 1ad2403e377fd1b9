"""The globs in a standard's `paths`."""

import re

Globs = tuple[str, ...]

_BRACES = re.compile(r"\{([^{}]*)\}")
_MOST_GLOBS = 1000


def expanded(globs: Globs) -> list[str]:
    """Write out each `{a,b}`, and each list with commas."""
    waiting = list(globs)
    done: list[str] = []
    while waiting:
        if len(waiting) + len(done) > _MOST_GLOBS:
            return ["**"]
        if found := _BRACES.search(glob := waiting.pop()):
            waiting += (glob[: found.start()] + one + glob[found.end() :] for one in found[1].split(","))
        else:
            done += [one.strip().removeprefix("./") for one in reversed(glob.split(",")) if one.strip()]
    return done[::-1]
