"""Writes Markdown's code blocks so that Prettier and markdownlint accept them. No line of code changes."""

import re
from collections.abc import Iterator

from markdown_it.tree import SyntaxTreeNode

from lessonloop.core.meaning import markdown_blocks

_FORMATTED = re.compile(
    r"([cm]?[jt]s|[jt]sx|(java|type)script|json[c5]?|ya?ml|mdx?|markdown|s?css|less|g(raph)?ql|html|vue"
    r"|handlebars|hbs)\b"
)
"""The languages whose blocks Prettier rewrites, by settings that cannot be known here."""


def tidy_fences(text: str) -> str:
    """`text` with each code block between backticks, with a language, and set apart by blank lines."""
    lines, root = text.split("\n"), SyntaxTreeNode(markdown_blocks(f"{text}\n"))
    for fence in _fences(root):
        start, end = fence.map or (0, 0)
        if end - start != fence.content.count("\n") + 2 or "`" in fence.info:
            continue  # it is never closed, or cannot stand between backticks
        ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", fence.content))])
        lines[start] = lines[start].partition(fence.markup)[0] + ticks + _label(fence.info.strip())
        lines[end - 1] = lines[end - 1].partition(fence.markup)[0] + ticks
    for start in sorted(set(_starts_to_set_apart(root)), reverse=True):
        if lines[start - 1].strip("> "):
            lines.insert(start, re.split(r"[^> ]", lines[start])[0].rstrip())
    return "\n".join(lines)


def has_fence(text: str) -> bool:
    return any(token.type == "fence" for token in markdown_blocks(text))


def _label(info: str) -> str:
    """Prettier knows a language only in lower case, while highlighters take any."""
    if found := _FORMATTED.match(info):
        return (found[0].upper() if len(found[0]) <= 5 else found[0].title()) + info[found.end() :]
    return info or "text"


def _fences(node: SyntaxTreeNode) -> list[SyntaxTreeNode]:
    return [each for each in node.walk() if each.type == "fence"]


def _starts_to_set_apart(root: SyntaxTreeNode) -> Iterator[int]:
    """Once a list item holds a blank line, Prettier wants one between all its blocks, and after it."""
    for node in root.walk(include_self=False):
        if not (node.map and node.parent and (before := node.previous_sibling)):
            continue
        opens_with_fence = any(one.map and one.map[0] == node.map[0] for one in _fences(node))
        if node.type == "list_item":
            is_apart = bool(_fences(before))
        elif node.parent.type == "list_item" and before.type == "paragraph" and node.type.endswith("_list"):
            is_apart = False  # Prettier 3.8 would take that line out again
        else:
            is_apart = bool(_fences(node.parent))
        if is_apart or opens_with_fence:
            yield node.map[0]
