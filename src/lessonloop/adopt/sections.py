"""The sections of a Markdown file, by their lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_HEADING = re.compile(r"\ufeff? {0,3}(#{1,6})[ \t]+(.*?)(?:[ \t]+#+)?\s*\Z")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")
_IMPORT = re.compile(r"(?<!\S)@[\w~./-]*(?:\.\w+|/[\w.-]+)")


@dataclass(frozen=True)
class Section:
    title: str
    level: int
    lines: range
    """With its subsections."""


def sections(lines: Sequence[str]) -> list[Section]:
    headings = [(number, found) for number, line in _prose(lines) if (found := _HEADING.match(line))]
    result = []
    for place, (start, found) in enumerate(headings, 1):
        later = (number for number, other in headings[place:] if len(other[1]) <= len(found[1]))
        result.append(Section(found[2], len(found[1]), range(start, next(later, len(lines)))))
    return result


def outermost(found: Sequence[Section]) -> list[Section]:
    """Each section that is inside no other. A title that spans the whole file does not count as one."""
    if len(found) > 1 and found[0].lines.stop > found[-1].lines.start:
        found = found[1:]
    return [one for one in found if not any(one.lines.start in other.lines[1:] for other in found)]


def imported_files(lines: Sequence[str]) -> list[str]:
    """Claude Code resolves `@path` from the file that holds it, so such a line cannot move."""
    return [path for _, line in _prose(lines) for path in _IMPORT.findall(re.sub("`[^`]*`", "", line))]


def _prose(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The lines outside code blocks."""
    opening = ""
    for number, line in enumerate(lines):
        fence = _FENCE.match(line)
        if opening:
            opening = "" if fence and fence[1].startswith(opening) and not fence[2].strip() else opening
        elif fence and "`" not in fence[2]:
            opening = fence[1]
        else:
            yield number, line
