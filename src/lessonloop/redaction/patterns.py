"""Long alternations, written a line at a time."""

import re


def either(lines: str) -> str:
    """A group that matches any of the lines. Unlike in a verbose pattern, a space inside a line counts."""
    return "(?:" + "|".join(line.strip() for line in lines.strip().splitlines()) + ")"


def any_case(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)
