"""Writes a draft's Markdown as Prettier would, so that its request passes a team's format check."""

import re

from markdown_it.tree import SyntaxTreeNode

from lessonloop.core.fences import tidy_fences
from lessonloop.core.meaning import markdown_blocks, meaning_in, trimmed
from lessonloop.core.paragraphs import tidy_paragraph
from lessonloop.core.style import Style


def tidy_markdown(text: str, indent: int = Style.yaml_indent) -> str:
    """`text` with Prettier's bullets, emphasis, tables, indents and blank lines. Code stays as written."""
    lines = trimmed(text.strip()).split("\n")
    for token in reversed(markdown_blocks("\n".join(lines))):
        start, end = token.map or (0, 0)
        if token.type == "list_item_open" and token.markup in "*+":
            lines[start] = re.sub(r"^( *)[*+] ", r"\1- ", lines[start])
        elif token.type == "inline":
            lines[start:end] = tidy_paragraph("\n".join(lines[start:end])).split("\n")
    _indent_items(lines, indent)
    blocks = markdown_blocks("\n".join(lines))
    starts = [token.map[0] for token in blocks if token.map and not token.level]
    parts = ("\n".join(lines[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=False))
    tidied = "\n\n".join(part.rstrip("\n") for part in parts)
    return tidy_fences(tidied if meaning_in("md", tidied) == meaning_in("md", text.strip()) else text.strip())


def _indent_items(lines: list[str], indent: int) -> None:
    """Prettier puts a list item's later blocks a whole indent in, where its marker is narrower than that."""
    for item in SyntaxTreeNode(markdown_blocks("\n".join(lines))).walk():
        if item.type != "list_item" or not item.map:
            continue
        if marker := re.match(r" *(\S+ )", lines[item.map[0]]):
            column = marker.end() + min(max(indent - len(marker[1]), 0), 3)
            for start, end in (block.map for block in item.children[1:] if block.map):
                if lines[start].startswith(" " * marker.end()):
                    more = " " * (column - len(lines[start]) + len(lines[start].lstrip(" ")))
                    lines[start:end] = [line and more + line for line in lines[start:end]]
