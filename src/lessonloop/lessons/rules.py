"""Guards and known cases in the form that the hooks read."""

from typing import Any

from lessonloop.core.text import fenced
from lessonloop.lessons.lesson import Guard, KnownCase
from lessonloop.lessons.needs import needs
from lessonloop.lessons.patterns import tool_pattern

FORMAT = 1
_FIELDS = ("command", "raw_command", "file_path", "notebook_path", "content", "new_string", "old_string")


def rule_of(meta: Guard | KnownCase, body: str) -> dict[str, Any]:
    tool = tool_pattern(meta)
    rule = {"format": FORMAT, "tool": tool, "tool_needs": needs([tool])}
    if isinstance(meta, KnownCase):
        return rule | {"error": meta.error, "needs": needs([meta.error]), "text": _advice(meta, body)}
    match = {_field(name): pattern for name, pattern in meta.match.items()}
    return rule | {"match": match, "needs": needs(match.values()), "text": body}


def _field(name: str) -> str:
    """The usual fields may be written in any letter case, as other keys may."""
    plain = name.lower().replace("-", "").replace("_", "")
    return next((field for field in _FIELDS if field.replace("_", "") == plain), name)


def _advice(meta: KnownCase, body: str) -> str:
    parts = ["The team has seen this failure before.", body]
    if meta.fix:
        parts.append(f"Run this, then try again:\n{fenced(meta.fix, 'sh')}")
    if meta.instead:
        parts.append(f"Run this instead:\n{fenced(meta.instead, 'sh')}")
    return "\n\n".join(parts)
